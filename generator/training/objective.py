"""What the loop needs to know of a stage, whichever network it trains."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from generator.training.data import Clip, ClipSource, Key
from generator.training.recipe import Recipe
from generator.training.stage_config import StageConfig
from generator.training.streams import Plan, Stream

PLAN, CLIPS, NOISE, POSTERIOR = range(4)
"""What a stage's random numbers are for."""


class Objective(Protocol):
    model: nn.Module
    """Calling it on one of `passes` gives that pass's mean loss. Weights that need no gradient are frozen."""
    streams: list[Stream]
    plan: Plan

    def passes(self, step: int, items: list[Any], first: int) -> list[tuple[float, Any]]:
        """A step's items from number `first` on, as passes through the model, each with its share of the step."""
        ...

    def takes_muon(self, name: str) -> bool: ...


def stage_key(recipe: Recipe, stage: StageConfig) -> Key:
    return recipe.seed, zlib.crc32(stage.name.encode())


def random_for(*key: int) -> torch.Generator:
    return torch.Generator().manual_seed(int(np.random.default_rng(key).integers(2**63)))


def make_streams(
    recipe: Recipe,
    stage: StageConfig,
    sources: Mapping[str, ClipSource],
    shapes: list[tuple[int, int, int | None]],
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
