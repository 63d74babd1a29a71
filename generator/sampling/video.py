"""The generator: conditions in, video out, a window or a frame at a time."""

from collections import abc
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from threading import Event
from typing import TypeVar, Unpack

import numpy as np
import torch
from torch import Tensor

from generator import acceleration
from generator.conditions import Conditions, ConditionSource
from generator.coverage import coverage_warnings
from generator.errors import InputError
from generator.model.config import LATENT_STRIDE
from generator.model.denoiser import Denoiser
from generator.parts import Autoencoder, PromptCache, TextEncoder
from generator.sampling.ahead import ahead
from generator.sampling.chain import WindowChain
from generator.sampling.checks import check_conditions, check_same_cameras
from generator.sampling.context import Context
from generator.sampling.pixels import Frames, decode_frames, encode_frames
from generator.sampling.request import Options, Request
from generator.sampling.resizing import fitted, layout_size, resize_frames
from generator.sampling.schedule import DEFAULT_SHIFT, DEFAULT_STRENGTH, Levels, sampling_sigmas
from generator.sampling.stepper import Stepper
from generator.sampling.windows import Span, denoising_steps, padded_frames, plan_windows
from generator.settings import Acceleration, ModelConfig, Preset
from generator.views import take_views, view_order

T = TypeVar("T")
Stream = abc.Generator[T, None, None]
"""An iterator that can be closed, which ends any work that is being done ahead for it."""


@dataclass(frozen=True, eq=False)
class Window:
    """A denoised window."""

    span: Span
    latents: Tensor
    """[span.stop - span.start, V, C, H / 8, W / 8], with the views in the caller's order."""


