"""A scene and its labels, as the arrays from which the page draws.

Places are whole millimetres from the ego's first one, so that a world far from its origin loses nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.exports.mosaic import arrange
from bridge.exports.report.document import packed
from bridge.exports.report.layers import layer_of
from bridge.labels import velocities
from bridge.projection.layout import BOX_FAR_M, MAP_FAR_M
from bridge.projection.lines import NEAR_M
from bridge.projection.styles import STYLES
from bridge.scene import CATEGORIES, Poses, Scene
from bridge.scene.lights import LIGHT_STATES
from bridge.scene.poses import Floats
from bridge.scene.views import Views

_PER_METRE, _PER_PIXEL, _PER_UNIT = 1000, 8, 32767


def by_frame(frame: NDArray[Any], frames: int) -> dict[str, Any]:
    """Where each frame's rows begin, and the last one's end, in a table that is in order of frame."""
    return packed(np.searchsorted(frame, np.arange(frames + 1)), np.uint32)


def packed_pixels(values: Any) -> dict[str, Any]:
    return packed(np.asarray(values, float), np.uint16, _PER_PIXEL)


class Geometry:
    def __init__(self, scene: Scene, size: tuple[int, int]) -> None:
        """`size` is the pictures' width and height."""
        self._scene, self._size, self._views = scene, size, Views(scene)
        self._origin = scene.ego.position[0]
        coded = pa.array(scene.boxes.track, pa.string()).dictionary_encode()
        self._track, self._tracks = coded.indices.to_numpy(), coded.dictionary

    def data(self, labels: pa.Table | None) -> dict[str, Any]:
        scene, lights = self._scene, self._scene.lights
        travel = np.gradient(scene.ego.position, scene.time_s, axis=0) if scene.frames > 1 else np.zeros((1, 3))
        return {
            "frames": scene.frames,
            "fps": scene.fps,
            "size": self._size,
            "time": packed(scene.time_s, np.float64),
            "ego": self._poses(scene.ego) | {"speed": packed(np.linalg.norm(travel, axis=1), np.uint16, 100)},
            "cameras": self._cameras(),
            "rows": arrange(scene.rig),
            "categories": CATEGORIES,
            "boxes": self._boxes(),
            "map": self._lines([(layer, item.points) for item in scene.map if (layer := layer_of(item))]),
            "lights": {
                "start": by_frame(lights.frame, scene.frames),
                "position": self._places(lights.position),
                "state": packed(_numbered(lights.state, LIGHT_STATES), np.uint8),
                "states": LIGHT_STATES,
            },
            "layout": self._layout(),
            "labels": None if labels is None else self._labels(labels),
        }

    def _places(self, points: Floats) -> dict[str, Any]:
        return packed(points - self._origin, np.int32, _PER_METRE)

    def _poses(self, poses: Poses) -> dict[str, Any]:
        unit = poses.rotation / np.linalg.norm(poses.rotation, axis=1, keepdims=True)
        return {"position": self._places(poses.position), "rotation": packed(unit, np.int16, _PER_UNIT)}

    def _cameras(self) -> list[dict[str, Any]]:
        rig, style = self._scene.rig, STYLES[self._scene.rig.style]
        world_from_camera = self._views.world_from_ego(slice(None)) @ rig.ego_from_cameras()
        return [
            {
                "name": camera.name,
                "intrinsics": camera.intrinsics_at(*self._size)[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
                "canvas": [side * style.canvas_px / max(sides) for side in sides],
                "position": self._places(poses[:, :3, 3]),
                "fromWorld": packed(np.linalg.inv(poses[:, :3, :3]), np.float32),
            }
            for camera, poses in zip(rig.cameras, world_from_camera.swapaxes(0, 1), strict=True)
            for sides in [(camera.width, camera.height)]
        ]

    def _boxes(self) -> dict[str, Any]:
        scene, boxes = self._scene, self._scene.boxes
        first = np.unique(self._track, return_index=True)[1]
        described = zip(boxes.track[first], boxes.name[first], boxes.is_ego[first].tolist(), strict=True)
        return {
            "tracks": [{"id": track, "name": name or track, "isEgo": is_ego} for track, name, is_ego in described],
            "start": by_frame(boxes.frame, scene.frames),
            "track": packed(self._track, np.uint32),
            "category": packed(_numbered(boxes.category, CATEGORIES), np.uint8),
            "size": packed(boxes.size, np.uint32, _PER_METRE),
            "speed": packed(np.linalg.norm(velocities(scene), axis=1), np.uint16, 100),
            "pose": self._poses(boxes.pose),
            "poseByView": self._poses_by_view(),
        }

    def _poses_by_view(self) -> list[dict[str, Any]] | None:
        """Of the same rows, if real cameras saw them at instants of their own."""
        scene = self._scene
        if not scene.captures or (scene.captures.box_time_s == scene.time_s[:, None]).all():
            return None
        views = zip(*([boxes.pose for boxes in self._views.boxes(frame)] for frame in range(scene.frames)), strict=True)
        return [
            self._poses(Poses(np.concatenate([p.position for p in view]), np.concatenate([p.rotation for p in view])))
            for view in views
        ]

    def _lines(self, lines: Sequence[tuple[Any, Floats]]) -> dict[str, Any]:
        """Polylines, each with a kind that is stored once."""
        kinds = {kind: number for number, kind in enumerate(dict.fromkeys(kind for kind, _ in lines))}
        return {
            "kinds": list(kinds),
            "kind": packed(np.array([kinds[kind] for kind, _ in lines], int), np.uint8),
            "start": packed(np.cumsum([0, *(len(points) for _, points in lines)]), np.uint32),
            "points": self._places(np.concatenate([np.empty((0, 3)), *(points for _, points in lines)])),
        }

    def _layout(self) -> dict[str, Any]:
        """How the model's layout images are drawn."""
        scene, style = self._scene, STYLES[self._scene.rig.style]
        return {
            "map": self._lines(style.map_strokes(scene.map)),
            "boxColors": dict(style.box_colors),
            "pen": style.pen_px,
            "near": NEAR_M,
            "mapFar": MAP_FAR_M,
            "boxFar": BOX_FAR_M,
            "isReadyMade": bool(scene.captures and scene.captures.has_layout.any()),
        }

    def _labels(self, labels: pa.Table) -> dict[str, Any]:
        names = [camera.name for camera in self._scene.rig.cameras]
        view, track = _numbered(labels["camera"], names), _numbered(labels["track"], self._tracks)
        frame = labels["frame"].to_numpy()
        rows = np.flatnonzero((view >= 0) & (track >= 0))
        rows = rows[np.argsort(frame[rows], kind="stable")]
        sides = np.stack([labels[side].to_numpy()[rows] for side in ("x_min", "y_min", "x_max", "y_max")], axis=1)
        return {
            "start": by_frame(frame[rows], self._scene.frames),
            "view": packed(view[rows], np.uint8),
            "track": packed(track[rows], np.uint32),
            "box": packed_pixels(sides),
            "visible": packed(labels["visible_fraction"].to_numpy()[rows], np.uint8, 100),
        }


def _numbered(texts: Any, known: Any) -> NDArray[np.int32]:
    """Each text's place among the known ones, or -1."""
    column = texts if isinstance(texts, pa.ChunkedArray) else pa.array(texts, pa.string())
    return pc.index_in(column, pa.array(known, pa.string())).fill_null(-1).to_numpy()
