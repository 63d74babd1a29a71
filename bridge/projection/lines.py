"""Wide lines drawn on a large canvas and shrunk with a bilinear filter, without ever filling that canvas.

The models were trained on hard-edged lines drawn at camera resolution and then resized. Here the canvas is one bit a
pixel, saying only what is covered. Lines are walked last to first, and each run of pixels that a line newly covers is
added straight to the small picture through the filter's running sums. The work follows the length of the lines, not
the area of the canvas.
"""

import math
import threading
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bridge.scene import Camera
from bridge.scene.poses import Floats

NEAR_M = 0.05

# One 64-bit sum holds three channels of 21 bits: 8 for the colour, 7 for the weight across and 6 for the weight down.
_CHANNEL_BITS, _ACROSS_BITS, _DOWN_BITS = 21, 7, 6
_WEIGHT_BITS = _ACROSS_BITS + _DOWN_BITS


class _Filter(NamedTuple):
    """The resize along one axis, from the canvas's pixels to the picture's."""

    first: NDArray[np.int32]
    """[canvas]: the first picture pixel that a canvas pixel reaches."""
    stop: NDArray[np.int32]
    """[canvas]: one past the last."""
    below: NDArray[np.uint8]
    """[canvas + 1, picture]: the summed weight of the canvas pixels before this one."""


