"""The generator for a closed loop: one frame of conditions in, one frame of video out."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from generator.conditions import Conditions
from generator.errors import InputError, check_seed
from generator.model.config import LATENT_STRIDE
from generator.sampling import checks
from generator.sampling.fifo import QueueSampler
from generator.sampling.pixels import Frames, decode_frames, encode_frames, require_finite
from generator.sampling.resizing import fitted, layout_size, resize_frames
from generator.sampling.rolling import RollingSampler
from generator.sampling.schedule import DEFAULT_STRENGTH
from generator.sampling.slots import FrameSampler, Slot
from generator.views import take_views, view_order

if TYPE_CHECKING:
    from generator.sampling.video import Generator


@dataclass(frozen=True, eq=False)
class Frame:
    """A finished frame."""

    index: int
    """Which conditions it shows, counting the calls of `Stepper.step` from 0."""
    images: NDArray[np.uint8]
    """[V, H, W, 3], RGB, with the views in the order and at the size of the conditions."""


class Stepper:
    """The state of one video; see `Generator.stepper`. Its memory does not grow, and one model may serve several."""

    def __init__(
        self,
        model: "Generator",
        seed: int,
        reference: Frames | None,
        strength: float | None,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        check_seed(seed, Integral)
        checks.check_strength(strength)
        if reference is not None:
            checks.check_reference(reference, ("views", "height", "width", 3), model.config.sampling.window - 1)
        self._model, self._seed, self._strength, self._on_step = model, int(seed), strength, on_step
        self._reference = [] if reference is None else list(reference.copy())
        self._taken = self._given = 0
        self._ended: str | None = None

    @property
    def lag(self) -> int:
        """The frame that `step` returns shows the conditions of this many steps ago."""
        return self._model.config.sampling.lag

    @torch.no_grad()
    def step(self, conditions: Conditions, video: NDArray[np.uint8] | None = None) -> Frame | None:
        """Takes the next frame of conditions. Gives the newest finished frame, or None for the first `lag` steps.

        `video` [V, H, W, 3] is a picture of this frame to start from. A step that is refused changes nothing.
        """
        self._check_running()
        frame = self._checked(conditions, video)
        self._ended = "an earlier step failed"
        if not self._taken:
            self._start(conditions, frame)
        frame = take_views(frame, self._order)
        if self._taken % self._model.config.sampling.text_interval == 0:
            self._prompts = frame.prompts
        content = self._context.describe(replace(frame, prompts=self._prompts))
        latents = self._sampler.push(Slot(content, frame.world_from_ego, *self._origin(video)))
        finished = None if latents is None else self._finish(latents)
        self._taken, self._ended = self._taken + 1, None
        return finished

    @torch.no_grad()
    def drain(self) -> list[Frame]:
        """Ends the video, and gives the frames that `step` has not: at most `lag`, oldest first."""
        rest = []
        if self._given < self._taken:
            self._check_running()
            self._ended = "an earlier step failed"
            rest = [self._finish(latents) for latents in self._sampler.drain()]
        self._ended = "it has been drained"
        return rest

    def _check_running(self) -> None:
        if self._ended:
            raise InputError(f"cannot go on, since {self._ended}; start a new one", place="stepper")

    def _checked(self, conditions: Conditions, video: NDArray[np.uint8] | None) -> Conditions:
        """The conditions at the size at which they are denoised."""
        if len(conditions) != 1:
            raise InputError(f"a step takes one frame, not {len(conditions)}", place="conditions")
        frame = fitted(conditions, self._model.config)
        checks.check_conditions(frame, 1, self._model.config.denoiser)
        shape = checks.frame_shape(conditions)
        if self._taken:
            checks.check_same_cameras(conditions, self._first, self._taken)
        elif self._reference:
            checks.check_bytes("reference", np.stack(self._reference), ("frames", *shape))
        if video is not None:
            checks.check_bytes("video", video, shape)
        elif self._strength is not None and self._taken >= len(self._reference):
            raise InputError("applies only when a video is given", place="strength")
        return frame

    def _start(self, conditions: Conditions, frame: Conditions) -> None:
        model, config = self._model, self._model.config.sampling
        self._first, self._order, self._size = deepcopy(conditions), view_order(frame), layout_size(frame)
        self._context = model.context(take_views(frame, self._order))
        sigmas, random = model.sigmas(), torch.Generator().manual_seed(self._seed)
        kind = QueueSampler if config.sampler == "queue" else RollingSampler
        self._sampler: FrameSampler = kind(self._context, config, sigmas, random, self._on_step)

    def _origin(self, video: NDArray[np.uint8] | None) -> tuple[Tensor, float]:
        """The latents that the next frame starts from, and the share of noise to mix into them."""
        model, level = self._model, self._strength or DEFAULT_STRENGTH
        if self._taken < len(self._reference):
            video, level = self._reference[self._taken], 0.0
        if video is None:
            width, height = (side // LATENT_STRIDE for side in self._size)
            shape = (1, 1, len(self._order), model.config.denoiser.latent_channels, height, width)
            return torch.zeros(shape, device=model.denoiser.device), 1.0
        pictures = resize_frames(video[None, self._order], self._size)
        return encode_frames(model.autoencoder, pictures, model.denoiser.device)[None], level

    def _finish(self, latents: Tensor) -> Frame:
        require_finite(latents, "denoiser")
        index, self._given = self._given, self._given + 1
        if index < len(self._reference):
            return Frame(index, self._reference[index].copy())
        pictures = decode_frames(self._model.autoencoder, latents[0][:, np.argsort(self._order).tolist()])
        return Frame(index, resize_frames(pictures, layout_size(self._first))[0])
