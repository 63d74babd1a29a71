"""The map as flat triangles, from the bottom layer up: verges, road, crossings, painted lines."""

from collections.abc import Sequence

import numpy as np
import shapely

from bridge.projection.preview.mesh import Color, Mesh, Surface, quads
from bridge.scene import MapElement
from bridge.scene.poses import Floats
from bridge.scene.vector_map import PAVED_LANE_TYPES

_ASPHALT: Color = (0.30, 0.30, 0.32)
_PAVEMENT: Color = (0.62, 0.60, 0.57)
_WHITE: Color = (0.92, 0.92, 0.90)
_YELLOW: Color = (0.92, 0.78, 0.20)
_PAVEMENT_TYPES = ("sidewalk", "walking", "curb")
_LINE_WIDTH_M, _DASH_M, _DASH_PERIOD_M, _STRIPE_M = 0.16, 3.0, 9.0, 0.5


def ground_mesh(elements: Sequence[MapElement]) -> Mesh:
    """Later triangles cover earlier ones at about the same depth."""
    outlines = [element for element in elements if element.is_outline and len(element.points) > 3]
    lanes = [element for element in outlines if element.kind == "lane"]
    pavements = [shapely.Polygon(lane.points) for lane in lanes if lane.subtype in _PAVEMENT_TYPES]
    # Lanes follow the road's height more closely than the outline of the whole area does, so they go on top of it.
    roads = _drivable_polygons([element for element in outlines if element.kind == "drivable_area"])
    roads += [shapely.Polygon(lane.points) for lane in lanes if lane.subtype in PAVED_LANE_TYPES or not lane.subtype]
    stripes = [stripe for element in outlines if element.kind == "crosswalk" for stripe in _zebra(element.points)]
    return Mesh.join(
        [
            Mesh.of(_triangles(pavements), _PAVEMENT, Surface.PAVEMENT),
            Mesh.of(_triangles(roads), _ASPHALT, Surface.ROAD),
            Mesh.of(_triangles(stripes), _WHITE, Surface.MARK),
            *(_painted_line(element) for element in elements if element.is_paint),
        ]
    )


def _drivable_polygons(rings: list[MapElement]) -> list[shapely.Polygon]:
    """Each outer ring with its holes: those marked so, and rings that another program nested in it at its height."""
    shapes = sorted(((shapely.Polygon(ring.points), ring) for ring in rings), key=lambda pair: -pair[0].area)
    areas: list[tuple[shapely.Polygon, list[Floats]]] = []
    for shape, ring in shapes:
        inside = shape.representative_point()
        for shell, holes in reversed(areas):
            flat = np.ptp(shapely.get_coordinates([shell, shape], include_z=True)[:, 2]) < 1
            if (ring.subtype == "hole" or flat) and shapely.Polygon(shell.exterior, holes).contains(inside):
                holes.append(ring.points)
                break
        else:
            if ring.subtype != "hole":
                areas.append((shape, []))
    return [shapely.Polygon(shell.exterior, holes) for shell, holes in areas]


def _triangles(polygons: Sequence[shapely.Geometry]) -> Floats:
    valid = shapely.make_valid(np.array(polygons, dtype=object), method="structure", keep_collapsed=False)
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(valid))
    return shapely.get_coordinates(triangles, include_z=True).reshape(-1, 4, 3)[:, :3]


def _zebra(outline: Floats) -> list[shapely.Geometry]:
    """Stripes across the crossing's long direction."""
    area = shapely.make_valid(shapely.Polygon(outline[:, :2]), method="structure", keep_collapsed=False)
    if area.is_empty:
        return []
    origin, first, _, second = shapely.get_coordinates(shapely.oriented_envelope(area))[:4]
    across, along = sorted([first - origin, second - origin], key=lambda side: float(side @ side))
    count = int(np.clip(np.linalg.norm(along) / _STRIPE_M, 1, 400)) | 1
    starts, step = origin + np.arange(0, count, 2)[:, None] * along / count, along / count
    bars = shapely.polygons(np.stack([starts, starts + step, starts + step + across, starts + across], axis=1))
    center = outline[:-1].mean(axis=0)
    slope = np.linalg.lstsq(outline[:, :2] - center[:2], outline[:, 2] - center[2], rcond=1e-3)[0]

    def lift(points: Floats) -> Floats:
        return np.column_stack([points[:, :2], center[2] + (points[:, :2] - center[:2]) @ slope])

    stripes = shapely.get_parts(shapely.intersection(bars, area))
    return list(shapely.transform(shapely.force_3d(stripes[shapely.area(stripes) > 0]), lift, include_z=True))


def _painted_line(marking: MapElement) -> Mesh:
    points, words = marking.points, marking.subtype.split()
    distance = np.append(0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))
    patterns = [word for word in words if word in ("solid", "broken", "botts")] or ["solid"]
    strips = []
    for rank, pattern in enumerate(patterns):
        cuts = distance if pattern == "solid" else np.union1d(distance, np.arange(0, distance[-1], _DASH_M))
        along = np.column_stack([np.interp(cuts, distance, axis) for axis in points.T])
        painted = (pattern == "solid") | ((cuts[:-1] + cuts[1:]) / 2 % _DASH_PERIOD_M < _DASH_M)
        start, end = along[:-1][painted], along[1:][painted]
        left = np.cross([0, 0, 1], end - start)
        left *= _LINE_WIDTH_M / np.maximum(np.linalg.norm(left, axis=1, keepdims=True), 1e-9)
        low = 2 * rank - len(patterns) + 0.5
        near, far = low * left, (low + 1) * left
        strips.append(quads(np.stack([start + near, end + near, end + far, start + far], axis=1)))
    return Mesh.of(np.concatenate(strips), _YELLOW if "yellow" in words else _WHITE, Surface.MARK)
