"""Where traffic must stop for each light of a road network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bridge.scene.poses import Floats
from bridge.scene.vector_map import TRAFFIC_LANE_TYPES
from bridge.sources.opendrive import RoadNetwork
from bridge.sources.opendrive.lanes import inner_neighbour
from bridge.sources.opendrive.road import Road
from bridge.sources.xml import Node, read_xml

_WAYS = {"+": (1,), "-": (-1,)}
_PEDESTRIAN_LIGHTS = ("1000002", "1000007", "1000013")


@dataclass(frozen=True, eq=False)
class StopLine:
    """Across one lane."""

    signal: str
    """As in `Lights.signal`."""
    ends: Floats
    """[2, 3] in the world."""
    direction: Floats
    """[2]: the way that the lane's traffic runs."""


def stop_lines(network: RoadNetwork) -> tuple[StopLine, ...]:
    """One for each lane that a <signal> or a <signalReference> is valid for, at its s."""
    lights = {signal.id for signal in network.signals if signal.dynamic and signal.type not in _PEDESTRIAN_LIGHTS}
    if not lights or network.file is None:
        return ()
    return tuple(
        line
        for road in read_xml(network.file, "OpenDRIVE").children("road")
        for node in road.children("signals/signal") + road.children("signals/signalReference")
        if node.text("id", "") in lights
        for line in _lines(node, network.roads[road.text("id")])
    )


def _lines(node: Node, road: Road) -> Iterator[StopLine]:
    s = min(max(node.number("s"), 0.0), road.length)
    section, heading = road.section_at(s), road.plan.at(s)[2]
    ranges = [sorted((valid.integer("fromLane"), valid.integer("toLane"))) for valid in node.children("validity")]
    lanes = [lane.id for lane in section.lanes.values() if lane.id and lane.type in TRAFFIC_LANE_TYPES]
    lanes = [lane for lane in lanes if not ranges or any(low <= lane <= high for low, high in ranges)]
    # CARLA's towns name the right lanes but the opposite orientation, so that counts only where the lanes leave doubt.
    if not ranges or len({road.traffic_direction(lane) for lane in lanes}) > 1:
        ways = _WAYS.get(node.text("orientation", "none"), (1, -1))
        lanes = [lane for lane in lanes if road.traffic_direction(lane) in ways]
    borders = section.borders(s)
    for lane in lanes:
        ends = np.array([road.point(s, borders[side]) for side in (inner_neighbour(lane), lane)])
        direction = road.traffic_direction(lane) * np.array([math.cos(heading), math.sin(heading)])
        yield StopLine(node.text("id"), ends, direction)
