"""Counts each object's pixels twice: drawn alone, and depth-tested against all else."""

import math
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bridge.projection.preview.mesh import Surface
from bridge.projection.preview.raster import rasterise
from bridge.projection.preview.road_users import unit_shape
from bridge.scene import CATEGORIES
from bridge.scene.poses import Floats

_SOLID = int(Surface.SOLID)


def count_pixels(
    pixel_from_unit: Floats, categories: NDArray[np.object_], bounds: Floats, closeness: NDArray[np.float32]
) -> NDArray[np.int32]:
    """[N, 6] for the objects of one picture: pixels alone, pixels visible, and the bounds of the latter.

    `pixel_from_unit` [N, 3, 4] takes the unit cube to each box in homogeneous pixels, which lies within `bounds`.
    `closeness` [H, W] is the inverse depth of what else is in view, and is overwritten.
    """
    triangles, starts = _shapes()
    kinds = np.array([CATEGORIES.index(category) for category in categories], np.int64)
    return _count(pixel_from_unit, triangles, starts[kinds], starts[kinds + 1], bounds, closeness)


@cache
def _shapes() -> tuple[Floats, NDArray[np.int64]]:
    """The triangles of all categories, and where those of each start."""
    shapes = [unit_shape(category).corners for category in CATEGORIES]
    return np.concatenate(shapes), np.cumsum([0, *map(len, shapes)])


@njit(cache=True, nogil=True)
def _count(
    pixel_from_unit: Floats,
    triangles: Floats,
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    bounds: Floats,
    closeness: NDArray[np.float32],
) -> NDArray[np.int32]:
    counts, owner = np.zeros((len(bounds), 6), np.int32), np.zeros(closeness.shape, np.int32)
    for index in range(len(bounds)):
        left, top = int(bounds[index, 0]), int(bounds[index, 1])
        width = min(math.ceil(bounds[index, 2]), closeness.shape[1]) - left
        height = min(math.ceil(bounds[index, 3]), closeness.shape[0]) - top
        corners, crop_from_unit = triangles[starts[index] : stops[index]], pixel_from_unit[index].copy()
        for column in range(4):
            crop_from_unit[0, column] -= left * crop_from_unit[2, column]
            crop_from_unit[1, column] -= top * crop_from_unit[2, column]
        _, alone = rasterise(corners, crop_from_unit, np.full(len(corners), _SOLID, np.uint8), width, height)
        for row in range(height):
            for column in range(width):
                counts[index, 0] += alone[row, column] > 0
                if alone[row, column] > closeness[top + row, left + column]:
                    closeness[top + row, left + column], owner[top + row, left + column] = alone[row, column], index + 1
    for index in range(len(bounds)):
        _measure(owner, index + 1, bounds[index], counts[index])
    return counts


@njit(inline="always")
def _measure(owner: NDArray[np.int32], number: int, bounds: Floats, counts: NDArray[np.int32]) -> None:
    visible, left, top, right, bottom = 0, owner.shape[1], owner.shape[0], 0, 0
    for row in range(int(bounds[1]), min(math.ceil(bounds[3]), owner.shape[0])):
        for column in range(int(bounds[0]), min(math.ceil(bounds[2]), owner.shape[1])):
            if owner[row, column] == number:
                visible += 1
                left, top, right, bottom = min(left, column), min(top, row), max(right, column + 1), row + 1
    counts[1], counts[2], counts[3], counts[4], counts[5] = visible, left, top, right, bottom
