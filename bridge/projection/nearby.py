"""Finds the pieces of a large map that lie near a moving point, so that a frame's cost does not grow with the map."""

import numpy as np
import shapely
from numpy.typing import NDArray

from bridge.scene.poses import Floats

CELL_M = 24.0

Cell = tuple[int, int]


def cell_of(position: Floats) -> Cell:
    """The grid cell of a point. What is looked up for a cell can be kept while the ego stays in it."""
    return int(position[0] // CELL_M), int(position[1] // CELL_M)


class NearbyIndex:
    """A spatial index over N shapes of K corners each."""

    def __init__(self, corners: Floats) -> None:
        """`corners` is [N, K, 3]."""
        self._tree = shapely.STRtree(shapely.box(*corners[..., :2].min(axis=1).T, *corners[..., :2].max(axis=1).T))

    def around(self, cell: Cell, reach_m: float) -> NDArray[np.intp]:
        """In their own order, the shapes that may come within `reach_m` of the cell."""
        x, y = cell[0] * CELL_M, cell[1] * CELL_M
        return np.sort(
            self._tree.query(shapely.box(x - reach_m, y - reach_m, x + CELL_M + reach_m, y + CELL_M + reach_m))
        )
