"""Lanes and lane sections: a road's cross-section."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bridge.sources.opendrive.cubics import Cubics
from bridge.sources.xml import Node

MAX_LANES_PER_SIDE = 100


class Mark(NamedTuple):
    """The road mark on a lane's outer border, from `s` to the next mark."""

    s: float
    type: str
    color: str


class Height(NamedTuple):
    """How far a lane is raised above the road at its two borders, from `s` on."""

    s: float
    inner: float
    outer: float


@dataclass(frozen=True, eq=False)
class Lane:
    id: int
    type: str
    extent: Cubics
    """Over the road's s: the width or, if `by_border`, the t of the outer border."""
    by_border: bool
    level: bool
    """Kept horizontal on a banked road."""
    marks: tuple[Mark, ...]
    heights: tuple[Height, ...]
    predecessors: tuple[int, ...]
    successors: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class LaneSection:
    start: float
    end: float
    lanes: dict[int, Lane]
    """By id, from the rightmost to the leftmost, with the centre line as lane 0."""
    lane_offset: Cubics
    any_level: bool

    def borders(self, s: float) -> dict[int, float]:
        """The t of each lane's outer border, from right to left. Not to be modified."""
        return self._fixed_borders or self._borders_at(s)

    @cached_property
    def _fixed_borders(self) -> dict[int, float] | None:
        return self._borders_at(self.start) if len(self._fixed_sides) == len(self.lanes) else None

    @cached_property
    def _fixed_sides(self) -> dict[int, tuple[float, float]]:
        """Most lanes keep their place throughout a section, and a traveller asks for it several times a step."""
        if not self.lane_offset.is_constant_from(self.start):
            return {}
        fixed = [0]
        for side in (-1, 1):
            lane_id = side
            while (lane := self.lanes.get(lane_id)) and lane.extent.is_constant_from(self.start):
                fixed.append(lane_id)
                lane_id += side
        return {lane_id: self._sides_at(lane_id, self.start) for lane_id in fixed}

    def _sides_at(self, lane_id: int, s: float) -> tuple[float, float]:
        """The t of a lane's inner and outer border. The lanes further out are not worked out."""
        s, side = self._inside(s), 1 if lane_id > 0 else -1
        inner = outer = self.lane_offset(s)
        for key in range(side, lane_id + side, side):
            lane = self.lanes[key]
            inner, outer = outer, lane.extent(s) if lane.by_border else outer + side * lane.extent(s)
        return inner, outer

    def _inside(self, s: float) -> float:
        """At the very end, the lane offset is already that of the next section."""
        return s if self.start <= s <= self.end - 1e-6 else max(min(s, self.end - 1e-6), self.start)

    def _borders_at(self, s: float) -> dict[int, float]:
        s = self._inside(s)
        centre = self.lane_offset(s)
        borders = dict.fromkeys(self.lanes, centre)
        for side in (-1, 1):
            t, lane_id = centre, side
            while lane := self.lanes.get(lane_id):
                t = borders[lane_id] = lane.extent(s) if lane.by_border else t + side * lane.extent(s)
                lane_id += side
        return borders

    def centre(self, lane_id: int, s: float) -> float:
        """The t of the middle of a lane."""
        inner, outer = self._fixed_sides.get(lane_id) or self._sides_at(lane_id, s)
        return (outer + inner) / 2

    def width(self, lane_id: int, s: float) -> float:
        inner, outer = self._fixed_sides.get(lane_id) or self._sides_at(lane_id, s)
        return abs(outer - inner)

    def lane_at(self, s: float, t: float) -> tuple[int, float]:
        """The lane nearest to a point, and how far outside it the point is (0 or less inside)."""
        borders = self.borders(s)
        gaps = []
        for lane_id, outer in borders.items():
            inner = borders[inner_neighbour(lane_id)]
            if abs(outer - inner) > 1e-6:
                gaps.append((abs(t - (outer + inner) / 2) - abs(outer - inner) / 2, lane_id))
        gap, lane_id = min(gaps, default=(abs(t - borders[0]), 0))
        return lane_id, gap

    def height(self, s: float, t: float) -> float:
        """Of a raised lane, such as a pavement, above the road's surface."""
        lane_id, gap = self.lane_at(s, t)
        records = [record for record in self.lanes[lane_id].heights if record.s <= s]
        if not records or gap > 0 or not lane_id:
            return 0.0
        borders = self.borders(s)
        inner = borders[inner_neighbour(lane_id)]
        share = (t - inner) / (borders[lane_id] - inner)
        return records[-1].inner + share * (records[-1].outer - records[-1].inner)


def inner_neighbour(lane_id: int) -> int:
    """The lane whose outer border is this lane's inner border."""
    return lane_id - (lane_id > 0) + (lane_id < 0)


def read_sections(node: Node, road_length: float) -> tuple[LaneSection, ...]:
    """From a road's <lanes>."""
    lane_offset = Cubics.read(node.children("laneOffset"))
    nodes = sorted(node.children("laneSection"), key=lambda section: section.number("s"))
    if not nodes:
        raise node.error("<lanes> has no <laneSection>")
    starts = [min(section.number("s", least=-1e-3), road_length) for section in nodes]
    sections: list[LaneSection] = []
    for section, start, end in zip(nodes, starts, [*starts[1:], road_length], strict=True):
        centre = section.find("center/lane")
        lanes = {0: _read_lane(centre, start) if centre else Lane(0, "none", Cubics(), False, False, (), (), (), ())}
        for name, side in (("right", -1), ("left", 1)):
            found = _read_side(section, name, side, start)
            if not found and sections and section.flag("singleSide", False):
                found = {key: lane for key, lane in sections[-1].lanes.items() if key * side > 0}
            lanes |= found
        any_level = any(lane.level for lane in lanes.values())
        sections.append(LaneSection(start, end, dict(sorted(lanes.items())), lane_offset, any_level))
    return tuple(sections)


def _read_side(section: Node, name: str, side: int, start: float) -> dict[int, Lane]:
    lanes = [_read_lane(node, start) for node in section.children(f"{name}/lane")]
    if len(lanes) > MAX_LANES_PER_SIDE:
        raise section.error(f"{len(lanes)} lanes on the {name} are over the limit of {MAX_LANES_PER_SIDE}")
    if sorted(lane.id * side for lane in lanes) != list(range(1, len(lanes) + 1)):
        ids = ", ".join(str(lane.id) for lane in lanes)
        raise section.error(f"the lanes on the {name} must be numbered {side}, {2 * side}, ... but are {ids}")
    return {lane.id: lane for lane in lanes}


def _read_lane(node: Node, start: float) -> Lane:
    lane_id, widths = node.integer("id"), node.children("width")
    extent = widths or node.children("border")
    if lane_id and not extent:
        raise node.error(f"lane {lane_id} has neither <width> nor <border>")
    marks = [
        Mark(start + mark.number("sOffset"), mark.text("type", "none"), mark.text("color", "standard"))
        for mark in node.children("roadMark")
    ]
    heights = [
        Height(start + height.number("sOffset"), height.number("inner", 0.0), height.number("outer", 0.0))
        for height in node.children("height")
    ]
    return Lane(
        lane_id,
        node.text("type", "none"),
        Cubics.read(extent, "sOffset", start),
        by_border=not widths,
        level=node.flag("level", False),
        marks=tuple(sorted(marks, key=lambda mark: mark.s)),
        heights=tuple(sorted(heights)),
        predecessors=tuple(link.integer("id") for link in node.children("link/predecessor")),
        successors=tuple(link.integer("id") for link in node.children("link/successor")),
    )
