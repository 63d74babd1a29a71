"""Trees and buildings beside the road. They are invented, but fixed in the world: a place always gets the same."""

from functools import cache, lru_cache

import numpy as np
import shapely

from bridge.projection.preview.mesh import Mesh, Surface, block, round_solid
from bridge.projection.surroundings import ground_shapes
from bridge.scene import Poses, Scene
from bridge.scene.poses import Floats, quaternion_from_euler

_PLOT_M, _PLOTS_PER_TILE = 12.0, 8
_TILE_M = _PLOT_M * _PLOTS_PER_TILE
_TREE_SETBACK_M = (20.0, 50.0)
_BUILDING_SETBACK_M = (10.0, 26.0)
_CLEARANCE_M = 9.0


@cache
def _tree() -> Mesh:
    crown = round_solid([(0.25, 0.18), (0.5, 0.42), (0.4, 0.75), (0.08, 1.0)], (1, 1, 1), Surface.BODY)
    return Mesh.join([block((-0.03, 0.03), (-0.03, 0.03), (-0.3, 0.25), (0.28, 0.20, 0.13)), crown])


@cache
def _building() -> Mesh:
    floors = [block((-0.502, 0.502), (-0.502, 0.502), (z, z + 0.1), (0.33, 0.36, 0.41)) for z in (0.16, 0.44, 0.72)]
    return Mesh.join([block((-0.5, 0.5), (-0.5, 0.5), (-0.3, 1.0), (1, 1, 1), Surface.BODY), *floors])


class Scenery:
    """Buildings stand behind pavements and trees along other roads, clear of the map and of every object's path."""

    def __init__(self, scene: Scene) -> None:
        roads = [element for element in scene.map if element.kind != "marking" and element.subtype != "hole"]
        has_lanes = any(element.kind == "lane" for element in roads)
        roads = [element for element in roads if element.kind == "lane" or not has_lanes]
        self._roads = ground_shapes(roads)
        self._pavements = ground_shapes([element for element in roads if element.subtype == "sidewalk"])
        visited = np.concatenate([scene.ego.position, scene.boxes.pose.position])[:, :2].round()
        self._paths = shapely.STRtree(np.asarray(shapely.points(np.unique(visited, axis=0))))
        self._tile = lru_cache(maxsize=64)(self._build_tile)

    def around(self, position: Floats, reach_m: float) -> Mesh:
        low, high = (((position[:2] + side * reach_m) // _TILE_M).astype(int).tolist() for side in (-1, 1))
        return Mesh.join(self._tile(x, y) for x in range(low[0], high[0] + 1) for y in range(low[1], high[1] + 1))

    def _build_tile(self, tile_x: int, tile_y: int) -> Mesh:
        random = np.random.default_rng([tile_x % 2**32, tile_y % 2**32])
        plots = np.indices((_PLOTS_PER_TILE, _PLOTS_PER_TILE)).reshape(2, -1).T
        xy = np.array([tile_x, tile_y]) * _TILE_M + (plots + random.uniform(0.25, 0.75, plots.shape)) * _PLOT_M
        variation = random.uniform(-1, 1, (len(xy), 3))
        (rows, nearest), setback = self._roads.query_nearest(
            shapely.points(xy), max_distance=_TREE_SETBACK_M[1], return_distance=True, all_matches=False
        )
        xy, variation, points = xy[rows], variation[rows], shapely.points(xy[rows])
        free, urban = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        free[self._paths.query(points, "dwithin", _CLEARANCE_M)[0]] = False
        urban[self._pavements.query(points, "dwithin", setback + 4)[0]] = True

        edges = shapely.get_exterior_ring(self._roads.geometries[nearest])
        edges = np.where(shapely.is_missing(edges), self._roads.geometries[nearest], edges)
        foot = shapely.line_interpolate_point(edges, shapely.line_locate_point(edges, points))
        kerb = shapely.get_coordinates(foot, include_z=True)
        facing = quaternion_from_euler(np.arctan2(kerb[:, 1] - xy[:, 1], kerb[:, 0] - xy[:, 0]))
        world_from_plot = Poses(np.column_stack([xy, kerb[:, 2]]), facing).matrices()

        built = free & urban & (setback > _BUILDING_SETBACK_M[0]) & (setback < _BUILDING_SETBACK_M[1])
        planted = free & ~urban & (setback > _TREE_SETBACK_M[0])
        kinds = [
            (_building(), built, (12, 14, 10), (0.70, 0.62, 0.54)),
            (_tree(), planted, (10, 10, 9), (0.17, 0.36, 0.15)),
        ]
        return Mesh.join(
            shape.placed(world_from_plot[on], size * (1 + 0.15 * variation[on]), color * (1 + 0.1 * variation[on, :1]))
            for shape, on, size, color in kinds
        )
