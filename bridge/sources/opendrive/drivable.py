"""The drivable area and its edges: the union of the paved lanes, level by level."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from bridge.scene.poses import Floats
from bridge.scene.vector_map import PAVED_LANE_TYPES, MapElement
from bridge.sources.opendrive.lanes import inner_neighbour
from bridge.sources.opendrive.polylines import join, share_along, simplify
from bridge.sources.opendrive.strips import Strip

CRACK_M = 0.2
"""Narrower gaps between paved lanes are closed."""
HEADROOM_M = 1.0
"""Surfaces that overlap in plan and are farther apart in height are different levels."""
ISLAND_RADIUS_M = 4.0
"""A gap among a junction's lanes is paved unless a circle of this radius fits in it, or it holds an unpaved lane."""
_ISLAND_TYPES = frozenset({"sidewalk", "walking", "median", "curb"})
_PIN_HOLE_M2 = 1.0
_CORNER_GAP_M2 = 15.0
_PATCH_RISE_M = 0.5
_HEIGHT_STEP_M = 1.0


@dataclass(frozen=True, eq=False)
class _Patch:
    """Adjacent lanes over a stretch of nearly one height."""

    outline: Floats
    shape: BaseGeometry
    junction: str | None
    low: float
    high: float


def drivable_elements(strips: Sequence[Strip]) -> list[MapElement]:
    """The `drivable_area` rings and `road_edge` lines."""
    paved = [patch for strip in strips for patch in _patches(strip, PAVED_LANE_TYPES)]
    if not paved:
        return []
    islands = shapely.STRtree([patch.shape for strip in strips for patch in _patches(strip, _ISLAND_TYPES)])
    levels = _levels(paved)
    subtypes, rings, edges = [], [], []
    for level in levels:
        surface = _Surface(level)
        others = [patch for other in levels if other is not level for patch in other]
        others_tree = shapely.STRtree([patch.shape for patch in others])
        for polygon in _union(level, islands):
            for index, ring in enumerate(shapely.get_rings(polygon)):
                points = surface.drape(ring)
                subtypes.append("hole" if index else "")
                rings.append(points)
                edges += _without_seams(points, others, others_tree)
    areas = [MapElement("drivable_area", *pair) for pair in zip(subtypes, simplify(rings), strict=True)]
    lines = [MapElement("road_edge", "", points) for points in simplify(join(edges))]
    return [area for area in areas if len(area.points) > 3] + lines


