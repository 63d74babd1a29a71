"""All of the preview that stands still: the ground and the scenery near the ego."""

from functools import lru_cache

import numpy as np

from bridge.projection.nearby import CELL_M, Cell, NearbyIndex, cell_of
from bridge.projection.preview.ground import ground_mesh
from bridge.projection.preview.mesh import Mesh
from bridge.projection.preview.scenery import Scenery
from bridge.scene import Scene
from bridge.scene.poses import Floats

_GROUND_REACH_M, _SCENERY_REACH_M = 250.0, 130.0


class Backdrop:
    def __init__(self, scene: Scene, scenery: bool = True) -> None:
        self._ground = ground_mesh(scene.map)
        self._scenery, self._index = Scenery(scene) if scenery else None, NearbyIndex(self._ground.corners)
        self._layers, self._whole = lru_cache(maxsize=2)(self._around), lru_cache(maxsize=1)(self._joined)

    def layers(self, position: Floats) -> tuple[Mesh, Mesh]:
        """The ground and the scenery around a place."""
        return self._layers(cell_of(position))

    def at(self, position: Floats) -> Mesh:
        return self._whole(cell_of(position))

    def _joined(self, cell: Cell) -> Mesh:
        return Mesh.join(self._layers(cell))

    def _around(self, cell: Cell) -> tuple[Mesh, Mesh]:
        center = (np.array(cell) + 0.5) * CELL_M
        scenery = self._scenery.around(center, _SCENERY_REACH_M) if self._scenery else Mesh.join([])
        return self._ground[self._index.around(cell, _GROUND_REACH_M)], scenery
