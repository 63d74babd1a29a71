"""Road and vehicle IoU: a segmenter's regions against those of the shaded preview."""

import numpy as np
from numpy.typing import NDArray

from bridge.evaluation.adherence.tally import ratio
from bridge.projection.preview import Preview
from bridge.scene import Scene

SIZE = (448, 256)
_VEHICLES = ("car", "truck", "bus", "trailer", "construction", "emergency")


class Regions:
    """Sums the pixels in both and in either over a clip."""

    def __init__(self, scene: Scene) -> None:
        self._preview = Preview(scene, SIZE)
        category = dict(zip(scene.boxes.track, scene.boxes.category, strict=True))
        self._is_vehicle = np.array([False] + [category[track] in _VEHICLES for track in self._preview.tracks])
        self._has_road = any(element.kind in ("lane", "drivable_area") for element in scene.map)
        self._both, self._either = np.zeros((2, 2), np.int64)

    def truth(self, frame: int) -> NDArray[np.bool_]:
        """[V, 2, H, W]: road, then vehicles."""
        masks = self._preview.masks(frame)
        return np.stack([masks.road, self._is_vehicle[masks.instance]], axis=1)

    def add(self, truth: NDArray[np.bool_], found: NDArray[np.bool_]) -> None:
        """Each is [N, 2, H, W]."""
        self._both += np.count_nonzero(truth & found, axis=(0, 2, 3))
        self._either += np.count_nonzero(truth | found, axis=(0, 2, 3))

    def ious(self) -> tuple[float | None, float | None]:
        road, vehicle = map(ratio, self._both.tolist(), self._either.tolist())
        return road if self._has_road else None, vehicle
