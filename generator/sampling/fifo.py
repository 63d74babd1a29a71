"""Frame by frame through a queue in which each frame is noisier than the one before it."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from generator.model.config import TIMESTEPS
from generator.model.inputs import per_clip
from generator.sampling.context import Context, Slot
from generator.sampling.flow import Velocity, guided
from generator.settings import SamplingConfig


class QueueSampler:
    """A `FrameSampler` with the schedule of the released `streaming` model.

    A frame takes `steps / window` Euler steps in each place of the queue, and leaves it clean at the head.
    """

    def __init__(
        self,
        context: Context,
        config: SamplingConfig,
        sigmas: Tensor,
        random: torch.Generator,
        on_step: Callable[[], None],
    ) -> None:
        self._context, self._config, self._sigmas = context, config, sigmas
        self._random, self._on_step = random, on_step
        self._stride = config.steps // config.window
        self._slots: deque[Slot] = deque(maxlen=config.window)
        self._latents = torch.empty(0)
        """[1, window, V, C, 2h, 2w], once the queue is full."""

    def push(self, slot: Slot) -> Tensor | None:
        running = self._full
        self._slots.append(slot)
        if not self._full:
            return None
        if running:
            latents = torch.cat([self._latents[:, 1:], slot.noised(self._random)], dim=1)
        else:
            latents = torch.cat([waiting.noised(self._random) for waiting in self._slots], dim=1)
        first = self._config.steps - self._stride if running else 0
        self._latents = self._advance(self._velocity(), latents, first, head=0)
        return self._latents[:, :1]

    def drain(self) -> list[Tensor]:
        frames, finished = len(self._slots), []
        # The weights saw only full queues, so a shorter clip repeats its last frame.
        while not self._full:
            if (head := self.push(self._slots[-1])) is not None:
                finished.append(head)
        return [*finished, *self._rest(frames)]

    @property
    def _full(self) -> bool:
        return len(self._slots) == self._config.window

    def _rest(self, frames: int) -> Iterator[Tensor]:
        """Nothing leaves the queue: the places up to `head` stay as they are, and count as nearly clean."""
        velocity, latents = self._velocity(), self._latents
        for head in range(1, frames):
            advanced = self._advance(velocity, latents, self._config.steps - self._stride, head)
            latents = torch.cat([latents[:, : head + 1], advanced[:, head + 1 :]], dim=1)
            yield advanced[:, head : head + 1].clone()

    def _velocity(self) -> Velocity:
        windows = self._context.branches(self._slots)
        return guided([partial(self._context.denoiser, inputs=window) for window in windows], self._config.guidance)

    def _advance(self, velocity: Velocity, latents: Tensor, first: int, head: int) -> Tensor:
        """Takes the frame in place `head` from step `first` of the schedule to its end, and the others along."""
        behind = (torch.arange(len(self._slots)) - head).clamp(min=0) * self._stride
        ceilings = torch.tensor([slot.level for slot in self._slots])
        for step in range(first, self._config.steps):
            # A frame whose turn has not come, or that has less noise than the schedule, has the same level twice.
            sigma, next_sigma = (
                self._sigmas[(at - behind).clamp(min=0)].minimum(ceilings)[None].to(latents.device)
                for at in (step, step + 1)
            )
            timesteps = (sigma * TIMESTEPS)[..., None].expand(latents.shape[:3])
            latents = latents + per_clip(next_sigma - sigma, latents) * velocity(latents, timesteps)
            self._on_step()
        return latents
