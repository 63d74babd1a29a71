"""The optimisation loop, with checkpoints from which it resumes exactly."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn
from tqdm import tqdm

from generator.errors import InputError
from generator.files import atomic_file
from generator.training.loader import load
from generator.training.objective import Objective
from generator.training.optimizer import make_optimizers
from generator.training.recipe import Recipe

Weights = dict[str, nn.Parameter]


def run_stage(recipe: Recipe, number: int, objective: Objective, folder: Path, progress: bool) -> None:
    """Trains to the schedule's last step, from the stage's checkpoint in `folder` if there is one."""
    stage, model, settings = recipe.stages[number], objective.model, _settings(recipe, number)
    path, steps = folder / f"{stage.name}.state.safetensors", stage.schedule.steps
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    optimizers = make_optimizers(weights, stage.optimizer, objective.takes_muon, getattr(torch, recipe.precision))
    losses = _restore(path, settings, weights, optimizers) if path.exists() else []
    model.train()
    device, remaining = next(model.parameters()).device.type, range(len(losses), steps)
    with tqdm(
        desc=stage.name, initial=len(losses), total=steps, unit="step", smoothing=0.005, disable=not progress
    ) as bar:
        for step, items in zip(remaining, load(objective.streams, objective.plan, remaining), strict=True):
            total = 0.0
            for share, given in objective.passes(step, items, 0):
                with torch.autocast(device, torch.bfloat16, enabled=recipe.precision == "bfloat16"):
                    loss = share * model(given)
                if loss.requires_grad:
                    loss.backward()
                total += loss.item()
            if not math.isfinite(total):
                raise FloatingPointError(f"the loss of {stage.name} is {total} at step {step}; lower learning_rate")
            losses.append(total)
            if stage.optimizer.max_gradient_norm:
                nn.utils.clip_grad_norm_(weights.values(), stage.optimizer.max_gradient_norm)
            rate = stage.schedule.rate_at(step)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
                optimizer.zero_grad()
            if len(losses) % recipe.save_every == 0 or len(losses) == steps:
                _save(path, settings, weights, optimizers, losses)
            bar.set_postfix(loss=f"{sum(losses[-100:]) / len(losses[-100:]):.4f}", refresh=False)
            bar.update()
    model.eval()


def _settings(recipe: Recipe, number: int) -> str:
    """All that a stage's weights depend on, but for its own number of steps, so that a run can be lengthened."""
    stages = recipe.stages[: number + 1]
    include: dict[str, Any] = {
        "model": {"size", "denoiser", "checkpoint", "base", "draft_parts"},
        "data": {name for stage in stages for name in recipe.weights_of(stage)},
        "stages": set(range(len(stages))),
    } | dict.fromkeys(("start", "parts", "seed"), True)
    settings = recipe.model_dump(mode="json", include=include, exclude_defaults=True)
    del settings["stages"][-1]["schedule"]["steps"]
    return json.dumps(settings)


def _save(
    path: Path, settings: str, weights: Weights, optimizers: list[torch.optim.Optimizer], losses: list[float]
) -> None:
    tensors = {f"model.{name}": weight.detach() for name, weight in weights.items()}
    for name, weight in weights.items():
        for optimizer in optimizers:
            tensors |= {f"optimizer.{name}.{key}": value for key, value in optimizer.state.get(weight, {}).items()}
    tensors["losses"] = torch.tensor(losses)
    with atomic_file(path) as staged:
        save_file({key: value.contiguous() for key, value in tensors.items()}, staged, {"settings": settings})


@torch.no_grad()
def _restore(path: Path, settings: str, weights: Weights, optimizers: list[torch.optim.Optimizer]) -> list[float]:
    """The loss of each step made so far."""
    try:
        with safe_open(path, "pt") as file:
            stored = (file.metadata() or {}).get("settings")
        tensors = load_file(path)
    except SafetensorError as error:
        raise InputError(f"is damaged ({error}); delete it to train this stage again", path) from error
    if stored != settings:
        raise InputError("was made by another recipe; choose another folder, or pass --overwrite to start again", path)
    owners = {weight: optimizer for optimizer in optimizers for weight in optimizer.param_groups[0]["params"]}
    for key, value in tensors.items():
        kind, _, name = key.partition(".")
        if kind == "model":
            weights[name].copy_(value)
        elif kind == "optimizer":
            name, _, field = name.rpartition(".")
            owners[weights[name]].state[weights[name]][field] = value.to(weights[name].device, copy=True)
    return tensors["losses"].tolist()
