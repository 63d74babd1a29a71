"""Noise levels, from 1 (noise) to 0 (clean).

They equal those of diffusers' flow-matching scheduler, whose import takes longer than a short draft video.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from generator.model.config import TIMESTEPS

DEFAULT_SHIFT = 3.0
DEFAULT_STRENGTH = 0.8
"""The level to which a video is raised before it is denoised again."""

Levels = NDArray[np.float32]
"""On the host, so that no choice that depends on them waits for the device."""


def _shifted(levels: NDArray[np.floating], shift: float) -> Levels:
    return (shift * levels / (1 + (shift - 1) * levels)).astype(np.float32)


def _trained_levels(shift: float) -> Levels:
    return _shifted(np.arange(TIMESTEPS, 0, -1, dtype=np.float32) / TIMESTEPS, shift)


def training_sigmas(shift: float) -> Tensor:
    """[1000], falling: the levels that training draws from."""
    return torch.from_numpy(_trained_levels(shift))


def sampling_sigmas(shift: float, steps: int, start: float = 1.0) -> Levels:
    """Falling from `start` to 0 through the levels of a schedule of `steps` steps that lie between the two."""
    highest, lowest = (float(level) * TIMESTEPS for level in _trained_levels(shift)[[0, -1]])
    levels = _shifted(np.linspace(highest, lowest, steps) / TIMESTEPS, shift)
    return starting_from(np.append(levels, np.float32(0)), start)


def starting_from(sigmas: Levels, start: float) -> Levels:
    """`start`, then the lower levels of a schedule."""
    later = sigmas[1:]
    return np.append(np.float32(start), later[later < start])
