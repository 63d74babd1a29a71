"""The optimisation loop, with checkpoints from which it resumes exactly."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm

from generator.errors import InputError
from generator.files import atomic_file
from generator.training.optimizer import Optimizer
from generator.training.recipe import Recipe, Schedule

_MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True, eq=False)
class Stage:
    """One network to train."""

    name: str
    model: nn.Module
    schedule: Schedule
    loss_at: Callable[[int], Tensor]
    """The loss of a step, which must depend on nothing but the step's number and the weights."""
    settings: dict[str, Any]
    """All that shapes the result. A checkpoint made under other settings is not resumed."""
    takes_muon: Callable[[str], bool] = lambda name: True


def run_stage(stage: Stage, recipe: Recipe, folder: Path, progress: bool) -> None:
    """Trains to the schedule's last step, from the stage's checkpoint in `folder` if there is one."""
    path, steps = folder / f"{stage.name}.state.safetensors", stage.schedule.steps
    optimizer = Optimizer(stage.model, stage.schedule.weight_decay, stage.takes_muon)
    losses = _restore(path, stage, optimizer) if path.exists() else []
    stage.model.train()
    device = next(stage.model.parameters()).device.type
    with tqdm(
        desc=stage.name, initial=len(losses), total=steps, unit="step", smoothing=0.005, disable=not progress
    ) as bar:
        for step in range(len(losses), steps):
            with torch.autocast(device, torch.bfloat16, enabled=recipe.precision == "bfloat16"):
                loss = stage.loss_at(step)
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                raise FloatingPointError(f"the {stage.name}'s loss is {losses[-1]} at step {step}; lower learning_rate")
            loss.backward()
            nn.utils.clip_grad_norm_(stage.model.parameters(), _MAX_GRADIENT_NORM)
            optimizer.step(stage.schedule.rate_at(step))
            if len(losses) % recipe.save_every == 0 or len(losses) == steps:
                _save(path, stage, optimizer, losses)
            bar.set_postfix(loss=f"{sum(losses[-100:]) / len(losses[-100:]):.4f}", refresh=False)
            bar.update()
    stage.model.eval()


def _save(path: Path, stage: Stage, optimizer: Optimizer, losses: list[float]) -> None:
    tensors = {f"model.{key}": value for key, value in stage.model.state_dict().items()}
    tensors |= {f"optimizer.{key}": value for key, value in optimizer.state().items()}
    tensors["losses"] = torch.tensor(losses)
    with atomic_file(path) as staged:
        save_file(
            {key: value.contiguous() for key, value in tensors.items()},
            staged,
            {"settings": json.dumps(stage.settings)},
        )


def _restore(path: Path, stage: Stage, optimizer: Optimizer) -> list[float]:
    """The loss of each step made so far."""
    try:
        with safe_open(path, "pt") as file:
            settings = (file.metadata() or {}).get("settings")
        tensors = load_file(path)
    except SafetensorError as error:
        raise InputError(f"is damaged ({error}); delete it to train this stage again", path) from error
    if settings != json.dumps(stage.settings):
        raise InputError("was made by another recipe; choose another folder, or pass --overwrite to start again", path)

    def under(prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

    stage.model.load_state_dict(under("model."))
    optimizer.load_state(under("optimizer."))
    return tensors["losses"].tolist()
