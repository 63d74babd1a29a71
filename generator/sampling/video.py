"""The generator: conditions in, video out, a window or a frame at a time."""

from collections import abc
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, count
from numbers import Integral
from threading import Event
from typing import TypedDict, TypeVar, Unpack

import numpy as np
import torch
from torch import Tensor

from generator import acceleration
from generator.conditions import Conditions, ConditionSource
from generator.coverage import coverage_warnings
from generator.errors import InputError, check_seed
from generator.model.config import LATENT_STRIDE
from generator.model.denoiser import Denoiser
from generator.parts import Autoencoder, PromptCache, TextEncoder
from generator.sampling.ahead import Abandoned, ahead
from generator.sampling.chain import WindowChain
from generator.sampling.checks import (
    check_bytes,
    check_conditions,
    check_reference,
    check_same_cameras,
    check_strength,
    frame_shape,
)
from generator.sampling.context import Context
from generator.sampling.pixels import Frames, decode_frames, encode_frames
from generator.sampling.resizing import Resized, fitted, layout_size, resize_frames
from generator.sampling.schedule import DEFAULT_SHIFT, DEFAULT_STRENGTH, Levels, sampling_sigmas
from generator.sampling.stepper import Stepper
from generator.sampling.windows import Span, denoising_steps, padded_frames, plan_windows
from generator.settings import Acceleration, ModelConfig, Preset
from generator.views import take_views, view_order

T = TypeVar("T")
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

    def stream(self, source: ConditionSource, *, seed: int = 0, **options: Unpack[Options]) -> Iterator[Frames]:
        """Runs of frames [n, V, H, W, 3] that add up to one frame for each of `source`, which is read by windows."""
        first, abandoned = self._checked_start(source, seed, options), Event()
        if self.config.sampling.sampler == "queue":
            return self._overlapped(self._stepped(source, first, seed, options, abandoned), abandoned)
        reference, size = options.get("reference"), layout_size(first)
        if self.config.fixed_size and size != self.size:
            source, options = Resized(source, self.size), self._resized_options(options, first)
        windows = self._sample(source, fitted(first, self.config), seed, options, abandoned)
        delivered = self._decoded(self._overlapped(windows, abandoned), size)
        return chain([] if reference is None else [reference.copy()], delivered)

    def _decoded(self, windows: abc.Generator[Window, None, None], size: tuple[int, int]) -> Iterator[Frames]:
        with closing(windows):
            for window in windows:
                yield resize_frames(decode_frames(self.autoencoder, window.latents[window.span.held :]), size)

    def stepper(self, seed: int = 0, *, reference: Frames | None = None, strength: float | None = None) -> Stepper:
        """Makes video from conditions that arrive one frame at a time. The keywords are those of `Options`."""
        return Stepper(self, seed, reference, strength)

    def context(self, rig: Conditions) -> Context:
        """For a video from those cameras, which are in the trained order."""
        return Context(self.denoiser, self.text_encoder, self.config.sampling, rig, self.run_blocks)

    def sigmas(self, start: float = 1.0) -> Levels:
        """The noise levels of the steps, from `start` to 0."""
        return sampling_sigmas(self.shift, self.config.sampling.steps, start, self.config.sampling.spacing)

    def _overlapped(
        self, items: abc.Generator[T, None, None], abandoned: Event | None = None
    ) -> abc.Generator[T, None, None]:
        return ahead(items, abandoned) if self.overlap else items

    def _stepped(
        self, source: ConditionSource, first: Conditions, seed: int, options: Options, abandoned: Event
    ) -> abc.Generator[Frames, None, None]:
        video, total = options.get("video"), denoising_steps(len(source), self.config.sampling)
        on_step = _counter(options.get("progress"), total, abandoned)
        reference = options.get("reference")
        stepper = Stepper(self, seed, reference, options.get("strength"), on_step)
        given = (source.window(index, index + 1) if index else first for index in range(len(source)))
        for index, conditions in enumerate(self._overlapped(given)):
            picture = None
            if video is not None and (reference is None or index >= len(reference)):
                picture = _read(video, index, index + 1, first)[0]
            if frame := stepper.step(conditions, picture):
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
        self.text_encoder.expect(_prompts(source, self.config.sampling.text_interval))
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
        return self._sample(source, self._checked_start(source, seed, options), seed, options, Event())

    @torch.no_grad()
    def _sample(
        self, source: ConditionSource, first: Conditions, seed: int, options: Options, abandoned: Event
    ) -> abc.Generator[Window, None, None]:
        """Latents in here have their views in the trained order."""
        sampling, device, order = self.config.sampling, self.denoiser.device, view_order(first)
        reference, video = options.get("reference"), options.get("video")
        sigmas = self.sigmas(1.0 if video is None else options.get("strength") or DEFAULT_STRENGTH)
        views, height, width, _ = frame_shape(first)
        shape = (views, self.config.denoiser.latent_channels, height // LATENT_STRIDE, width // LATENT_STRIDE)
        held = torch.empty(0, *shape, device=device)
        if reference is not None:
            held = encode_frames(self.autoencoder, reference[:, order], device)
        spans = plan_windows(len(source), len(held), sampling)
        on_step = _counter(options.get("progress"), len(spans) * (len(sigmas) - 1), abandoned)
        windows = WindowChain(self.context(take_views(first, order)), sampling, sigmas, held, on_step)
        # Drawn on the CPU, so that a seed means the same noise on every device.
        random = torch.Generator().manual_seed(int(seed))
        given = self._overlapped(source.window(span.start, span.stop) for span in spans)
        for span, conditions in zip(spans, given, strict=True):
            check_conditions(conditions, span.stop - span.start, self.config.denoiser)
            check_same_cameras(conditions, first, span.start)
            noisy = torch.randn(sampling.window, *shape, generator=random).to(device)
            if video is not None:
                pictures = _read(video, span.start + span.held, span.stop, first)
                clean = encode_frames(self.autoencoder, pictures[:, order], device)
                index = padded_frames(len(clean), sampling.window - span.held).tolist()
                noisy[span.held :] = torch.lerp(clean[index], noisy[span.held :], float(sigmas[0]))
            latents = windows.denoise(take_views(conditions, order), noisy, span is spans[-1])
            yield Window(span, latents[:, np.argsort(order).tolist()])


def _prompts(source: ConditionSource, interval: int) -> Iterator[str]:
    """The empty prompt and, if the source can list them without drawing anything, those that will be read."""
    yield ""
    if isinstance(source, Conditions):
        yield from chain.from_iterable(source.prompts[::interval])
    elif callable(listed := getattr(source, "prompts", None)):
        yield from chain.from_iterable(map(listed, range(0, len(source), interval)))


def _counter(progress: Progress | None, total: int, abandoned: Event) -> Callable[[], None]:
    done = count(1)

    def on_step() -> None:
        if abandoned.is_set():
            raise Abandoned
        if progress:
            progress(next(done), total)

    return on_step


def _read(video: Frames | VideoReader, start: int, stop: int, like: Conditions) -> Frames:
    frames = video(start, stop) if callable(video) else video[start:stop]
    check_bytes(f"video frames {start} to {stop - 1}", frames, (stop - start, *frame_shape(like)))
    return frames