class Generator:
    """A loaded model; see `generator.load`."""

    def __init__(
        self,
        config: ModelConfig,
        denoiser: Denoiser,
        autoencoder: Autoencoder,
        text_encoder: TextEncoder,
        *,
        shift: float = DEFAULT_SHIFT,
        reason: str | None = None,
        preset: Preset = Preset.EXACT,
        accelerate: tuple[Acceleration, ...] = (),
    ) -> None:
        """`shift` applies unless `config` gives one. `reason` says why `auto` picked this model.

        `config` has `preset` applied already.
        """
        self.config, self.denoiser, self.autoencoder = config, denoiser, autoencoder
        self.text_encoder = PromptCache(text_encoder)
        self.shift = config.sampling.shift or shift
        self.reason, self.preset, self.accelerate = reason, preset, accelerate
        self.run_blocks = acceleration.accelerate(denoiser, accelerate)
        self.overlap = denoiser.device.type == "cuda"
        """Whether threads project and denoise ahead of the caller. A CPU has no idle cores to give them."""

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def size(self) -> tuple[int, int]:
        """The width and height to project conditions at. The video always has the size of the conditions."""
        return self.config.size

    def warnings(self, conditions: Conditions) -> list[str]:
        """Where the rig, frame rate or size is far from those trained on. One frame of conditions is enough."""
        conditions = fitted(conditions, self.config)
        check_conditions(conditions, len(conditions), self.config.denoiser)
        return coverage_warnings(self.config, conditions)

    def generate(self, conditions: ConditionSource, seed: int = 0, **options: Unpack[Options]) -> Frames:
        """The whole of `stream` as one array [T, V, H, W, 3]."""
        return np.concatenate(list(self.stream(conditions, seed=seed, **options)))

    def stream(self, source: ConditionSource, *, seed: int = 0, **options: Unpack[Options]) -> Stream[Frames]:
        """Runs of frames [n, V, H, W, 3] that add up to one frame for each of `source`, which is read by windows."""
        request = self._request(source, seed, options)
        if self.config.sampling.sampler == "queue":
            return self._overlapped(self._stepped(request), request.abandoned)
        return self._decoded(request)

    def windows(self, source: ConditionSource, *, seed: int = 0, **options: Unpack[Options]) -> Stream[Window]:
        """The latents that `stream` decodes. The arguments are checked at once, the work is done as it is read."""
        if self.config.sampling.sampler == "queue":
            raise InputError("works through a queue, not by windows: use stream or stepper", f"model {self.name!r}")
        return self._sample(self._request(source, seed, options))

    def stepper(self, seed: int = 0, *, reference: Frames | None = None, strength: float | None = None) -> Stepper:
        """Makes video from conditions that arrive one frame at a time. The keywords are those of `Options`."""
        return Stepper(self, seed, reference, strength)

    def context(self, rig: Conditions) -> Context:
        """For a video from those cameras, which are in the trained order."""
        return Context(self.denoiser, self.text_encoder, self.config.sampling, rig, self.run_blocks)

    def sigmas(self, start: float = 1.0) -> Levels:
        """The noise levels of the steps, from `start` to 0."""
        return sampling_sigmas(self.shift, self.config.sampling.steps, start)

    def _request(self, source: ConditionSource, seed: int, options: Options) -> Request:
        request = Request(self.config, source, seed, options)
        self.text_encoder.expect(request.prompts(self.config.sampling.text_interval))
        return request

    def _overlapped(self, items: Stream[T], abandoned: Event) -> Stream[T]:
        return ahead(items, self.denoiser.device, abandoned) if self.overlap else items

    def _read_ahead(self, given: Stream[Conditions]) -> Stream[Conditions]:
        """As copies, since a source may fill the same arrays each time."""
        return self._overlapped((deepcopy(conditions) for conditions in given), Event()) if self.overlap else given

    def _stepped(self, request: Request) -> Stream[Frames]:
        source, real = request.source, 0 if request.reference is None else len(request.reference)
        on_step = request.counter(denoising_steps(len(source), self.config.sampling))
        stepper = Stepper(self, request.seed, request.reference, request.strength, on_step)
        given = (source.window(index, index + 1) if index else request.first for index in range(len(source)))
        for index, conditions in enumerate(self._read_ahead(given)):
            picture = request.pictures(index, index + 1)[0] if request.has_video and index >= real else None
            if frame := stepper.step(conditions, picture):
                yield frame.images[None]
        for frame in stepper.drain():
            yield frame.images[None]

    def _decoded(self, request: Request) -> Stream[Frames]:
        if request.reference is not None:
            yield request.reference.copy()
        with closing(self._overlapped(self._sample(request), request.abandoned)) as windows:
            for window in windows:
                frames = decode_frames(self.autoencoder, window.latents[window.span.held :])
                yield resize_frames(frames, layout_size(request.first))

    @torch.no_grad()
    def _sample(self, request: Request) -> Stream[Window]:
        """Latents in here have their views in the trained order."""
        sampling, device, first = self.config.sampling, self.denoiser.device, fitted(request.first, self.config)
        order, size = view_order(first), layout_size(first)

        def encoded(frames: Frames) -> Tensor:
            return encode_frames(self.autoencoder, resize_frames(frames[:, order], size), device)

        shape = (len(order), self.config.denoiser.latent_channels, *(side // LATENT_STRIDE for side in size[::-1]))
        held = torch.empty(0, *shape, device=device) if request.reference is None else encoded(request.reference)
        sigmas = self.sigmas(request.strength or DEFAULT_STRENGTH if request.has_video else 1.0)
        spans = plan_windows(len(request.source), len(held), sampling)
        on_step = request.counter(len(spans) * (len(sigmas) - 1))
        windows = WindowChain(self.context(take_views(first, order)), sampling, sigmas, held, on_step)
        # Drawn on the CPU, so that a seed means the same noise on every device.
        random = torch.Generator().manual_seed(request.seed)
        given = (fitted(request.source.window(span.start, span.stop), self.config) for span in spans)
        for span, conditions in zip(spans, self._read_ahead(given), strict=True):
            check_conditions(conditions, span.stop - span.start, self.config.denoiser)
            check_same_cameras(conditions, first, span.start)
            noisy = torch.randn(sampling.window, *shape, generator=random).to(device)
            if request.has_video:
                clean = encoded(request.pictures(span.start + span.held, span.stop))
                index = padded_frames(len(clean), sampling.window - span.held).tolist()
                noisy[span.held :] = torch.lerp(clean[index], noisy[span.held :], float(sigmas[0]))
            latents = windows.denoise(take_views(conditions, order), noisy, span is spans[-1])
            yield Window(span, latents[:, np.argsort(order).tolist()])
