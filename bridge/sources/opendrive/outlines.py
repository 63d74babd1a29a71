"""A lane's outline from its two borders."""

from collections.abc import Iterator

import numpy as np
import shapely

from bridge.scene.poses import Floats

_LEAST_AREA_M2 = 1e-5
_OVERLAP_M2 = 1.0
_ON_BORDER_M = 1e-6


def lane_outlines(right: Floats, left: Floats) -> Iterator[tuple[Floats, int | None]]:
    """Closed outlines [N, 3], each with the index at which its second side begins. The borders run the same way.

    To be valid, an outline is cut where it meets itself: where the lane has no width, or a border loops in a corner.
    """
    outline = np.concatenate([right, left[::-1], right[:1]])
    polygon = shapely.Polygon(outline)
    if not polygon.is_valid:
        faces = shapely.polygonize(shapely.get_parts(shapely.union_all([shapely.LineString(outline)])))
        rings = [shapely.get_exterior_ring(face) for face in shapely.get_parts(faces) if face.area >= _LEAST_AREA_M2]
        parts = [shapely.Polygon(ring) for ring in rings]
        # One that closes a circle or passes over itself, as on a helix, cannot be mended in plan.
        if abs(sum(part.area for part in parts) - polygon.area) < _OVERLAP_M2:
            yield from (_sided(shapely.get_coordinates(part, include_z=True), right, left) for part in parts)
            return
    yield outline, len(right)


def _sided(ring: Floats, right: Floats, left: Floats) -> tuple[Floats, int | None]:
    first, second = _along(ring[:-1], right), _along(ring[:-1], left[::-1])
    if min(len(first), len(second)) < 2:
        return ring, None
    return np.concatenate([first, second, first[:1]]), len(first)


def _along(ring: Floats, border: Floats) -> Floats:
    """The points of a ring that lie on a border, in the border's order."""
    line, points = shapely.LineString(border[:, :2]), np.asarray(shapely.points(ring[:, :2]))
    on_it = np.flatnonzero(shapely.dwithin(line, points, _ON_BORDER_M))
    return ring[on_it[np.argsort(shapely.line_locate_point(line, points[on_it]))]]
