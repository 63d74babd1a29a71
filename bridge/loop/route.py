"""The way that the ego is meant to go."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridge.scene.poses import Floats

Command = Literal["follow", "left", "right", "straight", "change_left", "change_right"]
"""`left`, `right` and `straight` hold inside junctions."""

_SEARCH_M = 25.0


@dataclass(frozen=True, eq=False)
class Route:
    """Two or more points, about a metre apart, from the ego's start. They go on along the lane past the goal."""

    points: Floats
    """[N, 3] in the world."""
    along_m: Floats
    """[N]: each point's distance from the start, in plan."""
    commands: NDArray[np.object_]
    """[N] of `Command`."""
    goal_m: float
    """How far the ego must get to have completed the route."""

    def at(self, along_m: ArrayLike) -> Floats:
        """[..., 3]; distances past an end give that end."""
        wanted = np.asarray(along_m, dtype=np.float64)
        near = self._near(wanted.min(), wanted.max())
        return np.stack([np.interp(wanted, self.along_m[near], axis) for axis in self.points[near].T], axis=-1)

    def command_at(self, along_m: float) -> Command:
        return self.commands[min(int(np.searchsorted(self.along_m, along_m)), len(self.along_m) - 1)]

    def locate(self, position: Floats, was_m: float, moved_m: float = 0.0) -> tuple[float, float]:
        """How far along it the nearest point lies, and how far away `position` is: negative on its right.

        Only the part around `was_m` is searched, since a route may cross or repeat itself.
        """
        near = self._near(was_m - _SEARCH_M - moved_m, was_m + _SEARCH_M + moved_m)
        points, along = self.points[near, :2], self.along_m[near]
        edges, lengths, offsets = np.diff(points, axis=0), np.diff(along), position[:2] - points[:-1]
        share = np.clip((offsets * edges).sum(axis=1) / np.maximum((edges**2).sum(axis=1), 1e-12), 0, 1)
        away = np.linalg.norm(offsets - share[:, None] * edges, axis=1)
        best = int(away.argmin())
        left = edges[best, 0] * offsets[best, 1] - edges[best, 1] * offsets[best, 0]
        return float(along[best] + share[best] * lengths[best]), math.copysign(away[best], left)

    def _near(self, low_m: float, high_m: float) -> slice:
        first, last = np.searchsorted(self.along_m, [low_m, high_m]).tolist()
        return slice(max(first - 2, 0), last + 2)


def distances_along(points: Floats) -> Floats:
    """[N] in plan, from 0."""
    return np.append(0, np.cumsum(np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1)))


def points_at(points: Floats, along: Floats, wanted: Floats) -> Floats:
    """Rows between those of `points`, which lie at the rising values `along`."""
    return np.column_stack([np.interp(wanted, along, axis) for axis in points.T])
