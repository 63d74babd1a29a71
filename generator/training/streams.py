"""Which clips each step gets. All follows from the seed and the step's number, so a run resumes exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from generator.errors import InputError
from generator.training.data import Clip, ClipSource, Key, UnreadablePicture

_MAX_ATTEMPTS = 100
_SHAPES, _SETS, _ORDER = range(3)


@dataclass(frozen=True, eq=False)
class Lot:
    """Items that are made together: a pool, or a single one."""

    items: list[Any]
    unreadable: list[UnreadablePicture]


@dataclass(frozen=True, eq=False)
class Stream:
    """An endless row of items from one data set in one shape.

    Making a clip can cost as much as learning from it, so a stream may go through each pool of items several times.
    """

    name: str
    source: ClipSource
    key: Key
    frames: int
    views: int | None
    pool: int
    """Items in a pool; 0 for no pools."""
    passes: int
    cut: Callable[[list[Clip], Key], list[Any]] | None = None
    """Makes the items of a draw's clips. Without it they are the clips themselves."""

    def lot_of(self, index: int) -> int:
        return index // (self.pool * self.passes) if self.pool else index

    def place_of(self, index: int, items: int) -> int:
        """Where item `index` of the stream is among the `items` of its lot."""
        sweep, place = divmod(index, self.pool or 1)
        return int(np.random.default_rng([*self.key, _ORDER, sweep]).permutation(items)[place])

    def make(self, number: int) -> Lot:
        lot, draws = Lot([], []), count()
        while len(lot.items) < max(self.pool, 1):
            self._draw(*((number, next(draws)) if self.pool else (0, number)), lot)
        return lot

    def _draw(self, pool: int, draw: int, lot: Lot) -> None:
        for attempt in range(_MAX_ATTEMPTS):
            key = (*self.key, pool, attempt, draw)
            try:
                clips = self.source.clips(key, self.frames, self.views)
            except UnreadablePicture as fault:
                lot.unreadable.append(fault)
            else:
                lot.items.extend(self.cut(clips, key) if self.cut else clips)
                return
        cause = f"{_MAX_ATTEMPTS} clips in a row had an unreadable picture, the last one {lot.unreadable[-1]}"
        raise InputError(cause, place=f"data.{self.name}")


class Plan:
    """Each step's batch shape, and each of its items' stream and index there. More steps leave the first the same."""

    def __init__(
        self, key: Key, steps: int, sizes: Sequence[int], shape_weights: Sequence[float], set_weights: Sequence[float]
    ) -> None:
        """`sizes` has the items in a batch of each shape. Streams are numbered by shape, then by data set."""
        self.shapes = _choices((*key, _SHAPES), shape_weights, steps)
        self._batch_numbers = _earlier_equals(self.shapes)
        self._requests = []
        for shape, size in enumerate(sizes):
            sets = _choices((*key, _SETS, shape), set_weights, size * int(np.count_nonzero(self.shapes == shape)))
            requests = np.column_stack([shape * len(set_weights) + sets, _earlier_equals(sets)])
            self._requests.append(requests.reshape(-1, size, 2))

    def requests(self, step: int) -> list[list[int]]:
        """A stream's number and an index for each item of the step."""
        return self._requests[self.shapes[step]][self._batch_numbers[step]].tolist()


def _choices(key: Key, weights: Sequence[float], number: int) -> NDArray[np.intp]:
    bounds = np.cumsum(weights)
    return np.searchsorted(bounds / bounds[-1], np.random.default_rng(key).random(number))


def _earlier_equals(values: NDArray[np.intp]) -> NDArray[np.intp]:
    counts = np.zeros_like(values)
    for value in np.unique(values):
        counts[values == value] = np.arange(np.count_nonzero(values == value))
    return counts
