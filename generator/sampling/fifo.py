"""Frame by frame through a queue in which each frame is noisier than the one before it."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from generator.sampling.config import SamplingConfig
from generator.sampling.context import Context
from generator.sampling.flow import Branch, Flow
from generator.sampling.schedule import Levels
from generator.sampling.slots import Slot, window_of


class QueueSampler:
    """A `FrameSampler` with the schedule of the released `streaming` model.

    A frame takes `steps / window` steps in each place of the queue, and leaves it clean at the head.
    """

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
        self._stride = config.steps // config.window
        self._flow = Flow(config)
        self._slots: deque[Slot] = deque(maxlen=config.window)
        self._latents = torch.empty(0)
        """[1, window, V, C, 2h, 2w], once the queue is full."""

    def push(self, slot: Slot) -> Tensor | None:
        running = self._full
        self._slots.append(slot)
        if not self._full:
            return None
        if running:
            self._flow.move_up()
            latents = torch.cat([self._latents[:, 1:], slot.noised(self._random)], dim=1)
        else:
            latents = torch.cat([waiting.noised(self._random) for waiting in self._slots], dim=1)
        first = self._config.steps - self._stride if running else 0
        self._latents = self._advance(self._branches(latents), latents, first, head=0)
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
        branches, latents = self._branches(self._latents), self._latents
        for head in range(1, frames):
            advanced = self._advance(branches, latents, self._config.steps - self._stride, head)
            latents = torch.cat([latents[:, : head + 1], advanced[:, head + 1 :]], dim=1)
            yield advanced[:, head : head + 1].clone()

    def _branches(self, latents: Tensor) -> list[Branch]:
        return self._context.branches(*window_of(self._slots), references=latents[:, :0])

    def _advance(self, branches: list[Branch], latents: Tensor, first: int, head: int) -> Tensor:
        """Takes the frame in place `head` from step `first` of the schedule to its end, and the others along."""
        behind = np.maximum(np.arange(len(self._slots)) - head, 0) * self._stride
        steps = np.arange(first, self._config.steps + 1)[:, None]
        # A frame whose turn has not come, or that has less noise than the schedule, has the same level twice.
        ceilings = np.array([slot.level for slot in self._slots], np.float32)
        levels = np.minimum(self._sigmas[np.maximum(steps - behind, 0)], ceilings)
        return self._flow.run(branches, latents, levels, self._on_step)
