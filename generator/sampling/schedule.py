"""Noise levels, from 1 (noise) to 0 (clean)."""

import torch
from diffusers import FlowMatchEulerDiscreteScheduler
from torch import Tensor

from generator.model.config import TIMESTEPS

DEFAULT_SHIFT = 3.0
DEFAULT_STRENGTH = 0.8
"""The level to which a video is raised before it is denoised again."""


def training_sigmas(shift: float) -> Tensor:
    """[1000], falling: the levels that training draws from."""
    return FlowMatchEulerDiscreteScheduler(TIMESTEPS, shift).sigmas


def sampling_sigmas(shift: float, steps: int, start: float = 1.0) -> Tensor:
    """Falling from `start` to 0 through the levels of a schedule of `steps` steps that lie between the two."""
    scheduler = FlowMatchEulerDiscreteScheduler(TIMESTEPS, shift)
    scheduler.set_timesteps(steps)
    return starting_from(scheduler.sigmas, start)


def starting_from(sigmas: Tensor, start: float) -> Tensor:
    """`start`, then the lower levels of a schedule."""
    later = sigmas[1:]
    return torch.cat([torch.tensor([start], dtype=later.dtype), later[later < start]])
