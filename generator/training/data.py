"""Training clips: what a data source hands over, and a repeatable stream of batches from it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from generator.conditions import Conditions

ItemT = TypeVar("ItemT")
Key = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Clip:
    conditions: Conditions
    images: NDArray[np.uint8]
    """[T, V, H, W, 3]."""


class ClipSource(Protocol):
    def clips(self, key: Key, frames: int, views: int) -> list[Clip]:
        """One or more clips of that shape, chosen by `key` alone."""
        ...


class BatchStream(Generic[ItemT]):
    """Batch n of an endless stream depends on n alone, so a run resumes exactly.

    Making a clip can cost as much as learning from it, so each pool of items is gone through several times.
    """

    def __init__(
        self, make: Callable[[Key], list[ItemT]], key: Key, batch: int, pool_batches: int, passes: int
    ) -> None:
        self._make, self._key, self._batch, self._pool_batches, self._passes = make, key, batch, pool_batches, passes
        self._pool_number = -1
        self._pool: list[ItemT] = []

    def __getitem__(self, number: int) -> list[ItemT]:
        sweep, place = divmod(number, self._pool_batches)
        if sweep // self._passes != self._pool_number:
            self._fill(sweep // self._passes)
        order = np.random.default_rng([*self._key, sweep]).permutation(len(self._pool))
        return [self._pool[row] for row in order[place * self._batch : (place + 1) * self._batch]]

    def _fill(self, pool_number: int) -> None:
        self._pool_number, self._pool = pool_number, []
        for draw in count():
            self._pool += self._make((*self._key, pool_number, draw))
            if len(self._pool) >= self._batch * self._pool_batches:
                return
