"""What kind of place a map shows, for the prompts and the preview's scenery."""

from collections.abc import Sequence

import numpy as np
import shapely

from bridge.scene import MapElement


def ground_shapes(elements: Sequence[MapElement]) -> shapely.STRtree:
    """An index over outlines as polygons, and over other lines as they are."""
    shapes = np.empty(len(elements), object)
    is_area = np.array([element.is_outline and len(element.points) > 3 for element in elements], bool)
    for kind, make in ((is_area, shapely.linearrings), (~is_area, shapely.linestrings)):
        if points := [elements[row].points for row in np.flatnonzero(kind).tolist()]:
            make(np.concatenate(points), indices=np.flatnonzero(kind).repeat(list(map(len, points))), out=shapes)
    shapes[is_area] = shapely.polygons(shapes[is_area]) if is_area.any() else ()
    return shapely.STRtree(shapes)


class Surroundings:
    """Names the place around a point from the lanes there."""

    def __init__(self, elements: Sequence[MapElement]) -> None:
        self._elements = [element for element in elements if element.kind in ("lane", "drivable_area")]
        self._shapes = ground_shapes(self._elements)

    def describe(self, position: np.ndarray) -> str:
        here = shapely.Point(position[:2])
        near = [self._elements[row] for row in self._shapes.query(here, "dwithin", 25.0)]
        if not near:
            return "open ground"
        subtypes = {element.subtype for element in near}
        junction = "connector" in subtypes
        if "sidewalk" in subtypes:
            return "urban intersection" if junction else "urban street scene"
        if junction:
            return "rural intersection"
        beside = [self._elements[row] for row in self._shapes.query(here, "dwithin", 12.0)]
        return "highway" if "stop" in subtypes or sum(e.is_traffic_lane for e in beside) > 4 else "country road"
