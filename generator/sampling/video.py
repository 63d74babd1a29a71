"""The generator: conditions in, video out, a window or a frame at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from numbers import Integral
from typing import TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor

from generator.batching import batch_inputs, empty_text
from generator.conditions import Conditions, ConditionSource
from generator.coverage import coverage_warnings
from generator.errors import InputError, check_seed
from generator.model.config import LATENT_STRIDE
from generator.model.denoiser import Denoiser
from generator.parts import Autoencoder, PromptCache, TextEncoder
from generator.sampling.checks import (
    check_bytes,
    check_conditions,
    check_reference,
    check_same_cameras,
    check_strength,
    frame_shape,
)
from generator.sampling.flow import denoise, window_velocity
from generator.sampling.pixels import Frames, decode_frames, encode_frames, require_finite
from generator.sampling.resizing import Resized, fitted, layout_size, resize_frames
from generator.sampling.schedule import DEFAULT_SHIFT, DEFAULT_STRENGTH, sampling_sigmas
from generator.sampling.stepper import Stepper
from generator.sampling.windows import Span, denoising_steps, padded, plan_windows
from generator.settings import ModelConfig
from generator.views import view_order

VideoReader = Callable[[int, int], Frames]
"""Gives frames `start` to `stop`, the latter excluded. It is asked for each frame at most once, in order."""
Progress = Callable[[int, int], None]
"""Called after each denoising step with the steps done and their total."""


class Options(TypedDict, total=False):
    """The optional keywords of `Generator.generate` and `Generator.stream`."""

    reference: Frames | None
    """[R, V, H, W, 3]: 1 to 3 real first frames, which are given back as they are."""
    video: Frames | VideoReader | None
    """Frames to start from, in place of pure noise."""
    strength: float | None
    """The noise level in (0, 1] that `video` is raised to and denoised from; 0.8 by default."""
    progress: Progress | None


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
    ) -> None:
        """`shift` applies unless `config` gives one. `reason` says why `auto` picked this model."""
        self.config, self.denoiser, self.autoencoder = config, denoiser, autoencoder
        self.text_encoder = PromptCache(text_encoder)
        self.shift = config.sampling.shift or shift
        self.reason = reason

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

    def stream(self, source: ConditionSource, *, seed: int = 0, **options: Unpack[Options]) -> Iterator[Frames]:
        """Runs of frames [n, V, H, W, 3] that add up to one frame for each of `source`, which is read by windows."""
        first = self._checked_start(source, seed, options)
        if self.config.sampling.sampler == "queue":
            return self._stepped(source, first, seed, options)
        reference, size = options.get("reference"), layout_size(first)
        if self.config.fixed_size and size != self.size:
            source, options = Resized(source, self.size), self._resized_options(options, first)
        windows = self._sample(source, fitted(first, self.config), seed, options)
        decoded = (decode_frames(self.autoencoder, window.latents[window.span.held :]) for window in windows)
        delivered = (resize_frames(frames, size) for frames in decoded)
        return chain([] if reference is None else [reference.copy()], delivered)

    def stepper(self, seed: int = 0, *, reference: Frames | None = None, strength: float | None = None) -> Stepper:
        """Makes video from conditions that arrive one frame at a time. The keywords are those of `Options`."""
        return Stepper(self, seed, reference, strength)

    def _stepped(self, source: ConditionSource, first: Conditions, seed: int, options: Options) -> Iterator[Frames]:
        video, total = options.get("video"), denoising_steps(len(source), self.config.sampling)
        on_step = _counter(options.get("progress"), total)
        reference = options.get("reference")
        stepper = Stepper(self, seed, reference, options.get("strength"), on_step)
        for index in range(len(source)):
            picture = None
            if video is not None and (reference is None or index >= len(reference)):
                picture = _read(video, index, index + 1, first)[0]
            if frame := stepper.step(source.window(index, index + 1) if index else first, picture):
                yield frame.images[None]
        for frame in stepper.drain():
            yield frame.images[None]

    def _checked_start(self, source: ConditionSource, seed: int, options: Options) -> Conditions:
        """The first frame of `source`."""
        if not len(source):
            raise InputError("there are no frames to generate", place="conditions")
        check_seed(seed, Integral)
        first, video = source.window(0, 1), options.get("video")
        check_conditions(fitted(first, self.config), 1, self.config.denoiser)
        if (reference := options.get("reference")) is not None:
            check_reference(reference, frame_shape(first), min(self.config.sampling.window - 1, len(source)))
        if video is None and options.get("strength") is not None:
            raise InputError("applies only when a video is given", place="strength")
        check_strength(options.get("strength"))
        if video is not None and not callable(video):
            check_bytes("video", video, (len(source), *frame_shape(first)))
        return first

    def _resized_options(self, options: Options, first: Conditions) -> Options:
        options = options.copy()
        if (reference := options.get("reference")) is not None:
            options["reference"] = resize_frames(reference, self.size)
        if (video := options.get("video")) is not None:
            options["video"] = lambda start, stop: resize_frames(_read(video, start, stop, first), self.size)
        return options

    def windows(self, source: ConditionSource, *, seed: int = 0, **options: Unpack[Options]) -> Iterator[Window]:
        """The latents that `stream` decodes. The arguments are checked at once, the work is done as it is read."""
        if self.config.sampling.sampler == "queue":
            raise InputError("works through a queue, not by windows: use stream or stepper", f"model {self.name!r}")
        return self._sample(source, self._checked_start(source, seed, options), seed, options)

    @torch.no_grad()
    def _sample(self, source: ConditionSource, first: Conditions, seed: int, options: Options) -> Iterator[Window]:
        """Latents in here have their views in the trained order."""
        sampling, device, order = self.config.sampling, self.denoiser.device, view_order(first)
        reference, video = options.get("reference"), options.get("video")
        start = 1.0 if video is None else options.get("strength") or DEFAULT_STRENGTH
        sigmas = sampling_sigmas(self.shift, sampling.steps, start)
        views, height, width, _ = frame_shape(first)
        shape = (views, self.config.denoiser.latent_channels, height // LATENT_STRIDE, width // LATENT_STRIDE)
        held = torch.empty(0, *shape, device=device)
        if reference is not None:
            held = encode_frames(self.autoencoder, reference[:, order], device)
        spans = plan_windows(len(source), len(held), sampling)
        on_step = _counter(options.get("progress"), len(spans) * (len(sigmas) - 1))
        # Drawn on the CPU, so that a seed means the same noise on every device.
        random = torch.Generator().manual_seed(int(seed))
        for span in spans:
            conditions = source.window(span.start, span.stop)
            check_conditions(conditions, span.stop - span.start, self.config.denoiser)
            check_same_cameras(conditions, first, span.start)
            noisy = torch.randn(sampling.window, *shape, generator=random).to(device)
            if video is not None:
                pictures = _read(video, span.start + span.held, span.stop, first)
                clean = encode_frames(self.autoencoder, pictures[:, order], device)
                index = torch.arange(sampling.window - span.held).clamp(max=len(clean) - 1)
                noisy[span.held :] = torch.lerp(clean[index], noisy[span.held :], sigmas[0].item())
            whole, tail = padded(conditions, sampling.window), sampling.window - sampling.carried_frames
            latents = self._denoise(whole, noisy, held, sigmas, on_step)
            held = latents[tail:]
            if sampling.anchoring and len(held) and span is not spans[-1]:
                carried = whole.window(tail, sampling.window)
                guess = self._denoise(carried, noisy[tail:], held[:0], sigmas[[0, -1]], lambda: None)
                held = held.lerp(guess, sampling.anchoring)
            yield Window(span, latents[: len(conditions), np.argsort(order).tolist()])

    def _denoise(
        self, conditions: Conditions, noisy: Tensor, held: Tensor, sigmas: Tensor, on_step: Callable[[], None]
    ) -> Tensor:
        """A method of its own, so that one window's features are freed before decoding and before the next's."""
        velocity = window_velocity(
            self.denoiser,
            batch_inputs([conditions], self.text_encoder, noisy.device),
            empty_text(self.text_encoder, noisy.device),
            self.config.sampling,
        )
        latents = denoise(velocity, noisy[None], held[None], sigmas, on_step)[0]
        require_finite(latents, "denoiser")
        return latents


def _counter(progress: Progress | None, total: int) -> Callable[[], None]:
    done = count(1)
    return lambda: progress(next(done), total) if progress else None


def _read(video: Frames | VideoReader, start: int, stop: int, like: Conditions) -> Frames:
    frames = video(start, stop) if callable(video) else video[start:stop]
    check_bytes(f"video frames {start} to {stop - 1}", frames, (stop - start, *frame_shape(like)))
    return frames
