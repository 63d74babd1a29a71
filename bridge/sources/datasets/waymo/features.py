"""Waymo's `MapFeature` messages as map elements."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bridge.scene import MapElement
from bridge.scene.poses import Floats

LANE_WIDTH_M, BIKE_LANE_WIDTH_M = 3.5, 1.5
_BIKE_LANE = 3
_PAINT = {
    1: "broken",
    2: "solid",
    3: "solid solid",
    4: "broken yellow",
    5: "broken broken yellow",
    6: "solid yellow",
    7: "solid solid yellow",
    8: "broken solid yellow",
}


def map_elements(features: Iterable[Any]) -> Iterator[MapElement]:
    """In the file's order. A line of one point has nothing to draw; stop signs, bumps and driveways have no kind."""
    for feature in features:
        if len(points := _points(feature.road_line)) > 1:
            yield MapElement("marking", _PAINT.get(feature.road_line.type, "solid"), points)
        elif len(points := _points(feature.road_edge)) > 1:
            yield MapElement("road_edge", "", points)
        elif len(points := _points(feature.crosswalk)) > 2:
            is_closed = (points[0] == points[-1]).all()
            yield MapElement("crosswalk", "", points if is_closed else np.concatenate([points, points[:1]]))
        elif len(points := _points(feature.lane)) > 1:
            yield _lane(feature.lane, points)


def _points(shape: Any) -> Floats:
    return np.array([(point.x, point.y, point.z) for point in shape.points])


def _lane(lane: Any, centre: Floats) -> MapElement:
    """The map has only a lane's centre line, and gives it no boundaries inside a junction."""
    is_bounded = lane.left_boundaries or lane.right_boundaries
    subtype = "biking" if lane.type == _BIKE_LANE else "driving" if is_bounded else "connector"
    left = np.cross([0, 0, 1], np.gradient(centre, axis=0))
    left /= np.maximum(np.linalg.norm(left, axis=1, keepdims=True), 1e-9)
    left *= (BIKE_LANE_WIDTH_M if subtype == "biking" else LANE_WIDTH_M) / 2
    outline = np.concatenate([centre + left, (centre - left)[::-1], centre[:1] + left[:1]])
    return MapElement("lane", subtype, outline, second_side=len(centre))
