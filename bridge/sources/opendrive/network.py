"""A whole OpenDRIVE file, and the search for the roads at a place."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from bridge.scene.poses import Floats
from bridge.sources.opendrive.links import Links
from bridge.sources.opendrive.objects import Signal
from bridge.sources.opendrive.plan_view import Offset
from bridge.sources.opendrive.road import Road

_INDEX_STEP_M = 10.0


@dataclass(frozen=True, eq=False)
class RoadNetwork:
    """With no arguments, a world without roads."""

    file: Path | None = None
    roads: dict[str, Road] = field(default_factory=dict)
    links: Links = field(default_factory=Links)
    signals: tuple[Signal, ...] = ()
    crosswalks: tuple[Floats, ...] = ()
    """Closed outlines [N, 3]."""
    repairs: tuple[str, ...] = ()
    signal_groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The ids of each <controller>'s signals, by its id."""
    offset: Offset = field(default=Offset())
    """The header's, which has been applied to everything here."""

    def stretches_near(self, place: shapely.Geometry, range_m: float) -> list[tuple[Road, float, float]]:
        """Short stretches (road, first s, last s) that together hold all the road within `range_m` of `place`."""
        stretches, tree = self._index
        return [stretches[row] for row in sorted(tree.query(place, "dwithin", range_m))]

    def coordinates_near(self, x: float, y: float, range_m: float) -> list[tuple[Road, float, float]]:
        """The (road, s, t) of a point on each road that passes within about `range_m` of it."""
        found = {}
        for road, start, end in self.stretches_near(shapely.Point(x, y), range_m):
            s, t = road.project(x, y, (start + end) / 2)
            if -1e-3 <= s <= road.length + 1e-3:
                s = min(max(s, 0.0), road.length)
                if math.dist(road.point(s, t)[:2], (x, y)) < 0.01:
                    found[road, round(s, 2)] = (road, s, t)
        return list(found.values())

    @cached_property
    def _index(self) -> tuple[list[tuple[Road, float, float]], shapely.STRtree]:
        stretches, squares = [], []
        for road in self.roads.values():
            count = max(1, math.ceil(road.length / _INDEX_STEP_M))
            for index in range(count):
                start, end = road.length * index / count, road.length * (index + 1) / count
                s = (start + end) / 2
                x, y, _, _ = road.plan.at(s)
                reach = _INDEX_STEP_M + max(map(abs, road.section_at(s).borders(s).values()))
                stretches.append((road, start, end))
                squares.append((x - reach, y - reach, x + reach, y + reach))
        return stretches, shapely.STRtree(shapely.box(*np.array(squares).reshape(-1, 4).T))
