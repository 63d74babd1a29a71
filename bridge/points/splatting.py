"""Points into pixels, with a depth test that works between sparse points.

A z-buffer would let far points show through the gaps of a near surface, and one of wide dots would make the road hide
itself. So a pixel's front is the nearest depth that points reach it with from all four sides: up-left, up-right,
down-left and down-right. On the road the nearer points are all below, so it stays whole.

Pixel (0, 0) covers 0 to 1 in both directions, and "closeness" is one over the depth along the optical axis.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bridge.points.cloud import Points
from bridge.scene import Boxes
from bridge.scene.poses import Floats

Plane = NDArray[np.float32]

_NEAR_M = 0.3
_SAME_SURFACE = 0.88
"""A point is hidden if its closeness is under this share of the front's."""
_REACH_SPACINGS, _LEAST_REACH_PX, _MOST_REACH_RAD = 1.15, 1.0, 0.05
_SHARPNESS_PX2 = 0.15


@dataclass(frozen=True, eq=False)
class View:
    """A camera at one instant."""

    camera_from_world: Floats
    """[4, 4]."""
    intrinsics: Floats
    """[3, 3], in pixels at `size`."""
    size: tuple[int, int]
    """Width and height."""
    boxes: Boxes
    """Where the objects are at that instant."""

    @property
    def position(self) -> Floats:
        """[3], in the world."""
        return -self.camera_from_world[:3, 3] @ self.camera_from_world[:3, :3]

    def project(self, points: Points) -> "Dots":
        """Those of the points that are in the picture, or reach into it."""
        pixel_from_owners = self.intrinsics @ (self.camera_from_world @ points.world_from_owners(self.boxes))[:, :3]
        lens = self.intrinsics[0, 0], self.intrinsics[1, 1]
        return Dots(*_project(points.position, points.spacing, points.owner, pixel_from_owners, *lens, *self.size))

    def lift(self, columns: NDArray[np.intp], rows: NDArray[np.intp], depth: NDArray[np.floating]) -> Floats:
        """[N, 3]: the places in the world that the centres of those pixels show at those depths."""
        world_from_camera = np.linalg.inv(self.camera_from_world)
        pixels = np.stack([(columns + 0.5) * depth, (rows + 0.5) * depth, depth], axis=1)
        return pixels @ (world_from_camera[:3, :3] @ np.linalg.inv(self.intrinsics)).T + world_from_camera[:3, 3]


@dataclass(frozen=True, eq=False)
class Dots:
    """N points in a picture."""

    index: NDArray[np.int32]
    """[N]: which of the points."""
    table: Plane
    """[N, 5]: column, row, closeness, and the pixels that it reaches across and down."""

    def visible(self, front: Plane) -> NDArray[np.bool_]:
        """[N]: inside the picture, and not behind `front`."""
        column, row = np.floor(self.table[:, :2]).astype(np.intp).T
        inside = (column >= 0) & (column < front.shape[1]) & (row >= 0) & (row < front.shape[0])
        return inside & (self.table[:, 2] >= _SAME_SURFACE * front[row * inside, column * inside])


def front_of(layers: list[Dots], size: tuple[int, int]) -> Plane:
    """[H, W]: the closeness of the nearest surface that the dots form, and 0 where they form none."""
    sides = np.zeros((4, size[1], size[0]), np.float32)
    for dots in layers:
        _reach(dots.table, sides)
    return sides.min(axis=0)


