"""The line that a trajectory takes: straight segments between knots, which for a curve lie close together."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

import numpy as np

from bridge.scene.poses import Floats
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.opendrive.polylines import share_along
from bridge.sources.openscenario.lane_travel import Spot
from bridge.sources.openscenario.places import Place, place_in_world

CORNER_M = 2.0
"""A body turns from one segment's heading to the next within this distance of their corner."""

Turning = Literal["corner", "segment", "off"]
"""Where on a polyline a body turns: about each corner, over each segment once a heading is stated, or all at once."""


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
    is_aloft: bool = False
    """Its height is meant, so the path goes straight to it and from it, and does not follow the ground."""
    is_pitched: bool = False
    """Its pitch is stated."""

    @classmethod
    def of(cls, place: Place, is_turned: bool, is_pitched: bool, time_s: float) -> "Knot":
        lift, heading = place.extra[0], place.heading if is_turned else None
        is_aloft = lift > 0 or (place.spot is None and place.z != 0)
        return cls(place.x, place.y, place.z - lift, *place.extra, heading, time_s, is_aloft, is_pitched)


def segment(marks: Sequence[float], value: float) -> tuple[int, float]:
    """The segment that holds a value, and the share of it that lies before the value."""
    index = bisect_right(marks, value, 1, len(marks) - 1) - 1
    size = marks[index + 1] - marks[index]
    return index, min(max((value - marks[index]) / size, 0.0), 1.0) if size else 1.0


def _turned(first: float, last: float, share: float) -> float:
    return first + share * math.remainder(last - first, math.tau)


class Path:
    def __init__(
        self,
        knots: list[Knot],
        tangents: list[float] | None = None,
        idle_heading: float = 0.0,
        ignores_heading: bool = False,
    ) -> None:
        """A curve gives its `tangents`. `idle_heading` serves a path that neither goes anywhere nor states one."""
        self.knots, self._is_curve = knots, tangents is not None
        self.lengths = [0.0, *accumulate(math.dist(a[:2], b[:2]) for a, b in pairwise(knots))]
        self.length_m, self._flies = self.lengths[-1], any(knot.is_aloft for knot in knots)
        self.courses = tangents or self._segment_courses(idle_heading)
        self.senses: list[int] = []
        """At each knot, -1 if the latest stated heading looked back along the path, 1 if on, 0 if there was none."""
        sense = 0
        for knot, course in zip(knots, self.courses, strict=True):
            if knot.heading is not None:
                sense = -1 if math.cos(knot.heading - course) < -1e-3 and not ignores_heading else 1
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
        turning: Turning = "corner",
        left_m: float = 0.0,
    ) -> Place:
        """`backing` holds until a heading is stated."""
        a, b = self.knots[index : index + 2]
        x, y, z, lift, pitch, roll = (p + share * (q - p) for p, q in zip(a[:6], b[:6], strict=True))
        heading = self._heading_between(index, share, backing, turning)
        dx, dy = rotated(0.0, left_m, heading)
        place = place_in_world(network, x + dx, y + dy, z, heading, was)
        if a.is_aloft or b.is_aloft:
            lift = max(z + lift - place.z, 0.0)
        if self._flies and not (a.is_pitched or b.is_pitched) and (slope := self._slope(index, share)) is not None:
            place = place._replace(pitch=-math.atan(slope * math.cos(heading - self.courses[index])))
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

    def _slope(self, index: int, share: float) -> float | None:
        """Over a stretch, so that a body pitches about a corner as it turns about one. None if that is not aloft."""
        run_m = self.run_m(index, share)
        first_m, last_m = max(run_m - CORNER_M, 0.0), min(run_m + CORNER_M, self.length_m)
        first, last = self.segment(first_m), self.segment(last_m)
        if last_m - first_m < 1e-6 or not any(knot.is_aloft for knot in self.knots[first[0] : last[0] + 2]):
            return None
        return (self._height(*last) - self._height(*first)) / (last_m - first_m)

    def _height(self, index: int, share: float) -> float:
        first, last = (knot.ground_z + knot.lift for knot in self.knots[index : index + 2])
        return first + share * (last - first)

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

    def _heading_between(self, index: int, share: float, backing: bool, turning: Turning) -> float:
        here, after = self._heading(index, backing), self._heading(index + 1, backing)
        if self._blends(index, turning):
            return _turned(here, after, share)
        if turning == "off":
            return here
        size = self.lengths[index + 1] - self.lengths[index]
        corner = min(CORNER_M / size, 0.5)
        if share < corner and index and not self._blends(index - 1, turning):
            return _turned(self._heading(index - 1, backing), here, 0.5 + share / corner / 2)
        # Half of a corner's turn falls to the next segment, if that one has corners too.
        part = 0.5 if index + 2 < len(self.knots) and not self._blends(index + 1, turning) else 1.0
        return _turned(here, after, part * max(1 - (1 - share) / corner, 0.0))

    def _blends(self, index: int, turning: Turning) -> bool:
        is_gradual = turning == "segment" and self.senses[index] != 0
        return self._is_curve or is_gradual or self.lengths[index + 1] - self.lengths[index] < 1e-6