def _patches(strip: Strip, types: frozenset[str]) -> Iterator[_Patch]:
    lanes = [lane for lane in strip.section.lanes.values() if lane.id]
    for wanted, run in groupby(lanes, lambda lane: lane.type in types):
        if not wanted:
            continue
        sides = sorted({side for lane in run for side in (lane.id, inner_neighbour(lane.id))})
        right, left = strip.borders[sides[0]], strip.borders[sides[-1]]
        rise = np.concatenate([[0], np.cumsum(np.abs(np.diff(right[:, 2] + left[:, 2]))) / 2])
        cuts = sorted({0, *np.flatnonzero(np.diff(rise // _PATCH_RISE_M)).tolist(), len(rise) - 1})
        for first, last in pairwise(cuts):
            outline = np.concatenate([right[first : last + 1], left[first : last + 1][::-1], right[first : first + 1]])
            shape: BaseGeometry = shapely.Polygon(outline[:, :2])
            if not shape.is_valid:
                shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
            if shape.area > 1e-6:
                yield _Patch(outline, shape, strip.road.junction, outline[:, 2].min(), outline[:, 2].max())


def _levels(patches: list[_Patch]) -> list[list[_Patch]]:
    """Each patch goes one level above the highest that it passes over."""
    patches = sorted(patches, key=lambda patch: patch.low)
    low, high = np.array([(patch.low, patch.high) for patch in patches]).T
    shapes = np.array([patch.shape for patch in patches])
    upper, lower = shapely.STRtree(shapes).query(shapely.buffer(shapely.envelope(shapes), 2 * CRACK_M, quad_segs=1))
    apart = low[upper] - high[lower] > HEADROOM_M
    upper, lower = upper[apart], lower[apart]
    over = shapely.dwithin(shapes[upper], shapes[lower], 2 * CRACK_M)
    level = [0] * len(patches)
    for above, below in sorted(zip(upper[over].tolist(), lower[over].tolist(), strict=True)):
        level[above] = max(level[above], level[below] + 1)
    levels = defaultdict(list)
    for index, patch in zip(level, patches, strict=True):
        levels[index].append(patch)
    return list(levels.values())


def _union(patches: list[_Patch], islands: shapely.STRtree) -> Iterator[shapely.Polygon]:
    """Polygons with the paved side on the left of every ring."""
    merged = shapely.union_all([patch.shape for patch in patches])
    closed = merged.buffer(CRACK_M / 2, join_style="mitre").buffer(-CRACK_M / 2, join_style="mitre")
    by_junction = defaultdict(list)
    for patch in patches:
        if patch.junction is not None:
            by_junction[patch.junction].append(patch.shape)
    junctions = shapely.STRtree(
        [shapely.GeometryCollection(shapes).convex_hull.buffer(CRACK_M) for shapes in by_junction.values()]
    )

    def is_real(hole: shapely.Polygon) -> bool:
        if hole.area < _PIN_HOLE_M2:
            return False
        # Where only the driving lanes go through a junction, gaps are left at its rim, between its arms' shoulders.
        in_junction = len(junctions.query(hole, "intersects" if hole.area < _CORNER_GAP_M2 else "within"))
        if not in_junction or not hole.buffer(-ISLAND_RADIUS_M).is_empty:
            return True
        unpaved = shapely.union_all(islands.geometries[islands.query(hole, "intersects")])
        return bool(hole.intersection(unpaved).area > 0.1 * hole.area)

    filled = [
        shapely.Polygon(part.exterior, [ring for ring in part.interiors if is_real(shapely.Polygon(ring))])
        for part in shapely.get_parts(closed)
    ]
    # A part may lie inside a hole that was just filled.
    for polygon in shapely.get_parts(shapely.orient_polygons(shapely.union_all(filled))):
        if not polygon.is_empty:
            yield polygon


class _Surface:
    """Gives a ring in plan the heights of the patch outlines that it runs along."""

    def __init__(self, patches: list[_Patch]) -> None:
        self._starts = np.concatenate([patch.outline[:-1] for patch in patches])
        self._ends = np.concatenate([patch.outline[1:] for patch in patches])
        self._tree = None
        if np.ptp(self._starts[:, 2]) > 1e-3:
            segments = shapely.linestrings(np.stack([self._starts, self._ends], axis=1))
            self._tree = shapely.STRtree(np.asarray(segments))

    def drape(self, ring: shapely.LinearRing) -> Floats:
        # The union drops points that are in line in plan, such as those over a crest.
        plan = shapely.get_coordinates(shapely.segmentize(ring, _HEIGHT_STEP_M))
        if self._tree is None:
            return np.column_stack([plan, np.full(len(plan), self._starts[0, 2])])
        nearest = self._tree.nearest(shapely.points(plan))
        start, end = self._starts[nearest], self._ends[nearest]
        z = start[:, 2] + share_along(plan, start[:, :2], end[:, :2]) * (end[:, 2] - start[:, 2])
        return np.column_stack([plan, z])


def _without_seams(ring: Floats, others: list[_Patch], tree: shapely.STRtree) -> list[Floats]:
    """The parts of a ring beyond which the paving does not go on in another level."""
    if not others:
        return [ring]
    middle, step = (ring[1:] + ring[:-1]) / 2, np.diff(ring[:, :2], axis=0)
    outward = step[:, ::-1] * [1, -1] / np.maximum(np.linalg.norm(step, axis=1, keepdims=True), 1e-12)
    probe, patch = tree.query(np.asarray(shapely.points(middle[:, :2] + CRACK_M * outward)), "intersects")
    low, high = np.array([(others[index].low, others[index].high) for index in patch]).reshape(-1, 2).T
    seam: NDArray[np.bool_] = np.zeros(len(middle), bool)
    seam[probe[(middle[probe, 2] > low - HEADROOM_M / 2) & (middle[probe, 2] < high + HEADROOM_M / 2)]] = True
    cuts = [0, *(np.flatnonzero(np.diff(seam)) + 1).tolist(), len(seam)]
    return [ring[first : last + 1] for first, last in pairwise(cuts) if not seam[first]]
