"""The table of what each camera sees in each frame."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.labels.outlines import outlines
from bridge.labels.silhouettes import count_pixels
from bridge.projection.preview.backdrop import Backdrop
from bridge.projection.preview.raster import rasterise
from bridge.scene import Boxes, Scene
from bridge.scene.boxes import UNIT_CORNERS
from bridge.scene.poses import Floats, transform_points
from bridge.scene.views import Views

_SIDES = ("x_min", "y_min", "x_max", "y_max")
SCHEMA = pa.schema(
    [
        ("frame", pa.int64()),
        ("time_s", pa.float64()),
        *((name, pa.string()) for name in ("camera", "track", "name", "category")),
        *((name, pa.float64()) for name in (*_SIDES, "truncation", "visible_fraction")),
        *((f"visible_{name}", pa.int32()) for name in ("pixels", *_SIDES)),
        ("distance_m", pa.float64()),
    ]
)
_FRAMES_AT_ONCE = 256
_LEVEL_M = 0.25
"""Ground whose heights differ by less hides nothing."""

Columns = dict[str, NDArray[Any]]


def camera_labels(scene: Scene, size: tuple[int, int], scenery: bool = False) -> pa.Table:
    """A row for each frame, camera and object in view, in pictures of width and height `size`.

    Objects and the road's crests and bridges hide objects. With `scenery`, so do the preview's houses and trees.
    """
    return pa.Table.from_batches(label_batches(scene, size, scenery), SCHEMA)


def label_batches(scene: Scene, size: tuple[int, int], scenery: bool) -> Iterator[pa.RecordBatch]:
    """`camera_labels`, some frames at a time."""
    labeller = _Labeller(scene, size, scenery)
    for start in range(0, scene.frames, _FRAMES_AT_ONCE):
        frames = range(start, min(start + _FRAMES_AT_ONCE, scene.frames))
        if parts := [part for frame in frames for part in labeller.frame(frame)]:
            yield _batch({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, scene)


class _Labeller:
    def __init__(self, scene: Scene, size: tuple[int, int], scenery: bool) -> None:
        self._scene, self._size, self._views = scene, size, Views(scene)
        self._intrinsics = np.stack([camera.intrinsics_at(*size) for camera in scene.rig.cameras])
        heights = np.concatenate([element.points[:, 2] for element in scene.map] or [np.zeros(1)])
        self._backdrop = Backdrop(scene, scenery) if scenery or np.ptp(heights) >= _LEVEL_M else None

    def frame(self, frame: int) -> Iterator[Columns]:
        """Nothing, or the rows of all cameras."""
        seen = self._views.boxes(frame)
        if not len(drawn := np.flatnonzero(~seen[0].is_ego)):
            return
        placed = {boxes: _world_from_unit(boxes)[drawn] for boxes in set(seen)}
        camera_from_world = self._views.cameras_from_world(frame)[:, :3]
        camera_from_unit = camera_from_world[:, None] @ np.stack([placed[boxes] for boxes in seen])
        pixel_from_unit = (self._intrinsics[:, None] @ camera_from_unit).reshape(-1, 3, 4)
        corners = transform_points(pixel_from_unit, UNIT_CORNERS)
        bounds, truncation = outlines(corners, *self._size)
        if not len(shown := np.flatnonzero(truncation < 1)):
            return
        views, boxes = shown // len(drawn), seen[0][drawn[shown % len(drawn)]]
        counts = np.empty((len(shown), 6), np.int32)
        for view in np.unique(views):
            own, behind = views == view, self._closeness(frame, self._intrinsics[view] @ camera_from_world[view])
            counts[own] = count_pixels(pixel_from_unit[shown[own]], boxes.category[own], bounds[shown[own]], behind)
        yield {
            **{name: getattr(boxes, name) for name in ("frame", "track", "name", "category")},
            "view": views,
            "bounds": bounds[shown],
            "truncation": truncation[shown],
            "counts": counts,
            "distance_m": np.linalg.norm(camera_from_unit.reshape(-1, 3, 4)[shown, :, 3], axis=1),
        }

    def _closeness(self, frame: int, pixel_from_world: Floats) -> NDArray[np.float32]:
        if self._backdrop is None:
            return np.zeros(self._size[::-1], np.float32)
        mesh = self._backdrop.at(self._scene.ego.position[frame])
        return rasterise(mesh.corners, pixel_from_world, mesh.surface, *self._size)[1]


def _world_from_unit(boxes: Boxes) -> Floats:
    """[N, 4, 4]: from the unit cube to each box."""
    matrices = boxes.pose.matrices()
    matrices[:, :3, :3] *= boxes.size[:, None]
    return matrices


def _batch(columns: Columns, scene: Scene) -> pa.RecordBatch:
    alone, visible, *visible_bounds = columns["counts"].T
    values = columns | dict(zip(_SIDES, columns["bounds"].T, strict=True))
    values |= {
        "time_s": scene.time_s[columns["frame"]],
        "camera": np.array([camera.name for camera in scene.rig.cameras], object)[columns["view"]],
        "visible_fraction": visible / np.maximum(alone, 1),
        "visible_pixels": visible,
    }
    for side, pixels in zip(_SIDES, visible_bounds, strict=True):
        values[f"visible_{side}"] = pa.array(pixels, mask=visible == 0)
    return pa.record_batch([values[name] for name in SCHEMA.names], schema=SCHEMA)
