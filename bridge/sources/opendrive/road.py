"""One road: from road coordinates (s along it, t to its left) to the world."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from bridge.sources.opendrive.cubics import Cubics, index_at
from bridge.sources.opendrive.lanes import LaneSection, inner_neighbour, read_sections
from bridge.sources.opendrive.plan_view import MAX_ROAD_LENGTH_M, Offset, PlanView, read_plan_view, rotated
from bridge.sources.xml import Node

Point = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Camber:
    """How the surface departs from a straight cross-section: <crossfall> and <shape>."""

    left_fall: Cubics
    right_fall: Cubics
    shape_starts: tuple[float, ...]
    shapes: tuple[Cubics, ...]
    """Each is the height over t at one s."""

    def height(self, s: float, t: float) -> float:
        height = -abs(t) * math.tan((self.left_fall if t > 0 else self.right_fall)(s))
        if not self.shapes:
            return height
        index = index_at(self.shape_starts, s)
        here = self.shapes[index](t)
        if index + 1 < len(self.shapes):
            start, end = self.shape_starts[index : index + 2]
            here += max(s - start, 0) / (end - start) * (self.shapes[index + 1](t) - here)
        return height + here


@dataclass(frozen=True, eq=False)
class Road:
    id: str
    length: float
    junction: str | None
    left_hand_traffic: bool
    plan: PlanView
    elevation: Cubics
    base_z: float
    superelevation: Cubics
    camber: Camber | None
    sections: tuple[LaneSection, ...]
    line: int
    """In the file."""

    @cached_property
    def _section_starts(self) -> tuple[float, ...]:
        return tuple(section.start for section in self.sections)

    @cached_property
    def has_raised_lanes(self) -> bool:
        return any(lane.heights for section in self.sections for lane in section.lanes.values())

    def section_index(self, s: float) -> int:
        return index_at(self._section_starts, s)

    def section_at(self, s: float) -> LaneSection:
        return self.sections[self.section_index(s)]

    def traffic_direction(self, lane_id: int) -> int:
        """1 if the lane's traffic runs with s, else -1."""
        return -1 if lane_id and (lane_id > 0) != self.left_hand_traffic else 1

    def attitude(self, s: float) -> tuple[float, float, float]:
        """Heading, pitch (positive nose down) and roll of the surface, facing along s."""
        return self.plan.bearing(s)[0], -math.atan(self.elevation.slope(s)), self.superelevation(s)

    def normal(self, s: float, t: float) -> Point:
        """Of the surface, as a unit vector: ahead along s, to the left, and up."""
        pitch = -math.atan(self.elevation.slope(s))
        if not self.superelevation.starts:
            return math.sin(pitch), -0.0, math.cos(pitch)
        roll = self.superelevation(s)
        # Where the bank changes, the surface climbs on one side of the reference line and falls on the other.
        twist = math.atan(t * self.superelevation.slope(s))
        up, ahead = rotated(math.cos(twist) * math.cos(roll), -math.sin(twist), pitch)
        return ahead, -math.cos(twist) * math.sin(roll), up

    def point(self, s: float, t: float) -> Point:
        return self.cross_section(s, (t,), self.section_at(s))[0]

    def cross_section(self, s: float, ts: Iterable[float], section: LaneSection) -> list[Point]:
        """World points on the surface, without lane heights. t is measured along the banked surface."""
        x, y, heading, _ = self.plan.at(s)
        z, roll = self.base_z + self.elevation(max(s, 0.0)), self.superelevation(s)
        cos, sin = math.cos(heading), math.sin(heading)
        if not roll and self.camber is None:
            return [(x - t * sin, y + t * cos, z) for t in ts]
        climb = math.atan(self.elevation.slope(s))
        least, most = _banked_range(section, s)
        points = []
        for t in ts:
            banked = min(max(t, least), most)
            left, up = banked * math.cos(roll) + t - banked, banked * math.sin(roll)
            back = up * math.sin(climb)
            up = up * math.cos(climb) + (self.camber.height(s, banked) if self.camber else 0.0)
            points.append((x - left * sin - back * cos, y + left * cos - back * sin, z + up))
        return points

    def project(self, x: float, y: float, s: float) -> tuple[float, float]:
        """The s and t of the surface point above or below (x, y), searched from `s`."""
        s, t = self.plan.project(x, y, s)
        if self.superelevation.starts:
            wanted_s, wanted_left = s, t
            for _ in range(4):
                # On a slope a banked cross-section leans over the road's end, so the foot may lie beyond it.
                s = min(max(s, 0.0), self.length)
                found_s, found_left = self.plan.project(*self.point(s, t)[:2], s)
                t += (wanted_left - found_left) / max(math.cos(self.superelevation(s)), 0.1)
                s += wanted_s - found_s
        return s, t


def _banked_range(section: LaneSection, s: float) -> tuple[float, float]:
    """The t between the innermost level lanes."""
    if not section.any_level:
        return -math.inf, math.inf
    borders = section.borders(s)
    level = [(lane.id, borders[inner_neighbour(lane.id)]) for lane in section.lanes.values() if lane.level]
    return (
        max((t for lane_id, t in level if lane_id < 0), default=-math.inf),
        min((t for lane_id, t in level if lane_id > 0), default=math.inf),
    )


def read_road(node: Node, offset: Offset) -> Road:
    length = node.number("length", least=0, most=MAX_ROAD_LENGTH_M)
    junction = node.text("junction", "-1")
    if surface := node.find("lateralProfile/crossSectionSurface"):
        raise surface.error("<crossSectionSurface> is not supported")
    return Road(
        id=node.text("id"),
        length=length,
        junction=None if junction in ("-1", "") else junction,
        left_hand_traffic=node.choice("rule", ("RHT", "LHT"), "RHT") == "LHT",
        plan=read_plan_view(node.child("planView"), offset),
        elevation=Cubics.read(_within(node.children("elevationProfile/elevation"), length)),
        base_z=offset.z,
        superelevation=Cubics.read(node.children("lateralProfile/superelevation")),
        camber=_read_camber(node),
        sections=read_sections(node.child("lanes"), length),
        line=node.line,
    )


def _within(records: list[Node], length: float) -> list[Node]:
    """A last record that begins at the road's end holds nowhere, but its slope would tilt a banked road's end."""
    return [record for record in records if record.number("s") < length] or records


def _read_camber(road: Node) -> Camber | None:
    falls = road.children("lateralProfile/crossfall")
    shapes: dict[float, list[Node]] = {}
    for shape in road.children("lateralProfile/shape"):
        shapes.setdefault(shape.number("s"), []).append(shape)
    if not falls and not shapes:
        return None
    left, right = (
        Cubics.read(fall for fall in falls if fall.choice("side", ("left", "right", "both")) in (side, "both"))
        for side in ("left", "right")
    )
    starts = tuple(sorted(shapes))
    return Camber(left, right, starts, tuple(Cubics.read(shapes[s], "t") for s in starts))
