"""The generator: conditions in, video out, one window at a time."""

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
from generator.errors import InputError
from generator.model.config import LATENT_STRIDE
from generator.model.denoiser import Denoiser
from generator.parts import Autoencoder, PromptCache, TextEncoder
from generator.sampling.checks import check_bytes, check_conditions
from generator.sampling.flow import GuidedVelocity, denoise
from generator.sampling.pixels import Frames, decode_frames, encode_frames, require_finite
from generator.sampling.resizing import Resized, layout_size, resize_frames
from generator.sampling.schedule import DEFAULT_SHIFT, sampling_sigmas
from generator.sampling.windows import Span, padded, plan_windows
from generator.settings import ModelConfig
from generator.views import view_order

VideoReader = Callable[[int, int], Frames]
"""Gives frames `start` to `stop`, the latter excluded. It is asked for each frame at most once, in order."""
Progress = Callable[[int, int], None]
"""Called after each denoising step with the steps done and their total."""

DEFAULT_STRENGTH = 0.8
MAX_REFERENCE_FRAMES = 3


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
        if self._must_resize(conditions):
            conditions = Resized(conditions, self.size).window(0, 1)
        check_conditions(conditions, len(conditions), self.config.denoiser)
        return coverage_warnings(self.config, conditions)

    def generate(self, conditions: ConditionSource, seed: int = 0, **options: Unpack[Options]) -> Frames:
        """The whole of `stream` as one array [T, V, H, W, 3]."""
        return np.concatenate(list(self.stream(conditions, seed=seed, **options)))

    def stream(self, source: ConditionSource, *, seed: int = 0, **options: Unpack[Options]) -> Iterator[Frames]:
        """Runs of frames [n, V, H, W, 3] that add up to one frame for each of `source`, which is read by windows."""
        reference, size = options.get("reference"), None
        if self._must_resize(source):
            first = source.window(0, 1)
            size, options = layout_size(first), self._resized_options(options, first, len(source))
            source = Resized(source, self.size)
        windows = self.windows(source, seed=seed, **options)
        decoded = (decode_frames(self.autoencoder, window.latents[window.span.held :]) for window in windows)
        delivered = decoded if size is None else (resize_frames(frames, size) for frames in decoded)
        return chain([] if reference is None else [reference.copy()], delivered)

    def _must_resize(self, source: ConditionSource) -> bool:
        return self.config.fixed_size and len(source) > 0 and layout_size(source.window(0, 1)) != self.size

    def _resized_options(self, options: Options, first: Conditions, frames: int) -> Options:
        def resized(name: str, pictures: Frames, count: int | str) -> Frames:
            check_bytes(name, pictures, (count, *_frame_shape(first)))
            return resize_frames(pictures, self.size)

        options = options.copy()
        if (reference := options.get("reference")) is not None:
            options["reference"] = resized("reference", reference, "frames")
        if callable(video := options.get("video")):
            options["video"] = lambda start, stop: resized("video", video(start, stop), stop - start)
        elif video is not None:
            options["video"] = resized("video", video, frames)
        return options

    def windows(
        self,
        source: ConditionSource,
        *,
        seed: int = 0,
        reference: Frames | None = None,
        video: Frames | VideoReader | None = None,
        strength: float | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Window]:
        """The latents that `stream` decodes. The arguments are checked at once, the work is done as it is read."""
        if not len(source):
            raise InputError("there are no frames to generate", place="conditions")
        if not isinstance(seed, Integral) or not 0 <= seed < 2**64:
            raise InputError(f"must be a whole number from 0 to 2^64 - 1, not {seed}", place="seed")
        first = source.window(0, 1)
        check_conditions(first, 1, self.config.denoiser)
        if reference is not None:
            check_bytes("reference", reference, ("frames", *_frame_shape(first)))
            if len(reference) > (most := min(MAX_REFERENCE_FRAMES, self.config.sampling.window - 1, len(source))):
                raise InputError(f"has {len(reference)} frames, but at most {most} can be used", place="reference")
        if video is None and strength is not None:
            raise InputError("applies only when a video is given", place="strength")
        if strength is not None and not 0 < strength <= 1:
            raise InputError(f"must be above 0 and at most 1, not {strength}", place="strength")
        if video is not None and not callable(video):
            check_bytes("video", video, (len(source), *_frame_shape(first)))
        start = 1.0 if video is None else strength or DEFAULT_STRENGTH
        sigmas = sampling_sigmas(self.shift, self.config.sampling.steps, start)
        return self._sample(source, first, int(seed), reference, video, sigmas, progress)

    @torch.no_grad()
    def _sample(
        self,
        source: ConditionSource,
        first: Conditions,
        seed: int,
        reference: Frames | None,
        video: Frames | VideoReader | None,
        sigmas: Tensor,
        progress: Progress | None,
    ) -> Iterator[Window]:
        """Latents in here have their views in the trained order."""
        sampling, device, order = self.config.sampling, self.denoiser.device, view_order(first)
        views, height, width, _ = _frame_shape(first)
        shape = (views, self.config.denoiser.latent_channels, height // LATENT_STRIDE, width // LATENT_STRIDE)
        held = torch.empty(0, *shape, device=device)
        if reference is not None:
            held = encode_frames(self.autoencoder, reference[:, order], device)
        spans = plan_windows(len(source), len(held), sampling)
        done = count(1)

        def on_step() -> None:
            if progress:
                progress(next(done), len(spans) * (len(sigmas) - 1))

        # Drawn on the CPU, so that a seed means the same noise on every device.
        random = torch.Generator().manual_seed(seed)
        for span in spans:
            conditions = source.window(span.start, span.stop)
            check_conditions(conditions, span.stop - span.start, self.config.denoiser)
            if _frame_shape(conditions) != _frame_shape(first) or (view_order(conditions) != order).any():
                raise InputError(f"the cameras or the image size change by frame {span.start}", place="conditions")
            noisy = torch.randn(sampling.window, *shape, generator=random).to(device)
            if video is not None:
                clean = encode_frames(self.autoencoder, _new_frames(video, span, first)[:, order], device)
                index = torch.arange(sampling.window - span.held).clamp(max=len(clean) - 1)
                noisy[span.held :] = torch.lerp(clean[index], noisy[span.held :], sigmas[0].item())
            latents = self._denoise(padded(conditions, sampling.window), noisy, held, sigmas, on_step)
            held = latents[sampling.window - sampling.carried_frames :]
            yield Window(span, latents[: len(conditions), np.argsort(order).tolist()])

    def _denoise(
        self, conditions: Conditions, noisy: Tensor, held: Tensor, sigmas: Tensor, on_step: Callable[[], None]
    ) -> Tensor:
        """A method of its own, so that one window's features are freed before decoding and before the next's."""
        velocity = GuidedVelocity(
            self.denoiser,
            batch_inputs([conditions], self.text_encoder, noisy.device),
            empty_text(self.text_encoder, noisy.device),
            self.config.sampling,
        )
        latents = denoise(velocity, noisy[None], held[None], sigmas, on_step)[0]
        require_finite(latents, "denoiser")
        return latents


def _frame_shape(conditions: Conditions) -> tuple[int, int, int, int]:
    _, views, _, height, width = conditions.layout.shape
    return views, height, width, 3


def _new_frames(video: Frames | VideoReader, span: Span, like: Conditions) -> Frames:
    start, stop = span.start + span.held, span.stop
    frames = video(start, stop) if callable(video) else video[start:stop]
    check_bytes(f"video frames {start} to {stop - 1}", frames, (stop - start, *_frame_shape(like)))
    return frames
