"""Tells which actors are hidden under the ground, where scenario_runner keeps those that wait for their turn."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.scene.poses import Floats
from bridge.sources.opendrive import RoadNetwork

HIDDEN_DEPTH_M = 10.0
_CELL_M, _MOST_CELLS = 40.0, 1000
_DEPTH_WITHOUT_ROADS_M = 40.0


class Ground:
    """The height of the lowest road near each place, so that valleys and underpasses hide nothing."""

    def __init__(self, network: RoadNetwork) -> None:
        samples = [
            road.point(s, 0.0)
            for road in network.roads.values()
            for s in np.linspace(0, road.length, 2 + math.floor(2 * road.length / _CELL_M)).tolist()
        ]
        self._floor: Floats | None = None
        if samples:
            points = np.array(samples)
            self._cell_m = max(_CELL_M, np.ptp(points[:, :2], axis=0).max() / _MOST_CELLS)
            # Two cells of margin leave a rim with no road near, which serves for every place beyond it.
            self._corner = points[:, :2].min(axis=0) - 2.5 * self._cell_m
            cells = self._cells(points)
            lowest = np.full(cells.max(axis=0) + 3, 1e30)
            np.minimum.at(lowest, tuple(cells.T), points[:, 2])
            nearby = cv2.erode(lowest, np.ones((3, 3), np.uint8))
            self._floor = np.where(nearby < 1e30, nearby, points[:, 2].min()) - HIDDEN_DEPTH_M
            self._highest = self._floor.max()

    def hidden(self, positions: Floats, ego_z: float) -> list[int]:
        """Which rows of positions [N, 3] are."""
        if self._floor is None:
            return np.flatnonzero(positions[:, 2] < ego_z - _DEPTH_WITHOUT_ROADS_M).tolist()
        if positions[:, 2].min() >= self._highest:
            return []
        rows, columns = np.minimum(np.maximum(self._cells(positions), 0), np.subtract(self._floor.shape, 1)).T
        return np.flatnonzero(positions[:, 2] < self._floor[rows, columns]).tolist()

    def _cells(self, positions: Floats) -> NDArray[np.intp]:
        return ((positions[:, :2] - self._corner) / self._cell_m).astype(np.intp)
