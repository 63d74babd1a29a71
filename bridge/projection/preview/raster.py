"""The preview's two per-pixel passes: which triangle is nearest, and what colour that makes the pixel."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bridge.projection.preview.lighting import Atmosphere
from bridge.projection.preview.mesh import Surface
from bridge.scene.poses import Floats

_Point = tuple[float, float, float]
NEAR_M = 0.1
_PAVEMENT, _MARK, _LAMP = int(Surface.PAVEMENT), int(Surface.MARK), int(Surface.LAMP)
# Layers of the ground are triangulated apart and differ by centimetres in height, which at a grazing angle is a
# share of the depth. A later layer wins within this share, so that paint never flickers through the road.
_GROUND_TOLERANCE = 1.2


@njit(cache=True, nogil=True, error_model="numpy")
def rasterise(
    corners: Floats, pixel_from_world: Floats, surface: NDArray[np.uint8], width: int, height: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The nearest triangle (or -1) and its inverse depth (or 0) at each pixel's centre, both [H, W].

    `pixel_from_world` [3, 4] takes `corners` [N, 3, 3] to homogeneous pixels: column times depth, row times depth,
    depth.
    """
    nearest, closeness = np.full((height, width), -1, np.int32), np.zeros((height, width), np.float32)
    xs, ys = np.empty(4), np.empty(4)
    for index in range(len(corners)):
        a, b, c = (
            _homogeneous(pixel_from_world, corners, index, 0),
            _homogeneous(pixel_from_world, corners, index, 1),
            _homogeneous(pixel_from_world, corners, index, 2),
        )
        beyond_right = min(a[0] - width * a[2], b[0] - width * b[2], c[0] - width * c[2]) > 0
        if max(a[2], b[2], c[2]) < NEAR_M or max(a[0], b[0], c[0]) < 0 or beyond_right:
            continue
        # With n the triangle's normal in this space, 1 / depth = n . (column, row, 1) / n . a.
        across = (b[1] - a[1]) * (c[2] - a[2]) - (b[2] - a[2]) * (c[1] - a[1])
        down = (b[2] - a[2]) * (c[0] - a[0]) - (b[0] - a[0]) * (c[2] - a[2])
        constant = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        volume = across * a[0] + down * a[1] + constant * a[2]
        on_ground = surface[index] <= _MARK
        if volume == 0 or (volume > 0 and not on_ground):
            continue
        across, down, constant = across / volume, down / volume, constant / volume
        tolerance = _GROUND_TOLERANCE if on_ground else 1.0

        count = _clip_and_project((a, b, c), xs, ys)
        top, bottom = np.inf, -np.inf
        for corner in range(count):
            top, bottom = min(top, ys[corner]), max(bottom, ys[corner])
        for row in range(_first_center(top, height), _first_center(bottom, height)):
            y, left, right = row + 0.5, np.inf, -np.inf
            for corner in range(count):
                other = corner - 1 if corner else count - 1
                if (ys[corner] <= y) != (ys[other] <= y):
                    x = xs[corner] + (y - ys[corner]) * (xs[other] - xs[corner]) / (ys[other] - ys[corner])
                    left, right = min(left, x), max(right, x)
            start = down * y + constant + across / 2
            for column in range(np.uint32(_first_center(left, width)), np.uint32(_first_center(right, width))):
                value = start + across * column
                if value * tolerance > closeness[row, column]:
                    nearest[row, column], closeness[row, column] = index, value
    return nearest, closeness


@njit(inline="always")
def _homogeneous(m: Floats, corners: Floats, index: int, corner: int) -> _Point:
    x, y, z = corners[index, corner, 0], corners[index, corner, 1], corners[index, corner, 2]
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@njit(inline="always")
def _first_center(position: float, size: int) -> int:
    """The first pixel whose centre is not before `position`, from 0 to `size`."""
    return math.ceil(min(max(position - 0.5, 0.0), float(size)))


@njit(inline="always")
def _clip_and_project(triangle: tuple[_Point, _Point, _Point], xs: Floats, ys: Floats) -> int:
    """Fills in the pixels of the three or four corners of the part in front of the camera, and counts them."""
    count = 0
    for corner in range(3):
        here, there = triangle[corner], triangle[(corner + 1) % 3]
        if here[2] >= NEAR_M:
            xs[count], ys[count] = here[0] / here[2], here[1] / here[2]
            count += 1
        if (here[2] >= NEAR_M) != (there[2] >= NEAR_M):
            share = (NEAR_M - here[2]) / (there[2] - here[2])
            xs[count] = (here[0] + share * (there[0] - here[0])) / NEAR_M
            ys[count] = (here[1] + share * (there[1] - here[1])) / NEAR_M
            count += 1
    return count


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def shade(
    nearest: NDArray[np.int32],
    closeness: NDArray[np.float32],
    colors: Floats,
    surface: NDArray[np.uint8],
    ego_from_pixel: Floats,
    sky: Atmosphere,
) -> NDArray[np.uint8]:
    """The picture [H, W, 3]. Where no triangle is, it shows the sky or the plane on which the ego stands.

    `ego_from_pixel` [3, 4] takes homogeneous pixels to the ego frame.
    """
    picture = np.empty((*nearest.shape, 3), np.uint8)
    m, horizon, zenith, light, land = ego_from_pixel, sky.horizon, sky.zenith, sky.light, sky.land
    for row in range(nearest.shape[0]):
        for column in range(nearest.shape[1]):
            u, v, index = column + 0.5, row + 0.5, nearest[row, column]
            forward = m[0, 0] * u + m[0, 1] * v + m[0, 2]
            left = m[1, 0] * u + m[1, 1] * v + m[1, 2]
            up = m[2, 0] * u + m[2, 1] * v + m[2, 2]
            length = math.sqrt(forward * forward + left * left + up * up)
            if index < 0 and up > -1e-6:
                rise = 1.3 * max(up, 0.0) / (max(up, 0.0) + 0.3 * length)
                for channel in range(3):
                    value = horizon[channel] + rise * (zenith[channel] - horizon[channel])
                    picture[row, column, channel] = int(255 * value + 0.5)
                continue

            depth = max(m[2, 3], 0.0) / -up if index < 0 else 1.0 / max(closeness[row, column], 1e-6)
            kind = 0 if index < 0 else surface[index]
            haze = depth * length * sky.haze_per_m
            clear = 1 / (1 + haze * (1 + haze * (0.5 + haze / 6)))
            lamps, damp = 0.0, 1.0
            if sky.headlights > 0:
                x, y = m[0, 3] + depth * forward, m[1, 3] + depth * left
                ahead = max(x - 2, 0.0)
                beam = ahead * ahead / (ahead * ahead + 14 * y * y + 4) / (1 + ahead * ahead / 700)
                lamps = sky.headlights * (0.85 * beam + 0.25 / (1 + (x * x + y * y) / 120))
            if _PAVEMENT <= kind <= _MARK:
                # A wet road is darker from above, and mirrors the sky when seen at a grazing angle.
                grazing = 1 - abs(up) / length
                damp, clear = 1 - 0.45 * sky.wetness, clear * (1 - 0.5 * sky.wetness * grazing**8)
            for channel in range(3):
                color = land[channel] if index < 0 else colors[index, channel]
                lit = color if kind == _LAMP else color * damp * (light[channel] + lamps * (1 - 0.1 * channel))
                picture[row, column, channel] = int(255 * min(lit * clear + horizon[channel] * (1 - clear), 1.0) + 0.5)
    return picture
