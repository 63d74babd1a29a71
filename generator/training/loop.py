"""The optimisation loop of one stage."""

import logging
import math
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import torch
from torch import nn

from generator.training.data import UnreadablePicture
from generator.training.economy import autocast, fastest_attention
from generator.training.interrupts import deferred_interrupts
from generator.training.loader import load
from generator.training.monitor import Monitor
from generator.training.objective import Objective
from generator.training.processes import Processes, accumulating
from generator.training.run_settings import RunSettings
from generator.training.stage_config import Stage
from generator.training.state import Checkpoint
from generator.training.trainable import Trained
from generator.training.update import Update

_log = logging.getLogger("simreal")


class StageRun:
    """Goes on from the checkpoint if there is one, whose weights `trainable` must hold already."""

    def __init__(
        self,
        recipe: RunSettings,
        stage: Stage,
        objective: Objective,
        trainable: Trained,
        checkpoint: Checkpoint,
        processes: Processes,
    ) -> None:
        self._recipe, self._stage, self._objective = recipe, stage, objective
        self._checkpoint, self._processes, self._frozen = checkpoint, processes, trainable.frozen_digest
        self._model: nn.Module = processes.spread(objective.model, objective.blocks).train()
        self._weights, self._history = trainable.weights(), checkpoint.history()
        self._update = Update(self._weights, stage.optimizer, objective.takes_muon, getattr(torch, recipe.precision))
        if self._history.losses:
            checkpoint.load_update(self._weights, self._update)
        self._newly_unreadable: list[UnreadablePicture] = []

    def run(self, folder: Path, progress: bool) -> None:
        """To the schedule's last step. After Ctrl-C or SIGTERM it saves, and raises `KeyboardInterrupt`."""
        recipe, processes, losses = self._recipe, self._processes, self._history.losses
        steps = range(len(losses), self._stage.schedule.steps)
        with ExitStack() as stack:
            interrupted = stack.enter_context(deferred_interrupts())
            monitor = None
            if processes.is_first:
                monitor = stack.enter_context(Monitor(folder, self._stage, len(losses), progress))
            batches = load(
                self._objective.streams, self._requests, steps, recipe.workers, self._newly_unreadable.append
            )
            for step, items in zip(steps, stack.enter_context(closing(batches)), strict=False):
                own = self._add_gradients(self._objective.passes(step, items))
                loss, faults, stops = processes.sum([own, len(self._newly_unreadable), interrupted.is_set()])
                figures = self._apply(step, loss)
                if faults:
                    self._count_unreadable()
                if monitor:
                    monitor.step(losses, figures | {"unreadable_pictures": len(self._history.unreadable)})
                if stops or self._is_due(recipe.save_every):
                    self._save(monitor)
                if stops:
                    if processes.is_first:
                        _log.info("Saved %s at step %d. Run the same command to go on.", self._stage.name, len(losses))
                    raise KeyboardInterrupt
                if recipe.preview_every and self._is_due(recipe.preview_every) and (monitor or processes.sharded):
                    preview = self._objective.preview()
                    if monitor and preview:
                        monitor.preview(len(losses), preview)
            if processes.most(interrupted.is_set()):
                raise KeyboardInterrupt

    def _requests(self, step: int) -> list[list[int]]:
        return self._objective.plan.requests(step)[self._objective.share(step)]

    def _add_gradients(self, passes: list[tuple[float, Any]]) -> float:
        """Gives this process's part of the step's loss."""
        processes, precision, total = self._processes, self._recipe.precision, 0.0
        if processes.sharded:
            # Clips with different numbers of views may have made more passes elsewhere, and all must keep in step.
            passes += [(0.0, passes[0][1])] * (processes.most(len(passes)) - len(passes))
        for number, (share, given) in enumerate(passes, 1):
            with accumulating(self._model, number < len(passes)), fastest_attention(processes.device, precision):
                with autocast(processes.device, precision):
                    loss = share * self._model(given)
                # The processes' gradients are averaged, but the shares are of the whole step already.
                self._update.scaler.scale(loss * processes.count).backward()
            total += loss.item()
        return total

    def _apply(self, step: int, loss: float) -> dict[str, float]:
        """Changes the weights, and gives the figures for the curves."""
        rate, scaler = self._stage.schedule.rate_at(step), self._update.scaler
        norm = self._update.apply(rate)
        if not math.isfinite(loss + norm) and not self._update.may_overflow():
            advice = "lower learning_rate" + (", or set precision: bfloat16" if scaler.is_enabled() else "")
            cause = f"its loss is {loss:g} and its gradients' norm {norm:g}"
            raise FloatingPointError(f"{self._stage.name} diverged at step {step + 1}: {cause}; {advice}")
        self._history.losses.append(loss)
        scale = {"loss_scale": scaler.get_scale()} if scaler.is_enabled() else {}
        return {"learning_rate": rate, "gradient_norm": norm, **scale}

    def _count_unreadable(self) -> None:
        for fault in self._processes.gather(self._newly_unreadable):
            if fault.file not in self._history.unreadable and self._processes.is_first:
                _log.warning("%s; clips with this picture are skipped", fault)
            self._history.unreadable[fault.file] = fault.cause
        self._newly_unreadable.clear()

    def _is_due(self, every: int) -> bool:
        done = len(self._history.losses)
        return done % every == 0 or done == self._stage.schedule.steps

    def _save(self, monitor: Monitor | None) -> None:
        if monitor:
            monitor.flush()
        self._checkpoint.save(self._weights, self._frozen, self._update, self._history, self._processes.is_first)
        self._processes.wait()
