"""From a road network to the scene's vector map."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import shapely

from bridge.scene.model import MAP_RANGE_M
from bridge.scene.poses import Floats
from bridge.scene.vector_map import TRAFFIC_LANE_TYPES, UNPAINTED_MARKS, MapElement
from bridge.sources.opendrive.drivable import drivable_elements
from bridge.sources.opendrive.lanes import inner_neighbour
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.opendrive.outlines import lane_outlines
from bridge.sources.opendrive.polylines import TOLERANCE_M, join, simplify
from bridge.sources.opendrive.road import Road
from bridge.sources.opendrive.strips import Strip, sample_strip
from generator.errors import InputError

# Keeps the cuts, and junctions that are only partly built, well out of range.
_CROP_MARGIN_M = 30.0
_SHORTEST_M = 1e-3
_CACHED_MAPS = 4


def vector_map(network: RoadNetwork, near: Floats | None = None) -> tuple[MapElement, ...]:
    """Lanes, the drivable area, road edges, markings and crosswalks.

    With `near`, a path [N, 3], roads are cut off somewhere beyond `MAP_RANGE_M` of it.
    """
    crosswalks = network.crosswalks
    spans = {road: (0.0, road.length) for road in network.roads.values()}
    if near is not None:
        path = shapely.LineString(np.vstack([near, near[-1] + 1e-3])[:, :2])
        path = shapely.simplify(path, tolerance=1.0, preserve_topology=False)
        spans = {}
        for road, start, end in network.stretches_near(path, MAP_RANGE_M + _CROP_MARGIN_M):
            spans[road] = (spans.get(road, (start, end))[0], end)
        crosswalks = tuple(ring for ring in crosswalks if path.distance(shapely.LineString(ring)) <= MAP_RANGE_M + 1)
    try:
        roads = _road_elements(tuple(spans.items()))
    except InputError as error:
        raise InputError(error.cause, network.file, error.place) from None
    # Copies, so that no scene can change another's map through the cache.
    return (
        *(replace(element, points=element.points.copy()) for element in roads),
        *(MapElement("crosswalk", "", ring.copy()) for ring in crosswalks),
    )


@lru_cache(_CACHED_MAPS)
def _road_elements(spans: tuple[tuple[Road, tuple[float, float]], ...]) -> tuple[MapElement, ...]:
    strips = [strip for road, span in spans for strip in _strips(road, *span)]
    return (*_lanes(strips), *drivable_elements(strips), *_markings(strips))


def _strips(road: Road, start: float, end: float) -> Iterator[Strip]:
    for section in road.sections:
        low, high = max(start, section.start), min(end, section.end)
        if high - low > _SHORTEST_M:
            yield sample_strip(road, section, low, high)


def _lanes(strips: Sequence[Strip]) -> Iterator[MapElement]:
    # Borders are simplified rather than outlines, so that neighbours share their points exactly.
    simplified = iter(simplify([border for strip in strips for border in strip.borders.values()]))
    for strip in strips:
        borders = {lane_id: next(simplified) for lane_id in strip.borders}
        for lane in strip.section.lanes.values():
            right, left = sorted((lane.id, inner_neighbour(lane.id)))
            if np.abs(strip.borders[left] - strip.borders[right]).max() > _SHORTEST_M:
                is_connector = strip.road.junction is not None and lane.type in TRAFFIC_LANE_TYPES
                for outline, second_side in lane_outlines(borders[right], borders[left]):
                    yield MapElement("lane", "connector" if is_connector else lane.type, outline, second_side)


def _markings(strips: Sequence[Strip]) -> Iterator[MapElement]:
    lines = defaultdict(list)
    for strip in strips:
        for lane in strip.section.lanes.values():
            ends = [*(mark.s for mark in lane.marks), math.inf][1:]
            for mark, end in zip(lane.marks, ends, strict=True):
                if mark.type in UNPAINTED_MARKS:
                    continue
                first, last = np.searchsorted(strip.s, [mark.s - 1e-6, end + 1e-6])
                if last - first > 1 and strip.s[last - 1] - strip.s[first] > TOLERANCE_M:
                    subtype = mark.type if mark.color in ("standard", "white") else f"{mark.type} {mark.color}"
                    lines[subtype].append(strip.borders[lane.id][first:last])
    for subtype, pieces in lines.items():
        yield from (MapElement("marking", subtype, points) for points in simplify(join(pieces)))
