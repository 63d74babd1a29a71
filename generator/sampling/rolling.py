"""Frame by frame without lag: each frame is denoised whole, after the last few clean ones."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from generator.sampling.config import SamplingConfig
from generator.sampling.context import Context
from generator.sampling.flow import Flow
from generator.sampling.schedule import Levels, starting_from
from generator.sampling.slots import Slot, window_of


class RollingSampler:
    """A `FrameSampler` for the window models."""

    def __init__(
        self,
        context: Context,
        config: SamplingConfig,
        sigmas: Levels,
        random: torch.Generator,
        on_step: Callable[[], None],
    ) -> None:
        self._context, self._config, self._sigmas = context, config, sigmas
        self._random, self._on_step = random, on_step
        self._past: deque[Slot] = deque(maxlen=config.frames_remembered)

    def push(self, slot: Slot) -> Tensor:
        latents = remembered = slot.latents
        if slot.level > 0:
            new = [slot] * (self._config.window - len(self._past) if self._config.step_padding else 1)
            noisy = torch.cat([frame.noised(self._random) for frame in new], dim=1)
            sigmas = starting_from(self._sigmas, slot.level)
            latents = remembered = self._denoise(list(self._past), new, noisy, sigmas, self._on_step)
            if self._config.anchoring and self._past:
                guess = self._denoise([], new, noisy, sigmas[[0, -1]], lambda: None)
                remembered = latents.lerp(guess, self._config.anchoring)
        self._past.append(replace(slot, latents=remembered, level=0.0))
        return latents

    def drain(self) -> list[Tensor]:
        return []

    def _denoise(
        self, past: list[Slot], new: list[Slot], noisy: Tensor, sigmas: Levels, on_step: Callable[[], None]
    ) -> Tensor:
        """The first of the new frames."""
        references = torch.cat([noisy[:, :0], *(frame.latents for frame in past)], dim=1)
        branches = self._context.branches(*window_of([*past, *new]), references)
        return Flow(self._config).run(branches, noisy, sigmas, on_step)[:, :1].clone()
