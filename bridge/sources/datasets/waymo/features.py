"""Waymo's `MapFeature` messages as map elements."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import shapely

from bridge.scene import MapElement
from bridge.scene.poses import Floats

LANE_WIDTH_M, BIKE_LANE_WIDTH_M = 3.5, 1.5
_BIKE_LANE = 3
_LEVEL_M = 2.0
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
    """Lines in the file's order, then the lanes. Single points, stop signs, bumps and driveways have no kind."""
    centres, types = [], []
    for feature in features:
        if len(points := _points(feature.road_line)) > 1:
            yield MapElement("marking", _PAINT.get(feature.road_line.type, "solid"), points)
        elif len(points := _points(feature.road_edge)) > 1:
            yield MapElement("road_edge", "", points)
        elif len(points := _points(feature.crosswalk)) > 2:
            is_closed = (points[0] == points[-1]).all()
            yield MapElement("crosswalk", "", points if is_closed else np.concatenate([points, points[:1]]))
        elif len(points := _points(feature.lane)) > 1:
            centres.append(points)
            types.append(feature.lane.type)
    crossing = _crossing(centres)
    for number, (centre, kind) in enumerate(zip(centres, types, strict=True)):
        yield _lane(centre, "biking" if kind == _BIKE_LANE else "connector" if number in crossing else "driving")


def _points(shape: Any) -> Floats:
    return np.array([(point.x, point.y, point.z) for point in shape.points])


def _crossing(centres: list[Floats]) -> set[int]:
    """The map marks no junctions. These lanes cross another on their level, rather than fork from it or join it."""
    inner = [shapely.LineString(centre[1:-1] if len(centre) > 3 else None) for centre in centres]
    pairs = shapely.STRtree(inner).query(np.array(inner, object), "crosses").T.tolist()
    heights = [(centre[:, 2].min(), centre[:, 2].max()) for centre in centres]
    return {a for a, b in pairs if max(heights[a][0] - heights[b][1], heights[b][0] - heights[a][1]) < _LEVEL_M}


def _lane(centre: Floats, subtype: str) -> MapElement:
    """The map has only a lane's centre line."""
    left = np.cross([0, 0, 1], np.gradient(centre, axis=0))
    left /= np.maximum(np.linalg.norm(left, axis=1, keepdims=True), 1e-9)
    left *= (BIKE_LANE_WIDTH_M if subtype == "biking" else LANE_WIDTH_M) / 2
    outline = np.concatenate([centre + left, (centre - left)[::-1], centre[:1] + left[:1]])
    return MapElement("lane", subtype, outline, second_side=len(centre))
