"""A video's true length, and any of its frames, found by seeking. The cost does not grow with the video."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from generator.errors import InputError

MAX_SIDE_PX = 8192
CUT_FROM_S = 0.5
"""A video that ends earlier than it states by more than this was cut short."""
_SEEK_BEYOND_S = 5.0
"""A frame further ahead than this is reached by seeking, a nearer one by decoding on."""
_LONGEST_S = 1e6
# A file is never taken for a playlist or a script, which could name other files or addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv", "protocol_whitelist": "file"}


@dataclass(frozen=True)
class VideoInfo:
    """Frame i is the one shown at i / fps, also where the rate varies. The size is as shown, after any rotation."""

    width: int
    height: int
    fps: float
    frames: int
    start_s: float
    """Of frame 0, on the file's clock."""
    stated_s: float | None
    """The length that the header claims."""


class _Video:
    """Times are on the file's clock."""

    def __init__(self, container: InputContainer) -> None:
        self.container, self.stream = container, container.streams.video[0]
        self.stream.codec_context.thread_count = 1
        self.tick_s = float(self.stream.time_base or 1)

    def seek(self, time_s: float) -> None:
        self.container.seek(round(time_s / self.tick_s), stream=self.stream)

    def frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        for packet in self.container.demux(self.stream):
            if not packet.is_corrupt:
                yield from ((frame.time, frame) for frame in self.stream.decode(packet) if frame.time is not None)

    def frames_from(self, time_s: float, start_s: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """From a frame at or before that time. Some containers seek past it, so they are asked for earlier ones."""
        for back_s in (0, 1, 4, 16, 64, _LONGEST_S):
            self.seek(max(time_s - back_s, start_s - 1))
            frames = self.frames()
            if (first := next(frames, None)) and (first[0] <= time_s or time_s - back_s < start_s - 1):
                yield first
                yield from frames
                return

    def packets_from(self, time_s: float) -> Iterator[av.Packet]:
        """The whole ones that are shown, as far as the file goes, whatever its index says. Nothing is decoded."""
        with suppress(av.FFmpegError):
            self.seek(time_s)
            for packet in self.container.demux(self.stream):
                if packet.size and not packet.is_corrupt and not packet.is_discard:
                    yield packet

    def end_time(self, start_s: float, stated_s: float) -> float:
        """Of the last frame before which none is missing."""
        low, high = start_s, start_s + stated_s
        if next(self.packets_from(max(low, high - 1)), None) is not None:
            low = max(low, high - 1)
        while high - low > 1:
            middle = (low + high) / 2
            low, high = (low, middle) if next(self.packets_from(middle), None) is None else (middle, high)
        stamps = [(p.dts if p.pts is None else p.pts, p.dts) for p in self.packets_from(low)]
        shown_s, decoded_s = (
            max((tick * self.tick_s for s in stamps if (tick := s[i]) is not None), default=start_s) for i in (0, 1)
        )
        # Frames are stored out of order, so where a file was cut the one shown last may follow some that are lost.
        return max(start_s, decoded_s if start_s + stated_s - shown_s > CUT_FROM_S else shown_s)


@contextmanager
def _opened(file: Path) -> Iterator[_Video]:
    try:
        with av.open(str(file.absolute()), container_options=_CONTAINERS) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("has no video stream that can be decoded", file)
            yield _Video(container)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot be read as a video: {error.strerror}", file) from error


def probe(file: Path) -> VideoInfo:
    try:
        stat = file.stat()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file) from error
    return _probe(file, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=4096)
def _probe(file: Path, size: int, modified_ns: int) -> VideoInfo:
    with _opened(file) as video:
        stream, whole = video.stream, video.container.duration
        if max(stream.codec_context.width, stream.codec_context.height) > MAX_SIDE_PX:
            raise InputError(f"is larger than the limit of {MAX_SIDE_PX} pixels a side", file)
        start_s, first = next(video.frames(), (0.0, None))
        fps = float(min(filter(None, (stream.average_rate, stream.guessed_rate)), default=0))
        if first is None or fps <= 0:
            raise InputError("has no whole frame", file)
        stated_s = stream.duration * video.tick_s if stream.duration else whole / av.time_base if whole else None
        frames = round((video.end_time(start_s, stated_s or 0) - start_s) * fps) + 1
        width, height = (first.height, first.width) if _quarter_turns(first) % 2 else (first.width, first.height)
        return VideoInfo(width, height, fps, frames, start_s, stated_s)


def _quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90)


def _pixels(frame: av.VideoFrame, size: tuple[int, int] | None) -> NDArray[np.uint8]:
    turns = _quarter_turns(frame)
    width, height = (frame.width, frame.height) if size is None else size[::-1] if turns % 2 else size
    picture = frame.reformat(width, height, "rgb24", interpolation="BILINEAR").to_ndarray()
    return np.ascontiguousarray(np.rot90(picture, turns), np.uint8)


def read_frames(file: Path, indices: Sequence[int], size: tuple[int, int] | None = None) -> list[NDArray[np.uint8]]:
    """RGB [H, W, 3] for each index, in any order. With `size`, a width and a height, they are stretched to it."""
    rising = sorted(set(indices))
    pictures = dict(zip(rising, stream_frames(file, rising, size), strict=True))
    return [pictures[index] for index in indices]


def stream_frames(file: Path, rising: Iterable[int], size: tuple[int, int] | None) -> Iterator[NDArray[np.uint8]]:
    """As `read_frames`, one at a time, for indices that never fall."""
    info = probe(file)
    half_s = 0.5 / info.fps
    with _opened(file) as video:
        frames: Iterator[tuple[float, av.VideoFrame]] = iter(())
        shown: tuple[float, av.VideoFrame] | None = None
        ahead: tuple[float, av.VideoFrame] | None = None
        for index in rising:
            if not 0 <= index < info.frames:
                raise InputError(f"has {info.frames} frames", file, f"frame {index}")
            time_s = info.start_s + index / info.fps
            if shown is None or time_s - shown[0] > _SEEK_BEYOND_S:
                frames, shown, ahead = video.frames_from(time_s + half_s / 2, info.start_s), None, None
            while shown is None or shown[0] < time_s - half_s:
                ahead = ahead or next(frames, None)
                if ahead is None or (shown and ahead[0] > time_s + half_s):
                    break
                shown, ahead = ahead, None
            if shown is None or shown[1].is_corrupt:
                raise InputError("is damaged here", file, f"frame {index}")
            yield _pixels(shown[1], size)
