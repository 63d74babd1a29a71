"""What the loop needs to know of a stage, whichever network it trains."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from generator.training.data import Clip, ClipSource, Key
from generator.training.preview import Preview
from generator.training.recipe import Recipe
from generator.training.run_settings import RunSettings
from generator.training.stage_config import Request, Stage, StageConfig
from generator.training.streams import Plan, Stream

PLAN, CLIPS, NOISE, POSTERIOR, LORA, PREVIEW = range(6)
"""What a stage's random numbers are for."""


class Objective(Protocol):
    model: nn.Module
    """Calling it on one of `passes` gives that pass's mean loss."""
    blocks: list[nn.Module]
    """The parts of `model` that FSDP gathers one at a time."""
    streams: list[Stream]
    plan: Plan

    def share(self, step: int) -> slice:
        """This process's part of a step's items."""
        ...

    def passes(self, step: int, items: list[Any]) -> list[tuple[float, Any]]:
        """Those items as passes through the model, each with its share of the whole step."""
        ...

    def takes_muon(self, name: str) -> bool: ...

    def preview(self) -> Preview | None: ...


def stage_key(recipe: RunSettings, stage: Stage) -> Key:
    return recipe.seed, zlib.crc32(stage.name.encode())


def seed_for(*key: int) -> int:
    return int(np.random.default_rng(key).integers(2**63))


def random_for(*key: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed_for(*key))


def make_streams(
    recipe: Recipe,
    stage: StageConfig,
    sources: Mapping[str, ClipSource],
    shapes: list[Request],
    cut: Callable[[list[Clip], Key], list[Any]] | None = None,
) -> list[Stream]:
    """In a `Plan`'s order. A shape is the items that count as one of a pool's batches, then frames and views."""
    return [
        Stream(
            name,
            sources[name],
            (*stage_key(recipe, stage), CLIPS, shape, rank),
            frames,
            views,
            size * recipe.data[name].pool_batches,
            recipe.data[name].passes,
            cut,
        )
        for shape, (size, frames, views) in enumerate(shapes)
        for rank, name in enumerate(recipe.weights_of(stage))
    ]