class Canvas:
    """Blends the dots that are not behind a front. In each pixel the nearest in the picture count by far the most."""

    def __init__(self, front: Plane) -> None:
        self._front, self._sums = front, np.zeros((*front.shape, 5), np.float32)
        self.gap = np.full(front.shape, np.inf, np.float32)
        """[H, W]: pixels to the nearest dot drawn, along the axis on which it is further. Up to 0.5, it is inside."""

    def draw(self, dots: Dots, color: NDArray[np.uint8], weight: float, has_depth: bool = True) -> None:
        """`color` is that of the points which the dots index. Without depth, they lie behind all else."""
        _blend(dots.table, dots.index, color, weight, float(has_depth), self._front, self._sums, self.gap)

    def means(self) -> Plane:
        """[H, W, 4]: red, green, blue and closeness; 0 where nothing reaches."""
        return np.divide(self._sums[..., :4], np.maximum(self._sums[..., 4:], 1e-30), dtype=np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def _project(
    position: Floats,
    spacing: Plane,
    owner: NDArray[np.int32],
    pixel_from_owners: Floats,
    fx: float,
    fy: float,
    width: int,
    height: int,
) -> tuple[NDArray[np.int32], Plane]:
    indices, table, count = np.empty(len(position), np.int32), np.empty((len(position), 5), np.float32), 0
    m = pixel_from_owners
    for index in range(len(position)):
        k, x, y, z = owner[index], position[index, 0], position[index, 1], position[index, 2]
        depth = m[k, 2, 0] * x + m[k, 2, 1] * y + m[k, 2, 2] * z + m[k, 2, 3]
        if not depth > _NEAR_M:
            continue
        closeness = 1 / depth
        column = (m[k, 0, 0] * x + m[k, 0, 1] * y + m[k, 0, 2] * z + m[k, 0, 3]) * closeness
        row = (m[k, 1, 0] * x + m[k, 1, 1] * y + m[k, 1, 2] * z + m[k, 1, 3]) * closeness
        angle = min(_REACH_SPACINGS * spacing[index] * closeness, _MOST_REACH_RAD)
        across, down = max(angle * fx, _LEAST_REACH_PX), max(angle * fy, _LEAST_REACH_PX)
        if -across < column < width + across and -down < row < height + down:
            indices[count] = index
            table[count, 0], table[count, 1], table[count, 2] = column, row, closeness
            table[count, 3], table[count, 4] = across, down
            count += 1
    return indices[:count].copy(), table[:count].copy()


@njit(inline="always")
def _within(center: float, reach: float, size: int) -> tuple[int, int]:
    """The start and stop of the pixels whose centres are that near."""
    return max(math.ceil(center - reach - 0.5), 0), min(math.floor(center + reach - 0.5) + 1, size)


@njit(cache=True, nogil=True, fastmath=True)
def _reach(table: Plane, sides: Plane) -> None:
    """A dot counts for every side of the pixels in its own row or column, so it alone is a front in its own pixel."""
    _, height, width = sides.shape
    for dot in range(len(table)):
        u, v, closeness = table[dot, 0], table[dot, 1], table[dot, 2]
        (left, right), (top, bottom) = _within(u, table[dot, 3], width), _within(v, table[dot, 4], height)
        column, row = math.floor(u), math.floor(v)
        for side in range(4):
            first, last = (max(column, 0), right) if side & 1 else (left, min(column + 1, width))
            upper, lower = (max(row, 0), bottom) if side & 2 else (top, min(row + 1, height))
            for y in range(upper, lower):
                for x in range(first, last):
                    sides[side, y, x] = max(sides[side, y, x], closeness)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _blend(
    table: Plane,
    indices: NDArray[np.int32],
    color: NDArray[np.uint8],
    weight: float,
    has_depth: float,
    front: Plane,
    sums: Plane,
    gap: Plane,
) -> None:
    height, width = front.shape
    for dot in range(len(table)):
        u, v, closeness, index = table[dot, 0], table[dot, 1], table[dot, 2] * has_depth, indices[dot]
        (left, right), (top, bottom) = _within(u, table[dot, 3], width), _within(v, table[dot, 4], height)
        for y in range(top, bottom):
            for x in range(left, right):
                if closeness < _SAME_SURFACE * front[y, x]:
                    continue
                across, down = abs(x + 0.5 - u), abs(y + 0.5 - v)
                share = weight / (across * across + down * down + _SHARPNESS_PX2) ** 2
                for channel in range(3):
                    sums[y, x, channel] += share * color[index, channel]
                sums[y, x, 3] += share * closeness
                sums[y, x, 4] += share
                gap[y, x] = min(gap[y, x], max(across, down))
