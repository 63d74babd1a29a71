"""Frames that arrive one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from generator.model.features import Content


@dataclass(frozen=True, eq=False)
class Slot:
    """One frame, with its views in the trained order."""

    content: Content
    world_from_ego: NDArray[np.float64]
    """[1, V, 4, 4]."""
    latents: Tensor
    """[1, 1, V, C, 2h, 2w]: what the frame starts from, before noise is mixed in."""
    level: float
    """The share of noise to mix in: 1 without a picture to start from, 0 for a finished frame."""

    def noised(self, random: torch.Generator) -> Tensor:
        """Drawn on the CPU, so that a seed means the same noise on every device."""
        noise = torch.randn(self.latents.shape, generator=random).to(self.latents.device)
        return torch.lerp(self.latents, noise, self.level)


def window_of(slots: Sequence[Slot]) -> tuple[Content, NDArray[np.float64]]:
    """Their content and poses, one after the other."""
    return Content.join([slot.content for slot in slots]), np.concatenate([slot.world_from_ego for slot in slots])


class FrameSampler(Protocol):
    """Denoises frames in the order of their arrival."""

    def push(self, slot: Slot) -> Tensor | None:
        """The clean latents of the oldest frame that has not been given back, if it is ready."""
        ...

    def drain(self) -> list[Tensor]:
        """Those of all the others."""
        ...
