"""Noise levels, from 1 (noise) to 0 (clean)."""

from diffusers import FlowMatchEulerDiscreteScheduler
from torch import Tensor

from generator.model.config import TIMESTEPS


def training_sigmas(shift: float) -> Tensor:
    """[1000], falling: the levels that training draws from."""
    return FlowMatchEulerDiscreteScheduler(TIMESTEPS, shift).sigmas


def sampling_sigmas(shift: float, steps: int) -> Tensor:
    """[steps + 1], falling from 1 to 0."""
    scheduler = FlowMatchEulerDiscreteScheduler(TIMESTEPS, shift)
    scheduler.set_timesteps(steps)
    return scheduler.sigmas
