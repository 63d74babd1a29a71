"""Which road ends and lane ends meet, from road links and junctions."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from bridge.sources.opendrive.lanes import LaneSection
from bridge.sources.opendrive.road import Road
from bridge.sources.xml import Node


class RoadEnd(NamedTuple):
    road: Road
    at_end: bool
    """False for the road's start."""

    @property
    def s(self) -> float:
        return self.road.length if self.at_end else 0.0

    @property
    def section(self) -> LaneSection:
        return self.road.sections[-1 if self.at_end else 0]

    @property
    def opposite(self) -> "RoadEnd":
        return RoadEnd(self.road, not self.at_end)

    def distance_to(self, other: "RoadEnd") -> float:
        return math.dist(self.road.point(self.s, 0.0), other.road.point(other.s, 0.0))


class LaneEnd(NamedTuple):
    end: RoadEnd
    lane: int


@dataclass(frozen=True, eq=False)
class Links:
    """Both ways round, whichever side of a joint the file states it on."""

    roads: dict[RoadEnd, list[RoadEnd]] = field(default_factory=lambda: defaultdict(list))
    lanes: dict[LaneEnd, list[LaneEnd]] = field(default_factory=lambda: defaultdict(list))

    def join(self, a: RoadEnd, b: RoadEnd, lane_pairs: list[tuple[int, int]]) -> None:
        for here, there, pairs in ((a, b, lane_pairs), (b, a, [(second, first) for first, second in lane_pairs])):
            if there not in self.roads[here]:
                self.roads[here].append(there)
            for lane, onward in pairs:
                known = self.lanes[LaneEnd(here, lane)]
                if onward and onward in there.section.lanes and LaneEnd(there, onward) not in known:
                    known.append(LaneEnd(there, onward))


def read_links(root: Node, roads: dict[str, Road], repairs: list[str]) -> Links:
    """A link to a road that is not in the file, as in a map cut from a larger one, is a dead end and a repair."""
    links = Links()

    def road_named(node: Node, attribute: str) -> Road | None:
        road = roads.get(name := node.text(attribute))
        if road is None:
            repairs.append(f"{node.file.name}, line {node.line}: there is no road {name!r}, so the link is a dead end.")
        return road

    junction_at: dict[RoadEnd, str] = {}
    for node in root.children("road"):
        for tag, at_end in (("predecessor", False), ("successor", True)):
            here = RoadEnd(roads[node.text("id")], at_end)
            for link in node.children(f"link/{tag}"):
                if link.choice("elementType", ("road", "junction"), "road") == "junction":
                    junction_at[here] = link.text("elementId")
                elif other := road_named(link, "elementId"):
                    pairs = [
                        (lane.id, onward)
                        for lane in here.section.lanes.values()
                        for onward in (lane.successors if at_end else lane.predecessors)
                    ]
                    links.join(here, _contact(link, other, [here]), pairs)

    for junction in root.children("junction"):
        for connection in junction.children("connection"):
            if "virtual" in (junction.text("type", ""), connection.text("type", "")):
                repairs.append(f"{root.file.name}, line {connection.line}: a virtual connection is not followed.")
                continue
            incoming = road_named(connection, "incomingRoad")
            other = road_named(connection, "linkedRoad" if connection.has("linkedRoad") else "connectingRoad")
            if incoming and other:
                ends = [RoadEnd(incoming, False), RoadEnd(incoming, True)]
                ends = [end for end in ends if junction_at.get(end) == junction.text("id")] or ends
                there = _contact(connection, other, ends)
                pairs = [(link.integer("from"), link.integer("to")) for link in connection.children("laneLink")]
                links.join(min(ends, key=there.distance_to), there, pairs)
    return Links(dict(links.roads), dict(links.lanes))


def _contact(link: Node, road: Road, near: list[RoadEnd]) -> RoadEnd:
    if link.has("contactPoint"):
        return RoadEnd(road, link.choice("contactPoint", ("start", "end")) == "end")
    return min(RoadEnd(road, False), RoadEnd(road, True), key=lambda end: min(map(end.distance_to, near)))
