"""Piecewise cubic polynomials: how OpenDRIVE gives every quantity that varies along a road."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from bridge.sources.xml import Node


def index_at(starts: tuple[float, ...], s: float) -> int:
    """Which of the records that begin at `starts` holds at `s`. The first also holds before its start."""
    return bisect_right(starts, s, 1) - 1


@dataclass(frozen=True, slots=True)
class Cubics:
    """Each polynomial holds from its start to the next one's. Before the first, the value is 0."""

    starts: tuple[float, ...] = ()
    coefficients: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def read(cls, records: Iterable[Node], start: str = "s", origin: float = 0.0) -> "Cubics":
        rows = [(origin + node.number(start), tuple([node.number(name) for name in "abcd"])) for node in records]
        if not any(any(coefficients) for _, coefficients in rows):
            return cls()
        return cls(*zip(*sorted(rows, key=lambda row: row[0]), strict=True))

    def __call__(self, s: float) -> float:
        index = bisect_right(self.starts, s + _SAME_PLACE_M) - 1
        if index < 0:
            return 0.0
        a, b, c, d = self.coefficients[index]
        ds = s - self.starts[index]
        return a + ds * (b + ds * (c + ds * d))

    def is_constant_from(self, s: float) -> bool:
        return {(self(s), 0.0, 0.0, 0.0)} >= set(self.coefficients[max(bisect_right(self.starts, s) - 1, 0) :])

    def slope(self, s: float) -> float:
        index = bisect_right(self.starts, s + _SAME_PLACE_M) - 1
        if index < 0:
            return 0.0
        _, b, c, d = self.coefficients[index]
        ds = s - self.starts[index]
        return b + ds * (2 * c + ds * 3 * d)


# Exporters round, so a record that is meant to begin with its section may begin a hair after it.
_SAME_PLACE_M = 1e-7
