"""The map as ClipGT's lanes, lane lines, road boundaries and crosswalks."""

from collections.abc import Sequence

import pyarrow as pa
import shapely

from bridge.exports.clipgt.tables import Fields, lines, texts
from bridge.scene import MapElement
from bridge.scene.poses import Floats

_STYLES = {
    "solid solid": "SOLID_GROUP",
    "solid broken": "SOLID_DASHED",
    "broken solid": "DASHED_SOLID",
    "broken broken": "LONG_DASHED_GROUP",
    "broken": "LONG_DASHED_SINGLE",
    "botts dots": "DOT_DASHED_SINGLE",
}


def is_lane(element: MapElement) -> bool:
    return element.is_traffic_lane or (element.kind, element.subtype) == ("lane", "connector")


def map_tables(elements: Sequence[MapElement]) -> dict[str, Fields]:
    """A lane whose outline does not say where its sides begin is left out."""
    rails = [_rails(lane.points, lane.second_side) for lane in elements if is_lane(lane) and lane.second_side]
    paint = [element for element in elements if element.is_paint]
    edges = [element.points for element in elements if element.kind == "road_edge"]
    crossings = [element.points[:-1] for element in elements if element.kind == "crosswalk"]
    words = pa.list_(pa.string())
    return {
        "lane": {"left_rail": lines([left for left, _ in rails]), "right_rail": lines([right for _, right in rails])},
        "lane_line": {
            "line_rail": lines([line.points for line in paint]),
            "styles": pa.array([[_style(line.subtype)] * len(line.points) for line in paint], words),
            "colors": pa.array([[_color(line.subtype)] * len(line.points) for line in paint], words),
        },
        "road_boundary": {"category": texts(["road_boundary"] * len(edges)), "location": lines(edges)},
        "crosswalk": {"category": texts(["PEDESTRIAN"] * len(crossings)), "location": lines(crossings)},
    }


def _rails(outline: Floats, second_side: int) -> tuple[Floats, Floats]:
    """Left and right, both in the direction of the outline's first side."""
    first, second = outline[:second_side], outline[second_side:-1][::-1]
    return (second, first) if shapely.is_ccw(shapely.LineString(outline)) else (first, second)


def _style(subtype: str) -> str:
    return next((style for start, style in _STYLES.items() if subtype.startswith(start)), "SOLID_SINGLE")


def _color(subtype: str) -> str:
    return next((color.upper() for color in ("yellow", "blue") if color in subtype), "WHITE")
