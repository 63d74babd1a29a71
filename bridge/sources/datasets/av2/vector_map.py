"""A log's `map/log_map_archive_*.json`, in the city's frame."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from bridge.scene import MapElement
from bridge.scene.folder import read_json
from bridge.scene.poses import Floats
from bridge.scene.tables import MAX_COORDINATE_M
from generator.errors import InputError

_LANE_TYPES = {"VEHICLE": "driving", "BUS": "bus", "BIKE": "biking"}
_SEAM_M = 0.05


def find_map(folder: Path) -> Path | None:
    found = sorted((folder / "map").glob("log_map_archive_*.json"))
    if len(found) > 1:
        raise InputError(f"holds {len(found)} files named log_map_archive_*.json, but a log has one", folder / "map")
    return found[0] if found else None


def read_map(file: Path) -> tuple[MapElement, ...]:
    layers = read_json(file)
    try:
        lanes = list(layers["lane_segments"].values())
        areas = [_closed(_points(area["area_boundary"], 3)) for area in layers["drivable_areas"].values()]
        crossings = layers.get("pedestrian_crossings", {}).values()
        return (
            *map(_lane, lanes),
            *(MapElement("drivable_area", "", ring) for ring in areas),
            *(MapElement("crosswalk", "", _strip(c["edge1"], c["edge2"])) for c in crossings),
            *_markings(lanes),
            *_road_edges(areas),
        )
    except KeyError as error:
        raise InputError(f"is not a whole Argoverse 2 map: the key {error} is missing", file) from error
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"is not laid out as an Argoverse 2 map: {error}", file) from error


def _points(listed: list[dict[str, float]], fewest: int = 2) -> Floats:
    points = np.array([(point["x"], point["y"], point["z"]) for point in listed], np.float64)
    if len(points) < fewest or not (np.abs(points) < MAX_COORDINATE_M).all():
        raise ValueError(f"a shape needs {fewest} or more points, each a finite number below 1e8: {listed[:2]}")
    return points


def _closed(points: Floats) -> Floats:
    return points if (points[0] == points[-1]).all() else np.concatenate([points, points[:1]])


def _strip(one_side: list[dict[str, float]], other_side: list[dict[str, float]]) -> Floats:
    """The outline between two lines that run the same way."""
    first = _points(one_side)
    return np.concatenate([first, _points(other_side)[::-1], first[:1]])


def _lane(lane: dict[str, Any]) -> MapElement:
    subtype = "connector" if lane["is_intersection"] else _LANE_TYPES.get(lane["lane_type"], "driving")
    left = lane["left_lane_boundary"]
    return MapElement("lane", subtype, _strip(left, lane["right_lane_boundary"]), second_side=len(left))


def _markings(lanes: list[dict[str, Any]]) -> Iterator[MapElement]:
    """A line that two lanes share is given once. DASH_SOLID_YELLOW is `broken solid yellow`."""
    seen = set()
    for lane in lanes:
        for side in ("left", "right"):
            words, points = lane[f"{side}_lane_mark_type"].lower().split("_"), _points(lane[f"{side}_lane_boundary"])
            lines = [word if word == "solid" else "broken" for word in words if word in ("solid", "dash", "dashed")]
            if lines and (key := min(points.tobytes(), points[::-1].tobytes())) not in seen:
                seen.add(key)
                colour = [word for word in words if word in ("yellow", "blue")]
                yield MapElement("marking", " ".join(lines * (1 + ("double" in words)) + colour), points)


def _road_edges(areas: list[Floats]) -> Iterator[MapElement]:
    """The areas' outlines, without the seams at which one meets another."""
    outlines = shapely.STRtree([shapely.LineString(ring) for ring in areas])
    for number, ring in enumerate(areas):
        edges, others = outlines.query(shapely.points((ring[:-1] + ring[1:]) / 2), "dwithin", _SEAM_M)
        pieces = np.split(ring, np.unique(edges[others != number]) + 1)
        yield from (MapElement("road_edge", "", piece) for piece in pieces if len(piece) > 1)
