"""Distances between entities and positions, in each of the standard's coordinate systems."""

import heapq
import math
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import shapely

from bridge.sources.opendrive.links import Links, RoadEnd
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.opendrive.road import Road
from bridge.sources.openscenario.bodies import Body
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.lane_travel import Spot
from bridge.sources.openscenario.path import Path
from bridge.sources.openscenario.places import Place
from bridge.sources.openscenario.world import Entity

SYSTEMS = ("entity", "road", "lane", "trajectory", "world")
_TYPES = ("longitudinal", "lateral", "euclidianDistance", "cartesianDistance")
_TURN_STEP_M = 10.0

Interval = tuple[float, float]


class Target(NamedTuple):
    """A body at a place, or a bare position."""

    place: Place
    body: Body | None = None
    path: Path | None = None
    """The trajectory that it follows."""

    @classmethod
    def of(cls, entity: Entity) -> "Target":
        control = entity.on_path
        return cls(entity.state.place, entity.body, control.path if control else None)

    def footprint(self) -> list[tuple[float, float]]:
        """The box's corners in plan, or the one point."""
        place = self.place
        if self.body is None:
            return [(place.x, place.y)]
        (x, y, _), (length, width, _) = self.body.centre, self.body.size
        corners = ((1, 1), (-1, 1), (-1, -1), (1, -1))
        turned = (rotated(x + i * length / 2, y + j * width / 2, place.heading) for i, j in corners)
        return [(place.x + dx, place.y + dy) for dx, dy in turned]


class Extent(NamedTuple):
    """The room that a target takes up, seen from the one that measures."""

    ahead: Interval
    left: Interval


def gap(a: Interval, b: Interval) -> float:
    """Positive if `b` lies beyond `a`, negative if before it, and 0 if they overlap."""
    return max(b[0] - a[1], 0.0) + min(b[1] - a[0], 0.0)


def clearance(a: Target, b: Target) -> float:
    """The least distance in plan between two footprints."""
    first, second = (
        shapely.polygons(target.footprint()) if target.body else shapely.points(target.footprint()[0])
        for target in (a, b)
    )
    return float(shapely.distance(first, second))


@dataclass(frozen=True, eq=False)
class Measure:
    """One way of measuring from a first target to a second."""

    links: Links
    system: str
    type: str
    freespace: bool
    """Between the boxes, rather than the reference points."""
    _ways: dict[tuple[RoadEnd, Road], list[RoadEnd]] = field(default_factory=dict)

    @classmethod
    def read(cls, node: ScenarioNode, links: Links, default_type: str = "euclidianDistance") -> "Measure":
        system = "entity"
        if node.flag("alongRoute", False) and not node.has("coordinateSystem"):
            system, default_type = "road", "longitudinal"
        if node.has("routingAlgorithm"):
            node.choice("routingAlgorithm", ("shortest", "undefined"))
        system = node.choice("coordinateSystem", SYSTEMS, system)
        return cls(links, system, node.choice("relativeDistanceType", _TYPES, default_type), node.flag("freespace"))

    def distance(self, a: Target, b: Target) -> float | None:
        """Negative if `b` is behind `a`, or for a lateral distance to its right. None if no road joins them."""
        if self.type in ("longitudinal", "lateral"):
            extents = self.extents(a, b)
            if extents is None:
                return None
            own, other = extents
            return gap(own.ahead, other.ahead) if self.type == "longitudinal" else gap(own.left, other.left)
        ahead, _ = rotated(b.place.x - a.place.x, b.place.y - a.place.y, -a.place.heading)
        return math.copysign(clearance(a, b) if self.freespace else math.dist(a.place[:3], b.place[:3]), ahead)

    def extents(self, a: Target, b: Target) -> tuple[Extent, Extent] | None:
        if not self.freespace:
            a, b = Target(a.place, None, a.path), Target(b.place)
        here, there = a.place.spot, b.place.spot
        if self.system == "entity":
            x, y, _, heading = a.place[:4]
            own, other = ([rotated(px - x, py - y, -heading) for px, py in t.footprint()] for t in (a, b))
        elif self.system == "world":
            own, other = a.footprint(), b.footprint()
        elif self.system == "trajectory" and a.path is not None:
            own, other = ([a.path.locate(*corner) for corner in target.footprint()] for target in (a, b))
        elif here and there and (way := self._along_roads(here, there)):
            ahead, facing = way
            own, other = _in_road(a, here, 0.0, here.facing), _in_road(b, there, ahead, facing)
        else:
            return None
        return _extent(own), _extent(other)

    def facing_at(self, here: Spot, there: Spot) -> int:
        """1 if the way that `here` faces, carried along the roads, is the direction of s at `there`, else -1."""
        way = self._along_roads(here, there)
        return way[1] if way else 1

    def _along_roads(self, here: Spot, there: Spot) -> tuple[float, int] | None:
        """How far ahead `there` is by the shortest way, and which way along its road that "ahead" points."""
        options = [[(here.road, here.s, there.s, 1 if there.s >= here.s else -1)]] if here.road is there.road else []
        for direction in (1, -1):
            start = RoadEnd(here.road, direction > 0)
            if (start, there.road) not in self._ways:
                self._ways[start, there.road] = _shortest_way(self.links, start, there.road)
            if way := self._ways[start, there.road]:
                stops = [end.opposite.s for end in way[:-1]] + [there.s]
                legs = [(end.road, end.s, stop, -1 if end.at_end else 1) for end, stop in zip(way, stops, strict=True)]
                options.append([(here.road, here.s, start.s, direction), *legs])
        if not options:
            return None
        legs = min(options, key=lambda legs: sum(abs(stop - start) for _, start, stop, _ in legs))
        length, sign = sum(abs(stop - start) for _, start, stop, _ in legs), legs[0][3] * here.facing
        if self.system == "lane":
            left = (here.t - here.offset) * legs[0][3]
            length -= left * sum(_turn(road, start, stop) for road, start, stop, _ in legs)
        return sign * length, sign * legs[-1][3]


def _in_road(target: Target, spot: Spot, ahead: float, facing: int) -> list[tuple[float, float]]:
    corners = [spot.road.project(x, y, spot.s) for x, y in target.footprint()] if target.body else [(spot.s, spot.t)]
    return [(ahead + facing * (s - spot.s), facing * t) for s, t in corners]


def _extent(points: list[tuple[float, float]]) -> Extent:
    ahead, left = zip(*points, strict=True)
    return Extent((min(ahead), max(ahead)), (min(left), max(left)))


def _turn(road: Road, start: float, stop: float) -> float:
    """Radians to the left, whole turns included."""
    steps = math.ceil(abs(stop - start) / _TURN_STEP_M) or 1
    headings = [road.plan.at(start + (stop - start) * index / steps)[2] for index in range(steps + 1)]
    return sum(math.remainder(headings[index + 1] - headings[index], math.tau) for index in range(steps))


def _shortest_way(links: Links, start: RoadEnd, goal: Road) -> list[RoadEnd]:
    """The end by which each road is entered, from the one after `start` to `goal`. Empty if there is no way."""
    order = count()
    queue = [(0.0, next(order), [end]) for end in links.roads.get(start, ())]
    seen = set()
    while queue:
        length, _, way = heapq.heappop(queue)
        if way[-1].road is goal:
            return way
        if way[-1] not in seen:
            seen.add(way[-1])
            for end in links.roads.get(way[-1].opposite, ()):
                heapq.heappush(queue, (length + way[-1].road.length, next(order), [*way, end]))
    return []
