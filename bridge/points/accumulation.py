"""The points of several frames together."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from bridge.points.cloud import STATIC, Points
from bridge.points.recordings import Recording, open_recording
from bridge.points.splatting import Canvas, Plane, View, front_of
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Scene
from generator.errors import InputError

REACH_S, EVERY_S = 1.2, 0.4
_OTHER_FRAMES_WEIGHT = 0.03
"""Light, shadows and the boxes' errors change with time, so other frames only fill what the nearest leaves open."""
_SPARE_FRAMES = 3
_STRAY_M = 6.0
"""Cameras that are this much nearer to another part of the path than to that of their time have left the schedule."""


@dataclass(frozen=True, eq=False)
class Rgbd:
    """What a recorded world shows to one camera. Both pictures are meaningless where `support` is 0."""

    color: Plane
    """[H, W, 3]: RGB from 0 to 255."""
    closeness: Plane
    """[H, W]: one over the depth in metres; 0 for what is too far to measure."""
    support: Plane
    """[H, W]: 1 where a point lies in the pixel, less between points, and 0 where none is near."""


def accumulate(scene: Scene, frames: Iterable[int] | None = None, size: tuple[int, int] = DEFAULT_SIZE) -> Points:
    """The points of those frames, by default of one every 0.4 s, coloured from pictures of width and height `size`.

    Raises `NoPoints`, an `InputError`, for a source with no LiDAR or depth.
    """
    recording = open_recording(scene)
    time_s = recording.scene.time_s
    if frames is None:
        chosen = [frame for frame in _key_frames(recording) if time_s[frame] < scene.time_s[-1] + 0.5 / scene.fps]
    else:
        chosen = list(dict.fromkeys(_nearest(recording, scene.time_s[frame]) for frame in frames))
    if not chosen:
        raise InputError("there is no frame to take points from", place="frames")
    return Points.join([recording.measure(frame, size).points for frame in chosen])


class Accumulator:
    """Shows the points of the nearest frame, and of one every 0.4 s within `reach_s`. It holds no others."""

    def __init__(self, recording: Recording, size: tuple[int, int], reach_s: float = REACH_S) -> None:
        """`size` is that of the pictures which colour the points."""
        self.kind, self._recording, self._reach_s = recording.kind, recording, reach_s
        self._keys = _key_frames(recording)
        self._key_time_s = recording.scene.time_s[self._keys]
        self._measure = lru_cache(round(2 * reach_s / EVERY_S) + _SPARE_FRAMES)(partial(recording.measure, size=size))

    def show(self, time_s: float, views: Sequence[View]) -> list[Rgbd]:
        """To cameras anywhere. Far behind or ahead of the recorded ego, they get the frames taken where they are."""
        own, places = _nearest(self._recording, time_s), self._recording.scene.ego.position
        apart = np.linalg.norm(
            places[np.append(self._keys, own)] - np.mean([view.position for view in views], axis=0), axis=1
        )
        if apart[-1] - apart.min() < _STRAY_M:
            return self.show_frames(self.frames_at(time_s), views)
        # The frame of their time still has the road users that have come since.
        points = self._measure(own).points
        return self.show_frames(self.frames_at(self._key_time_s[apart.argmin()]), views, points[points.owner != STATIC])

    def gap_s(self, time_s: float) -> float:
        """How far from a time the nearest frame with points is."""
        return abs(float(self._recording.scene.time_s[_nearest(self._recording, time_s)]) - time_s)

    def frames_at(self, time_s: float) -> list[int]:
        """The recording's frames that serve a time, the nearest first."""
        start, stop = np.searchsorted(self._key_time_s, [time_s - self._reach_s, time_s + self._reach_s])
        return list(dict.fromkeys([_nearest(self._recording, time_s), *self._keys[start:stop].tolist()]))

    def show_frames(self, frames: Sequence[int], views: Sequence[View], *more: Points) -> list[Rgbd]:
        """The first of the frames counts most, and gives the backdrop."""
        first, *others = map(self._measure, frames)
        clouds, shown = [first.points, *(other.points for other in others), *more], []
        for view in views:
            layers = [view.project(points) for points in clouds]
            canvas = Canvas(front_of(layers, view.size))
            for rank, (dots, points) in enumerate(zip(layers, clouds, strict=True)):
                canvas.draw(dots, points.color, _OTHER_FRAMES_WEIGHT if rank else 1.0)
            canvas.draw(view.project(first.backdrop), first.backdrop.color, 1.0, has_depth=False)
            means = canvas.means()
            shown.append(Rgbd(means[..., :3], means[..., 3], 1 / np.maximum(canvas.gap + np.float32(0.5), 1)))
        return shown


def _key_frames(recording: Recording) -> NDArray[np.intp]:
    """The first that can be measured in each stretch of `EVERY_S`."""
    stretch = np.floor(recording.scene.time_s[recording.frames] / EVERY_S + 1e-6)
    return recording.frames[np.unique(stretch, return_index=True)[1]]


def _nearest(recording: Recording, time_s: float) -> int:
    times = recording.scene.time_s
    later = bisect(recording.frames, time_s, key=times.__getitem__)
    return int(min(recording.frames[max(later - 1, 0) : later + 1], key=lambda frame: abs(times[frame] - time_s)))
