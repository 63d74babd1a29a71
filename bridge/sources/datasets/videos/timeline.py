"""Where each chunk of a drive lies in time."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bridge.sources.datasets.videos.decoding import CUT_FROM_S, VideoInfo, probe, read_frames
from bridge.sources.datasets.videos.drives import Chunk, Drive
from generator.errors import InputError

_THUMBNAIL = (64, 36)
_NOISE = 1.0
"""The mean difference, in grey levels, that compression alone makes between thumbnails of one frame."""
_CUT_FACTOR = 4.0
_GAP_S = 0.5


@dataclass(frozen=True)
class Timeline:
    fps: float
    starts: tuple[int, ...]
    """The drive's frame at which each chunk begins."""
    frames: int
    repairs: tuple[str, ...]

    @property
    def span_s(self) -> float:
        return (self.frames - 1) / self.fps


def timeline_of(drive: Drive) -> Timeline:
    """A chunk follows the one before it. It may repeat that one's last frame, or show another place after a gap."""
    fps = probe(next(iter(drive.chunks[0].values()))).fps
    starts, repairs, end, repeats = [], [], 0, 0
    for before, chunk in zip((None, *drive.chunks), drive.chunks, strict=False):
        infos = {file: probe(file) for file in chunk.values()}
        for file, info in infos.items():
            if abs(info.fps - fps) * info.frames > fps / 2:
                raise InputError(f"runs at {info.fps:g} frames a second, but the rest of its drive at {fps:g}", file)
            if info.stated_s and info.stated_s - info.frames / fps > CUT_FROM_S + 1 / fps:
                repairs.append(
                    f"{file.name} ends after {info.frames / fps:.1f} s of the {info.stated_s:.1f} s it states."
                )
        joint = _joint(before, chunk) if before else "follows"
        if joint == "cut":
            name = next(iter(infos)).name
            repairs.append(f"{name} does not continue the chunk before it, so {_GAP_S} s without pictures part them.")
        repeats += joint == "repeats"
        starts.append(end + {"follows": 0, "repeats": -1, "cut": round(_GAP_S * fps)}[joint])
        end = starts[-1] + max(info.frames for info in infos.values())
    if repeats:
        repairs.append(f"{repeats} chunks begin with the last frame of the one before, which is counted once.")
    return Timeline(fps, tuple(starts), end, tuple(repairs))


def _joint(before: Chunk, after: Chunk) -> str:
    """Compares the change across the joint with that between the frames next to it, in one camera."""
    shared = sorted(before.keys() & after.keys())
    if not shared:
        return "follows"
    first, second = before[shared[0]], after[shared[0]]
    return _compare(first, probe(first), second, probe(second))


@lru_cache(maxsize=4096)
def _compare(first: Path, first_info: VideoInfo, second: Path, second_info: VideoInfo) -> str:
    if min(first_info.frames, second_info.frames) < 2:
        return "follows"
    last = first_info.frames - 1
    pictures = read_frames(first, [last - 1, last], _THUMBNAIL) + read_frames(second, [0, 1], _THUMBNAIL)
    earlier, across, later = np.abs(np.diff(np.mean(pictures, axis=3), axis=0)).mean(axis=(1, 2))
    if across > _CUT_FACTOR * (max(earlier, later) + _NOISE):
        return "cut"
    return "repeats" if across <= max(_NOISE, min(earlier, later) / 2) else "follows"
