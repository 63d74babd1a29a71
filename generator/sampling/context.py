"""What the denoiser is told about frames that arrive one at a time. Each frame's share is worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from generator.batching import batch_cameras, batch_inputs, empty_text
from generator.conditions import Conditions
from generator.model.denoiser import Denoiser
from generator.model.features import Content, Prepared
from generator.parts import TextEncoder
from generator.settings import SamplingConfig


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


class FrameSampler(Protocol):
    """Denoises frames in the order of their arrival."""

    def push(self, slot: Slot) -> Tensor | None:
        """The clean latents of the oldest frame that has not been given back, if it is ready."""
        ...

    def drain(self) -> list[Tensor]:
        """Those of all the others."""
        ...


class Context:
    """For one rig and picture size. Conditions have their views in the trained order."""

    def __init__(self, denoiser: Denoiser, text_encoder: TextEncoder, config: SamplingConfig, rig: Conditions) -> None:
        self.denoiser, self._text_encoder, self._config, self._rig = denoiser, text_encoder, config, rig
        inputs = batch_inputs([rig], text_encoder, denoiser.device)
        self._mask, self._grid = inputs.view_mask if config.view_mask else None, inputs.grid
        self._blank = None
        if config.guidance != 1:
            layout = torch.full((1, 1, 1, *rig.layout.shape[2:]), config.empty_layout, device=denoiser.device)
            self._blank = denoiser.describe(empty_text(text_encoder, denoiser.device), layout)

    def describe(self, frame: Conditions) -> Content:
        inputs = batch_inputs([frame], self._text_encoder, self.denoiser.device)
        return self.denoiser.describe(inputs.text, inputs.layout)

    def branches(self, slots: Sequence[Slot]) -> list[Prepared]:
        """The window of those frames: without text and layout if there is guidance, then with them."""
        # Only the cameras are read from this.
        drive = replace(
            self._rig,
            layout=np.empty(len(slots), np.uint8),
            world_from_ego=np.concatenate([slot.world_from_ego for slot in slots]),
        )
        cameras = batch_cameras([drive], self.denoiser.device)
        told = self.denoiser.arrange(Content.join([slot.content for slot in slots]), cameras, self._mask, self._grid)
        if (blank := self._blank) is None:
            return [told]
        return [replace(told, text=blank.text, pooled=blank.pooled, layout=blank.layout), told]
