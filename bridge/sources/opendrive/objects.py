"""What stands on or beside a road: signals and crosswalks."""

import math
from dataclasses import dataclass

import numpy as np

from bridge.scene.poses import Floats
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.opendrive.road import Point, Road
from bridge.sources.xml import Node


@dataclass(frozen=True)
class Signal:
    """A sign or a traffic light."""

    id: str
    name: str
    road: str
    s: float
    t: float
    type: str
    subtype: str
    dynamic: bool
    orientation: str
    """`+` if it applies to traffic that runs with s, `-` if against, `none` if to both."""
    lanes: tuple[tuple[int, int], ...]
    """Ranges of the lane ids that it applies to; empty for all."""
    position: Point
    """Of its lower edge, in the world."""
    heading: float
    """The way its face looks, in the world: towards the traffic that it applies to."""
    pitch: float
    roll: float


def read_signal(node: Node, road: Road) -> Signal:
    s, t = node.number("s"), node.number("t")
    x, y, z = road.point(s, t)
    orientation = node.text("orientation", "none")
    heading = road.attitude(s)[0] + (0.0 if orientation == "-" else math.pi) + node.number("hOffset", 0.0)
    return Signal(
        id=node.text("id"),
        name=node.text("name", ""),
        road=road.id,
        s=s,
        t=t,
        type=node.text("type", ""),
        subtype=node.text("subtype", ""),
        dynamic=node.text("dynamic", "no") == "yes",
        orientation=orientation,
        lanes=tuple((valid.integer("fromLane"), valid.integer("toLane")) for valid in node.children("validity")),
        position=(x, y, z + node.number("zOffset", 0.0)),
        heading=math.remainder(heading, math.tau),
        pitch=node.number("pitch", 0.0),
        roll=node.number("roll", 0.0),
    )


def read_crosswalk(node: Node, road: Road) -> list[Floats]:
    """The closed outlines [N, 3] of a crosswalk object: those it lists, else its rectangle. Empty if it has neither."""
    s, t = node.number("s"), node.number("t")
    x, y, _ = road.point(s, t)
    heading = road.attitude(s)[0] + node.number("hdg", 0.0)

    def local(u: float, v: float) -> Point:
        # The outline is rigid in plan, and paint lies on the road, whatever height the file gives it.
        dx, dy = rotated(u, v, heading)
        corner_s, corner_t = road.project(x + dx, y + dy, s)
        return x + dx, y + dy, road.point(min(max(corner_s, 0.0), road.length), corner_t)[2]

    outlines = [
        [road.point(corner.number("s"), corner.number("t")) for corner in outline.children("cornerRoad")]
        + [local(corner.number("u"), corner.number("v")) for corner in outline.children("cornerLocal")]
        for outline in node.children("outline") + node.children("outlines/outline")
    ]
    u, v = node.number("length", 0.0) / 2, node.number("width", 0.0) / 2
    if not outlines and u > 0 and v > 0:
        outlines = [[local(u, v), local(-u, v), local(-u, -v), local(u, -v)]]
    corners = [points[:-1] if math.dist(points[0], points[-1]) < 1e-3 else points for points in outlines if points]
    return [np.array([*points, points[0]]) for points in corners if len(points) >= 3]
