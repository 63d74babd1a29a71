"""What a caller asks of `Generator.stream`, checked before any work is done."""

from collections.abc import Callable, Iterator
from itertools import chain, count
from numbers import Integral
from threading import Event
from typing import TypedDict

from generator.conditions import Conditions, ConditionSource
from generator.errors import InputError, check_seed
from generator.sampling.ahead import Abandoned
from generator.sampling.checks import check_bytes, check_conditions, check_reference, check_strength, frame_shape
from generator.sampling.pixels import Frames
from generator.sampling.resizing import fitted
from generator.settings import ModelConfig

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


class Request:
    """Pictures and conditions here have the caller's size and order of views."""

    def __init__(self, config: ModelConfig, source: ConditionSource, seed: int, options: Options) -> None:
        if not len(source):
            raise InputError("there are no frames to generate", place="conditions")
        check_seed(seed, Integral)
        self.source, self.seed, self.first = source, int(seed), source.window(0, 1)
        self.reference, self.strength = options.get("reference"), options.get("strength")
        self._video, self._progress = options.get("video"), options.get("progress")
        self.abandoned = Event()
        """Set once nobody waits for the video."""
        check_conditions(fitted(self.first, config), 1, config.denoiser)
        if self.reference is not None:
            check_reference(self.reference, frame_shape(self.first), min(config.sampling.window - 1, len(source)))
        if self._video is None and self.strength is not None:
            raise InputError("applies only when a video is given", place="strength")
        check_strength(self.strength)
        if self._video is not None and not callable(self._video):
            check_bytes("video", self._video, (len(source), *frame_shape(self.first)))

    @property
    def has_video(self) -> bool:
        return self._video is not None

    def pictures(self, start: int, stop: int) -> Frames:
        """Those frames of the video to start from."""
        assert self._video is not None
        frames = self._video(start, stop) if callable(self._video) else self._video[start:stop]
        check_bytes(f"video frames {start} to {stop - 1}", frames, (stop - start, *frame_shape(self.first)))
        return frames

    def prompts(self, interval: int) -> Iterator[str]:
        """Those of one frame in so many, if the source can list them without drawing anything."""
        source = self.source
        if isinstance(source, Conditions):
            yield from chain.from_iterable(source.prompts[::interval])
        elif callable(listed := getattr(source, "prompts", None)):
            yield from chain.from_iterable(map(listed, range(0, len(source), interval)))

    def counter(self, total: int) -> Callable[[], None]:
        """What to call after each of that many steps."""
        done = count(1)

        def on_step() -> None:
            if self.abandoned.is_set():
                raise Abandoned
            if self._progress:
                self._progress(next(done), total)

        return on_step
