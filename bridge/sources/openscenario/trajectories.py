"""Reads a <Trajectory> of any shape, and lays it out as a path."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bridge.sources.opendrive.plan_view import MAX_ROAD_LENGTH_M, rotated, spiral
from bridge.sources.openscenario import nurbs
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.orientation import states_angle
from bridge.sources.openscenario.path import Knot, Path
from bridge.sources.openscenario.places import Place, Position
from generator.errors import InputError

MAX_NURBS_ORDER = 20
MAX_CURVATURE = 1000.0
_STEP_M, _MOST_STEPS, _FEWEST_STEPS = 0.25, 40_000, 8


@dataclass(frozen=True)
class _Bend:
    """One clothoid."""

    has_position: bool
    first_curvature: float
    last_curvature: float
    length_m: float
    kink: float = 0.0


@dataclass(frozen=True, slots=True)
class _Point:
    """A position that the shape states."""

    position: Position
    is_turned: bool
    is_pitched: bool

    def knot(self, place: Place, time_s: float) -> Knot:
        return Knot.of(place, self.is_turned, self.is_pitched, time_s)


def _curvature(node: ScenarioNode, name: str, default: float | None = None) -> float:
    return node.number(name, default, least=-MAX_CURVATURE, most=MAX_CURVATURE)


def _length(node: ScenarioNode) -> float:
    return node.number("length", least=1e-6, most=MAX_ROAD_LENGTH_M)


def _steps(length_m: float, total_m: float) -> int:
    return max(math.ceil(length_m / max(_STEP_M, total_m / _MOST_STEPS)), _FEWEST_STEPS)


class Trajectory:
    def __init__(self, source: ScenarioNode, read_position: Callable[[ScenarioNode], Position]) -> None:
        """From a <Trajectory> or a reference to one."""
        node = source.resolved("Trajectory")
        self.closed = node.flag("closed", False)
        self._shape = shape = node.child("Shape/*").resolved("Polyline", "Clothoid", "ClothoidSpline", "Nurbs")
        self.is_polyline = shape.tag == "Polyline"
        self._bends: list[_Bend] = []
        self._times: list[float] = []
        self._bad_time: InputError | None = None
        """The first that is missing or runs backwards, which matters only if the times are used."""

        def read_point(holder: ScenarioNode) -> _Point:
            return _Point(read_position(holder), states_angle(holder, "h"), states_angle(holder, "p"))

        def read_timed_point(node: ScenarioNode) -> _Point:
            self._read_time(node, "time")
            return read_point(node.child("Position"))

        if shape.tag in ("Clothoid", "ClothoidSpline"):
            holders = self._read_clothoid() if shape.tag == "Clothoid" else self._read_spline()
            self._points = [read_point(holder) for holder in holders]
        elif self.is_polyline:
            self._points = shape.read_all(lambda vertex: read_timed_point(vertex.resolved("Vertex")))
        else:
            self._points = [read_timed_point(point) for point in shape.children("ControlPoint")]
        if not self._bends and len(self._points) < 2:
            raise shape.error(f"<{shape.tag}> needs at least two points")
        if shape.tag == "Nurbs":
            self._read_nurbs(shape.children("ControlPoint"))
        self._latest: tuple[object, Path] | None = None

    def has_times(self) -> bool:
        """Raises InputError if it has only some, or if they run backwards."""
        if all(map(math.isnan, self._times)):
            return False
        if self._bad_time:
            raise self._bad_time
        return True

    def path(self, start: Place | None = None, *, looped: bool = False, ignores_heading: bool = False) -> Path:
        """As its positions lie now. `start` is the place of the entity that is to follow it."""
        places = [point.position() for point in self._points]
        given = places, start, looped, ignores_heading
        if self._latest is None or self._latest[0] != given:
            self._latest = given, self._lay_out(*given)
        return self._latest[1]

    def _lay_out(self, places: list[Place], start: Place | None, looped: bool, ignores_heading: bool) -> Path:
        tangents: list[float] | None = None
        if self._bends:
            knots, tangents = self._clothoids(places, start)
        else:
            knots = [
                point.knot(place, time_s)
                for point, place, time_s in zip(self._points, places, self._times, strict=True)
            ]
            if not self.is_polyline:
                knots, tangents = self._nurbs(knots, [place.heading for place in places])
        if looped and math.dist(knots[0][:2], knots[-1][:2]) > 1e-6:
            knots, tangents = knots + knots[:1], tangents and tangents + tangents[:1]
        return Path(knots, tangents, start.heading if start else 0.0, ignores_heading)

    def _read_time(self, node: ScenarioNode, name: str) -> None:
        time_s = node.number(name, math.nan)
        if self._bad_time is None and math.isnan(time_s):
            self._bad_time = node.error(f"<{node.tag}> has no attribute {name!r}")
        elif self._bad_time is None and self._times and time_s < self._times[-1]:
            self._bad_time = node.error(f"this <{node.tag}> has an earlier time than the one before it")
        self._times.append(time_s)

    def _read_clothoid(self) -> list[ScenarioNode]:
        node = self._shape
        curvature, length_m = _curvature(node, "curvature"), _length(node)
        change = _curvature(node, "curvaturePrime", _curvature(node, "curvatureDot", 0.0))
        self._bends = [_Bend(True, curvature, curvature + change * length_m, length_m)]
        self._read_time(node, "startTime")
        self._read_time(node, "stopTime")
        return [node.child("Position")]

    def _read_spline(self) -> list[ScenarioNode]:
        nodes, holders, last = self._shape.children("ClothoidSplineSegment"), [], 0.0
        if not nodes:
            raise self._shape.error("<ClothoidSpline> has no <ClothoidSplineSegment>")
        for node in nodes:
            holder, first = node.find("PositionStart"), _curvature(node, "curvatureStart", last)
            last = _curvature(node, "curvatureEnd", first)
            self._bends.append(_Bend(holder is not None, first, last, _length(node), node.number("hOffset", 0.0)))
            holders += [holder] if holder else []
            if node is nodes[0] and not node.has("timeStart") and self._shape.has("timeEnd"):
                self._times.append(0.0)
            else:
                self._read_time(node, "timeStart")
        self._read_time(self._shape, "timeEnd")
        return holders

    def _clothoids(self, places: list[Place], start: Place | None) -> tuple[list[Knot], list[float]]:
        knots: list[Knot] = []
        tangents: list[float] = []
        given, total_m = iter(places), sum(bend.length_m for bend in self._bends)
        for bend, (first_s, last_s) in zip(self._bends, pairwise(self._times), strict=True):
            if bend.has_position or not knots:
                place = next(given) if bend.has_position else start
                if place is None:
                    raise self._shape.error("a position on this <ClothoidSpline> needs a first <PositionStart>")
                origin, heading = Knot.of(place, False, bool(place.extra[1]), first_s), place.heading + bend.kink
            else:
                origin, heading = knots.pop(), tangents.pop() + bend.kink
            run = np.linspace(0, bend.length_m, _steps(bend.length_m, total_m) + 1)
            points, turns = spiral(bend.first_curvature, bend.last_curvature, run)
            for (ahead, left), run_m in zip(points.tolist(), run.tolist(), strict=True):
                dx, dy = rotated(ahead, left, heading)
                time_s = first_s + (last_s - first_s) * run_m / bend.length_m
                knots.append(origin._replace(x=origin.x + dx, y=origin.y + dy, time_s=time_s))
            tangents += (heading + turns).tolist()
        return knots, tangents

    def _read_nurbs(self, points: list[ScenarioNode]) -> None:
        node = self._shape
        self._order = order = node.integer("order", least=2)
        self._weights = np.array([point.number("weight", 1.0, least=1e-9) for point in points])
        self._knots = knots = np.array([knot.number("value") for knot in node.children("Knot")])
        if order > min(MAX_NURBS_ORDER, len(points)):
            raise node.error(f"order={order} is over the number of control points, or the limit of {MAX_NURBS_ORDER}")
        if len(knots) != len(points) + order or (np.diff(knots) < 0).any() or knots[order - 1] == knots[len(points)]:
            raise node.error(f"<Nurbs> needs {len(points) + order} knots in rising order: control points plus order")

    def _nurbs(self, controls: list[Knot], headings: list[float]) -> tuple[list[Knot], list[float]]:
        table = np.column_stack([[knot[:6] for knot in controls], np.unwrap(headings)])
        length_m = float(np.hypot(*np.diff(table[:, :2], axis=0).T).sum())
        steps = max(_steps(length_m, length_m), _FEWEST_STEPS * len(controls))
        u = np.linspace(self._knots[self._order - 1], self._knots[len(controls)], steps + 1)
        points, shares = nurbs.basis(self._knots, self._weights, self._order, u)
        rows = np.einsum("uk,ukc->uc", shares, table[points])
        unweighted = nurbs.basis(self._knots, np.ones(len(controls)), self._order, u)
        # A control point's time is when the curve is drawn to it most.
        times = np.interp(u, nurbs.peaks(*unweighted, u, len(controls)), self._times).tolist()
        dx, dy = np.gradient(rows[:, :2], axis=0).T
        is_turned = all(point.is_turned for point in self._points)
        kind = any(knot.is_aloft for knot in controls), any(knot.is_pitched for knot in controls)
        knots = [
            Knot._make((*row[:6], row[6] if is_turned else None, t, *kind))
            for row, t in zip(rows.tolist(), times, strict=True)
        ]
        return knots, np.arctan2(dy, dx).tolist()
