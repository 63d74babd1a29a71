"""The line that a trajectory takes: straight segments between knots, which for a curve lie close together."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from bridge.scene.poses import Floats
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.opendrive.polylines import share_along
from bridge.sources.openscenario.lane_travel import Spot
from bridge.sources.openscenario.places import Place, place_in_world

CORNER_M = 2.0
"""A body turns from one segment's heading to the next within this distance of their corner."""


class Knot(NamedTuple):
    x: float
    y: float
    ground_z: float
    lift: float = 0.0
    """With pitch and roll, what the knot adds to the ground's, so that the path follows the ground in between."""
    pitch: float = 0.0
    roll: float = 0.0
    heading: float | None = None
    """Of the body, if it is stated."""
    time_s: float = math.nan

    @classmethod
    def of(cls, place: Place, is_turned: bool, time_s: float) -> "Knot":
        return cls(
            place.x, place.y, place.z - place.extra[0], *place.extra, place.heading if is_turned else None, time_s
        )


def segment(marks: Sequence[float], value: float) -> tuple[int, float]:
    """The segment that holds a value, and the share of it that lies before the value."""
    index = bisect_right(marks, value, 1, len(marks) - 1) - 1
    size = marks[index + 1] - marks[index]
    return index, min(max((value - marks[index]) / size, 0.0), 1.0) if size else 1.0


def _turned(first: float, last: float, share: float) -> float:
    return first + share * math.remainder(last - first, math.tau)


class Path:
    def __init__(self, knots: list[Knot], tangents: list[float] | None = None, idle_heading: float = 0.0) -> None:
        """A curve gives its `tangents`. `idle_heading` serves a path that neither goes anywhere nor states one."""
        self.knots, self._is_curve = knots, tangents is not None
        self.lengths = [0.0, *accumulate(math.dist(a[:2], b[:2]) for a, b in pairwise(knots))]
        self.length_m = self.lengths[-1]
        self.courses = tangents or self._segment_courses(idle_heading)
        self.senses: list[int] = []
        """At each knot, -1 if the latest stated heading looked back along the path, 1 if on, 0 if there was none."""
        sense = 0
        for knot, course in zip(knots, self.courses, strict=True):
            if knot.heading is not None:
                sense = -1 if math.cos(knot.heading - course) < -1e-3 else 1
            self.senses.append(sense)

    def segment(self, run_m: float) -> tuple[int, float]:
        return segment(self.lengths, run_m)

    def run_m(self, index: int, share: float) -> float:
        return self.lengths[index] + share * (self.lengths[index + 1] - self.lengths[index])

    def place(
        self,
        network: RoadNetwork,
        index: int,
        share: float,
        was: Spot | None = None,
        *,
        backing: bool = False,
        gradual: bool = False,
        left_m: float = 0.0,
    ) -> Place:
        """`backing` holds until a heading is stated. If `gradual`, stated headings blend over the whole segment."""
        a, b = self.knots[index : index + 2]
        x, y, z, lift, pitch, roll = (p + share * (q - p) for p, q in zip(a[:6], b[:6], strict=True))
        heading = self._heading_between(index, share, backing, gradual)
        dx, dy = rotated(0.0, left_m, heading)
        place = place_in_world(network, x + dx, y + dy, z, heading, was)
        return place.raised(lift, pitch, roll)

    def locate(self, x: float, y: float) -> tuple[float, float]:
        """How far along the path its nearest point is, and how far to the left of it (x, y) lies."""
        starts, ends, point = self._plan[:-1], self._plan[1:], np.array([x, y])
        shares = share_along(np.broadcast_to(point, starts.shape), starts, ends)
        misses = point - starts - shares[:, None] * (ends - starts)
        index = int(np.argmin(np.hypot(*misses.T)))
        ahead, left = rotated(float(misses[index, 0]), float(misses[index, 1]), -self.courses[index])
        run_m = self.run_m(index, float(shares[index]))
        return run_m + ahead * (not 0 < run_m < self.length_m), left

    @cached_property
    def _plan(self) -> Floats:
        return np.array([knot[:2] for knot in self.knots])

    def _segment_courses(self, idle_heading: float) -> list[float]:
        """A segment of no length keeps the course of the one before it."""
        found = [
            math.atan2(b.y - a.y, b.x - a.x) if math.dist(a[:2], b[:2]) > 1e-6 else None
            for a, b in pairwise(self.knots)
        ]
        course, courses = next((course for course in found if course is not None), idle_heading), []
        for own in [*found, None]:
            course = course if own is None else own
            courses.append(course)
        return courses

    def _heading(self, index: int, backing: bool) -> float:
        stated, sense = self.knots[index].heading, self.senses[index]
        return stated if stated is not None else self.courses[index] + math.pi * (sense < 0 if sense else backing)

    def _heading_between(self, index: int, share: float, backing: bool, gradual: bool) -> float:
        here, after = self._heading(index, backing), self._heading(index + 1, backing)
        if self._blends(index, gradual):
            return _turned(here, after, share)
        size = self.lengths[index + 1] - self.lengths[index]
        corner = min(CORNER_M / size, 0.5)
        if share < corner and index and not self._blends(index - 1, gradual):
            return _turned(self._heading(index - 1, backing), here, 0.5 + share / corner / 2)
        # Half of a corner's turn falls to the next segment, if that one has corners too.
        part = 0.5 if index + 2 < len(self.knots) and not self._blends(index + 1, gradual) else 1.0
        return _turned(here, after, part * max(1 - (1 - share) / corner, 0.0))

    def _blends(self, index: int, gradual: bool) -> bool:
        is_stated = self.knots[index].heading is not None and self.knots[index + 1].heading is not None
        return self._is_curve or (gradual and is_stated) or self.lengths[index + 1] - self.lengths[index] < 1e-6
