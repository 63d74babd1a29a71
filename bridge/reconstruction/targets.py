"""A recording's pictures and points, as targets to fit."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from bridge.points import Points
from bridge.points.measuring import views_of
from bridge.points.recordings import Recording
from bridge.points.splatting import Dots, Plane, View, front_of
from bridge.reconstruction.choosing import Shot
from bridge.reconstruction.stage import Stage
from bridge.scene.views import Views
from generator.gaussians.target import SKY_M, Target

_REACH_S, _MOST_SWEEPS = 1.0, 5


class Targets:
    """A picture's depth is that of its own frame, with the sweeps of the nearest `fitted` frames if it is LiDAR."""

    def __init__(self, recording: Recording, stage: Stage, size: tuple[int, int], fitted: Collection[int]) -> None:
        """`fitted` are frames of the recording."""
        self._recording, self._stage, self._size, self._fitted = recording, stage, size, fitted
        self._seen, self._dense = Views(recording.scene), recording.kind != "lidar"
        self._points = lru_cache(1 if self._dense else 2 * _MOST_SWEEPS)(self._measure)

    def make(self, shot: Shot, picture: NDArray[np.uint8]) -> Target:
        """Quickest in order of time."""
        view = views_of(self._recording.scene, self._seen, shot.recorded, self._size)[shot.view]
        closeness = _closeness(view, [view.project(self._points(frame)) for frame in self._around(shot.recorded)])
        if self._dense:
            closeness = np.maximum(closeness, np.float32(1 / SKY_M))
        ground_z = float(self._recording.scene.ego.position[shot.recorded, 2] - self._stage.origin[2])
        tensors = torch.tensor(picture), torch.from_numpy(closeness), self._stage.poses(view.boxes)
        return Target(self._stage.pinhole(view), *tensors, ground_z)

    def _measure(self, frame: int) -> Points:
        return self._recording.measure(frame, self._size).points

    def _around(self, frame: int) -> list[int]:
        if self._dense or frame not in self._fitted:
            return [frame]
        apart_s = np.abs(self._recording.scene.time_s - self._recording.scene.time_s[frame])
        return sorted((f for f in self._fitted if apart_s[f] <= _REACH_S), key=apart_s.__getitem__)[:_MOST_SWEEPS]


def _closeness(view: View, layers: Sequence[Dots]) -> Plane:
    """[H, W]: the mean over the visible points in each pixel, and 0 without any."""
    (width, height), front = view.size, front_of(list(layers), view.size)
    column, row, closeness = np.concatenate([dots.table[dots.visible(front), :3] for dots in layers]).T
    pixel = row.astype(np.intp) * width + column.astype(np.intp)
    total, count = (np.bincount(pixel, weights, width * height) for weights in (closeness, None))
    return (total / np.maximum(count, 1)).astype(np.float32).reshape(height, width)
