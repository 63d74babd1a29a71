"""Filters a partly shrunk picture down to its final size, as Pillow's bilinear filter would from the full size."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

_WEIGHT_BITS = 8
_TAPS_AT_ONCE = 4
_HALF = 1 << (_WEIGHT_BITS - 1)
_HALVES = np.uint64(_HALF * 0x0001_0001_0001_0001)


class _Taps(NamedTuple):
    """Along one axis: [groups, result pixels, 4]."""

    places: NDArray[np.uint32]
    weights: NDArray[np.uint16]
    """Those of a result pixel add up to 256."""


def shrink(decoded: NDArray[np.uint8], full_size: tuple[int, int], part: int, out: NDArray[np.uint8]) -> None:
    """`decoded` is RGBX [h, w, 4], at 1/`part` of the width and height `full_size`. `out` is contiguous RGB."""
    across = _taps(full_size[0] / part, decoded.shape[1], out.shape[1], part)
    down = _taps(full_size[1] / part, decoded.shape[0], out.shape[0], part)
    _filter(decoded.reshape(len(decoded), -1), across, down, out.reshape(len(out), -1))


@lru_cache(maxsize=32)
def _taps(extent: float, decoded: int, wanted: int, part: int) -> _Taps:
    """A blur, then linear interpolation. `extent` is less than `decoded` where a side is no multiple of `part`."""
    blur, centres = _blur(extent / wanted, part), (np.arange(wanted) + 0.5) * extent / wanted - 0.5
    share = (centres % 1)[:, None]
    weights = (1 - share) * np.append(blur, 0) + share * np.append(0, blur)
    weights = np.pad(weights, ((0, 0), (0, -weights.shape[1] % _TAPS_AT_ONCE)))
    whole = np.diff(np.rint(weights.cumsum(axis=1) * (1 << _WEIGHT_BITS)), prepend=0)
    places = np.clip(np.floor(centres)[:, None] + np.arange(weights.shape[1]) - len(blur) // 2, 0, decoded - 1)
    places, whole = (table.reshape(wanted, -1, _TAPS_AT_ONCE).swapaxes(0, 1) for table in (places, whole))
    return _Taps(places.astype(np.uint32, order="C"), whole.astype(np.uint16, order="C"))


def _blur(step: float, part: int) -> NDArray[np.float64]:
    """That of a triangle filter `step` pixels wide, less that of the decoder and of linear interpolation."""
    variance = max(0.0, (step**2 - 1) / 6 - (1 - part**-2) / 12)
    if variance <= 0.5:
        return np.array([variance / 2, 1 - variance, variance / 2])
    reach = math.ceil(2.5 * math.sqrt(variance))
    weights = np.exp(-(np.arange(-reach, reach + 1) ** 2) / (2 * variance))
    return weights / weights.sum()


@njit(cache=True, nogil=True)
def _filter(rows: NDArray[np.uint8], across: _Taps, down: _Taps, out: NDArray[np.uint8]) -> None:
    """Down first, a row at a time. Going across, a pixel's four 16-bit sums are one 64-bit number.

    The last group of taps is added as the result is written, since it is usually the only one.
    """
    line, line_sums = np.empty(rows.shape[1], np.uint16), np.full(rows.shape[1], _HALF, np.uint16)
    pixels, pixel_sums = line.view(np.uint64), np.full(across.places.shape[1], _HALVES)
    for y in range(len(out)):
        for group in range(len(down.places)):
            at, by = down.places[group, y], down.weights[group, y]
            a, b, c, d = rows[at[0]], rows[at[1]], rows[at[2]], rows[at[3]]
            wa, wb, wc, wd = by[0], by[1], by[2], by[3]
            is_last = group == len(down.places) - 1
            for i in range(len(line)):
                level = np.uint16(line_sums[i] + a[i] * wa + b[i] * wb + c[i] * wc + d[i] * wd)
                line[i], line_sums[i] = level >> _WEIGHT_BITS, np.uint16(_HALF) if is_last else level
        for group in range(len(across.places) - 1):
            at, by = across.places[group], across.weights[group]
            for x in range(len(pixel_sums)):
                pixel_sums[x] += _mixed(pixels, at, by, x)
        at, by, result = across.places[-1], across.weights[-1], out[y]
        for x in range(len(pixel_sums)):
            total, pixel_sums[x] = pixel_sums[x] + _mixed(pixels, at, by, x), _HALVES
            for channel in range(3):
                result[np.uint64(3 * x + channel)] = total >> np.uint64(16 * channel + _WEIGHT_BITS)


@njit(inline="always")
def _mixed(pixels: NDArray[np.uint64], at: NDArray[np.uint32], by: NDArray[np.uint16], x: int) -> np.uint64:
    total = np.uint64(0)
    for tap in range(_TAPS_AT_ONCE):
        total += pixels[at[x, tap]] * by[x, tap]
    return total