@cache
def _bilinear(canvas: int, picture: int, bits: int) -> _Filter:
    scale = canvas / picture
    distance = np.abs((np.arange(canvas) + 0.5)[:, None] - (np.arange(picture) + 0.5) * scale)
    weight = np.maximum(0, 1 - distance / max(scale, 1))
    below = np.vstack([np.zeros(picture), np.cumsum(weight / weight.sum(axis=0), axis=0)])
    reached = weight > 0
    first, stop = reached.argmax(axis=1), picture - reached[:, ::-1].argmax(axis=1)
    return _Filter(first.astype(np.int32), stop.astype(np.int32), np.rint(below * (1 << bits)).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class Segments:
    """Straight pieces of line in the world, in drawing order."""

    ends: Floats
    """[N, 2, 3]."""
    colors: NDArray[np.uint8]
    """[N, 3]."""


class _Scratch(threading.local):
    """Zeros to draw on. All cameras of a thread use the same, which therefore stay in the processor's cache."""

    _words = np.zeros(0, np.uint64)

    def arrays(self, covered: tuple[int, int], sums: tuple[int, int]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        split, end = math.prod(covered), math.prod(covered) + math.prod(sums)
        if len(self._words) < end:
            self._words = np.zeros(end, np.uint64)
        return self._words[:split].reshape(covered), self._words[split:end].view(np.int64).reshape(sums)


_SCRATCH = _Scratch()


class LineCanvas:
    """Draws segments as one camera sees them."""

    def __init__(self, camera: Camera, size: tuple[int, int], canvas_px: int, pen_px: int) -> None:
        """`size` is the picture's width and height, and `canvas_px` the longer side of the canvas, up to 4096."""
        scale = canvas_px / max(camera.width, camera.height)
        width, height = round(camera.width * scale), round(camera.height * scale)
        self._intrinsics = camera.intrinsics_at(width, height)
        self._pen_px = pen_px
        self._across, self._down = _bilinear(width, size[0], _ACROSS_BITS), _bilinear(height, size[1], _DOWN_BITS)
        self._shapes = (height, -(-width // 64)), (size[1], size[0])

    def draw(self, segments: Segments, camera_from_world: Floats, far_m: float, out: NDArray[np.uint8]) -> None:
        """Draws on `out` [3, H, W], which must be black."""
        pixel_from_world = self._intrinsics @ camera_from_world[:3]
        arrays = self._across, self._down, *_SCRATCH.arrays(*self._shapes), out
        _draw(segments.ends, segments.colors, pixel_from_world, far_m, self._pen_px, *arrays)


@njit(cache=True, nogil=True, error_model="numpy")
def _draw(
    ends: Floats,
    colors: NDArray[np.uint8],
    pixel_from_world: Floats,
    far_m: float,
    pen_px: int,
    across: _Filter,
    down: _Filter,
    covered: NDArray[np.uint64],
    sums: NDArray[np.int64],
    out: NDArray[np.uint8],
) -> None:
    width, height = len(across.first), len(down.first)
    touched = np.zeros(height, np.uint64)
    for index in range(len(ends) - 1, -1, -1):
        u0, v0, z0 = _project(pixel_from_world, ends[index, 0, 0], ends[index, 0, 1], ends[index, 0, 2])
        u1, v1, z1 = _project(pixel_from_world, ends[index, 1, 0], ends[index, 1, 1], ends[index, 1, 2])
        if max(z0, z1) < NEAR_M or min(z0, z1) > far_m:
            continue
        x0, y0 = _pixel_within_range(u0, v0, z0, u1, v1, z1, far_m)
        x1, y1 = _pixel_within_range(u1, v1, z1, u0, v0, z0, far_m)
        if max(x0, x1) < -pen_px or min(x0, x1) > width + pen_px:
            continue
        color = 0
        for channel in range(3):
            color |= int(colors[index, channel]) << (channel * _CHANNEL_BITS)

        # The pen is a parallelogram with whole-pixel corners: from (x, y), `pen` across the line and `run` along it.
        run_x, run_y = x1 - x0, y1 - y0
        length = max(math.sqrt(run_x * run_x + run_y * run_y), 1.0)
        wide, narrow = (pen_px // 2) / length, ((pen_px - 1) // 2) / length
        back_x, back_y = _round_inward(narrow * run_y), _round_inward(wide * run_x)
        pen_x, pen_y = back_x + _round_inward(wide * run_y), -back_y - _round_inward(narrow * run_x)
        x, y = x0 - back_x, y0 + back_y
        top, bottom = y + min(run_y, 0.0) + min(pen_y, 0.0), y + max(run_y, 0.0) + max(pen_y, 0.0)
        leftmost, rightmost = x + min(run_x, 0.0) + min(pen_x, 0.0), x + max(run_x, 0.0) + max(pen_x, 0.0)
        leftmost, rightmost = max(leftmost, 0.0), min(rightmost, width - 1.0)
        run_slope, run_low, run_high = _band(run_x, run_y, pen_x, pen_y)
        pen_slope, pen_low, pen_high = _band(pen_x, pen_y, run_x, run_y)

        for row in range(int(max(top, 0.0)), int(min(bottom, height - 1.0)) + 1):
            along_run, along_pen = x + (row - y) * run_slope, x + (row - y) * pen_slope
            left = math.floor(max(along_run + run_low, along_pen + pen_low, leftmost) + 0.5)
            right = math.ceil(min(along_run + run_high, along_pen + pen_high, rightmost) - 0.5)
            if left > right:
                continue
            for word in range(left >> 6, (right >> 6) + 1):
                base = word << 6
                span = _bits_from(max(left - base, 0)) & (_ALL >> np.uint64(63 - min(right - base, 63)))
                fresh = span & ~covered[row, word]
                covered[row, word] |= span
                touched[row] |= _ONE << np.uint64(word)
                while fresh:
                    start = _lowest_bit(fresh)
                    beyond = ~fresh & _bits_from(start)
                    stop = _lowest_bit(beyond) if beyond else 64
                    fresh = fresh & _bits_from(stop) if beyond else beyond
                    _add_run(np.uint64(row), np.uint64(base + start), np.uint64(base + stop), color, across, down, sums)
    # In the same call, so that no interruption can leave marks on the scratch space.
    _collect(across, down, touched, covered, sums, out)


_ALL = np.uint64(0xFFFF_FFFF_FFFF_FFFF)
_ONE = np.uint64(1)


@njit(inline="always")
def _add_run(
    row: np.uint64,
    start: np.uint64,
    stop: np.uint64,
    color: int,
    across: _Filter,
    down: _Filter,
    sums: NDArray[np.int64],
) -> None:
    """Two rows of the picture at a time, which is all that a row of the canvas reaches when it is shrunk.

    The indices are unsigned, which spares each a test for counting from the end.
    """
    upper, last = np.uint64(down.first[row]), np.uint64(down.stop[row] - 1)
    while upper <= last:
        lower = min(upper + _ONE, last)
        above = color * (int(down.below[row + _ONE, upper]) - int(down.below[row, upper]))
        under = color * (int(down.below[row + _ONE, lower]) - int(down.below[row, lower])) * (lower != upper)
        column, end = np.uint64(across.first[start]), np.uint64(across.stop[stop - _ONE])
        while column < end:
            weight = int(across.below[stop, column]) - int(across.below[start, column])
            sums[upper, column] += above * weight
            sums[lower, column] += under * weight
            column += _ONE
        upper = lower + _ONE


@njit(inline="always")
def _bits_from(bit: int) -> np.uint64:
    return _ALL << np.uint64(bit)


@njit(inline="always")
def _lowest_bit(word: np.uint64) -> int:
    """Position of the lowest set bit, read from the exponent of that bit alone as a float."""
    return int(np.float64(word & (~word + np.uint64(1))).view(np.int64) >> 52) - 1023


@njit(inline="always")
def _project(matrix: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@njit(inline="always")
def _pixel_within_range(
    u: float, v: float, z: float, u1: float, v1: float, z1: float, far_m: float
) -> tuple[float, float]:
    """The pixel of one end of a segment, after moving that end towards the other until its depth is in range."""
    depth = min(max(z, NEAR_M), far_m)
    share = 0.0 if depth == z else (depth - z) / (z1 - z)
    return np.trunc((u + share * (u1 - u)) / depth), np.trunc((v + share * (v1 - v)) / depth)


@njit(inline="always")
def _round_inward(value: float) -> float:
    """To the nearest whole number, with halves towards zero."""
    return math.copysign(np.ceil(abs(value) - 0.5), value)


@njit(inline="always")
def _band(side_x: float, side_y: float, gap_x: float, gap_y: float) -> tuple[float, float, float]:
    """Two parallel sides, `gap` apart: their slope in x per row, and the x offsets between which a row is inside."""
    if side_y == 0:
        return 0.0, -np.inf, np.inf
    slope = side_x / side_y
    offset = gap_x - gap_y * slope
    return slope, min(offset, 0.0), max(offset, 0.0)


@njit
def _collect(
    across: _Filter,
    down: _Filter,
    touched: NDArray[np.uint64],
    covered: NDArray[np.uint64],
    sums: NDArray[np.int64],
    out: NDArray[np.uint8],
) -> None:
    """Moves the sums into the picture, and leaves them and the canvas at zero.

    Only what lies under a line is read: `touched` has a bit for each word in each row of `covered`.
    """
    half, mask = 1 << (_WEIGHT_BITS - 1), (1 << _CHANNEL_BITS) - 1
    reached = np.zeros(len(sums), np.uint64)
    for row in range(len(covered)):
        if touched[row]:
            covered[row].fill(0)
            for picture_row in range(down.first[row], down.stop[row]):
                reached[picture_row] |= touched[row]
    for row in range(len(sums)):
        words, done = reached[row], np.int32(0)
        while words:
            base = _lowest_bit(words) << 6
            words &= words - _ONE
            first = max(across.first[base], done)
            done = across.stop[min(base + 64, len(across.stop)) - 1]
            for column in range(np.uint64(first), np.uint64(done)):
                value, sums[row, column] = sums[row, column], 0
                for channel in range(3):
                    out[channel, row, column] = (((value >> (channel * _CHANNEL_BITS)) & mask) + half) >> _WEIGHT_BITS
