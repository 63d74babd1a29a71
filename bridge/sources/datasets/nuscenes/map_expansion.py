"""The map expansion, `maps/expansion/<location>.json`. It has no heights: all lies at z = 0."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from bridge.scene import MapElement
from bridge.scene.folder import read_json
from bridge.scene.model import MAP_RANGE_M
from bridge.scene.poses import Floats
from bridge.scene.tables import MAX_COORDINATE_M
from bridge.scene.vector_map import MapKind
from generator.errors import InputError

MAX_MAP_BYTES = 256 << 20
_OUTLINES: dict[str, tuple[MapKind, str]] = {
    "lane": ("lane", "driving"),
    "lane_connector": ("lane", "connector"),
    "walkway": ("lane", "sidewalk"),
    "carpark_area": ("lane", "parking"),
    "ped_crossing": ("crosswalk", ""),
}


@dataclass(frozen=True, eq=False)
class CityMap:
    elements: tuple[MapElement, ...]
    shapes: shapely.STRtree
    empty_shapes: int
    """How many outlines and lines had too few points to be one."""

    def around(self, path: Floats) -> tuple[MapElement, ...]:
        """The elements that come near the positions [N, 3], whole and in the file's order."""
        low, high = path[:, :2].min(axis=0) - MAP_RANGE_M, path[:, :2].max(axis=0) + MAP_RANGE_M
        return tuple(self.elements[row] for row in np.sort(self.shapes.query(shapely.box(*low, *high))))


def find_map(root: Path, location: str) -> Path | None:
    """The archive unpacks to `expansion/`, which belongs in `maps/`."""
    places = (root / folder / f"{location}.json" for folder in ("maps/expansion", "maps", "expansion"))
    return next((place for place in places if place.is_file()), None)


def read_city(file: Path) -> CityMap:
    return _read_city(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read_city(file: Path, modified_ns: int) -> CityMap:
    try:
        found = list(_Layers(read_json(file, MAX_MAP_BYTES)).elements())
    except KeyError as error:
        raise InputError(f"is not a whole map expansion: the key or token {error} is missing", file) from error
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"is not laid out as a map expansion: {error}", file) from error
    elements = tuple(element for element in found if len(element.points) >= (4 if element.is_outline else 2))
    bounds = np.array([(*e.points[:, :2].min(axis=0), *e.points[:, :2].max(axis=0)) for e in elements]).reshape(-1, 4)
    return CityMap(elements, shapely.STRtree(shapely.box(*bounds.T)), len(found) - len(elements))


class _Layers:
    def __init__(self, layers: dict[str, Any]) -> None:
        self._layers = layers
        self._rows = {node["token"]: row for row, node in enumerate(layers["node"])}
        self._nodes = np.array([(node["x"], node["y"], 0) for node in layers["node"]], np.float64).reshape(-1, 3)
        if not (np.abs(self._nodes) < MAX_COORDINATE_M).all():
            raise ValueError("a node's x or y is not a finite number below 1e8")
        self._polygons, self._lines = ({r["token"]: r for r in layers[name]} for name in ("polygon", "line"))

    def elements(self) -> Iterator[MapElement]:
        for layer, (kind, subtype) in _OUTLINES.items():
            # Connectors came with version 1.2.
            for record in self._layers.get(layer, ()) if subtype == "connector" else self._layers[layer]:
                yield MapElement(kind, subtype, self._rings(record["polygon_token"])[0])
        for record in self._layers["drivable_area"]:
            for token in record["polygon_tokens"]:
                for number, ring in enumerate(self._rings(token)):
                    yield MapElement("drivable_area", "hole" if number else "", ring)
                    if len(ring) > 3:
                        yield MapElement("road_edge", "", ring)
        for record in (*self._layers["road_divider"], *self._layers["lane_divider"]):
            yield from self._markings(record)

    def _points(self, tokens: list[str]) -> Floats:
        return self._nodes[[self._rows[token] for token in tokens]]

    def _rings(self, token: str | None) -> list[Floats]:
        """The outer one, then the holes."""
        if not token:
            return [self._points([])]
        polygon = self._polygons[token]
        rings = [polygon["exterior_node_tokens"], *filter(None, (hole["node_tokens"] for hole in polygon["holes"]))]
        return [self._points(ring if ring[:1] == ring[-1:] else ring + ring[:1]) for ring in rings]

    def _markings(self, divider: dict[str, Any]) -> Iterator[MapElement]:
        """A type of paint holds from its node to the next that names another. Road dividers name none."""
        nodes = self._lines[divider["line_token"]]["node_tokens"]
        named = {part["node_token"]: part["segment_type"] for part in divider.get("lane_divider_segments", ())}
        changes = [(0, "SINGLE_SOLID_WHITE")]
        for position, node in enumerate(nodes[:-1]):
            if named.get(node, changes[-1][1]) != changes[-1][1]:
                changes = [*(changes if position else ()), (position, named[node])]
        for (start, paint), (stop, _) in pairwise([*changes, (len(nodes) - 1, "")]):
            yield MapElement("marking", _marking_type(paint), self._points(nodes[start : stop + 1]))


def _marking_type(paint: str) -> str:
    """DOUBLE_DASHED_WHITE is `broken broken`."""
    if paint == "NIL":
        return "none"
    lines = ["broken" if "DASHED" in paint else "solid"] * (2 if "DOUBLE" in paint else 1)
    return " ".join(lines + ["yellow"] * ("YELLOW" in paint))
