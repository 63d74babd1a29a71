"""The shaded preview as a recorded drive. What it would show from beside its path is known exactly."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bridge.points.measuring import Measured, from_depth, from_returns, views_of
from bridge.points.shifting import run_into, shifted
from bridge.points.splatting import Plane, View
from bridge.projection.preview import Preview
from bridge.scene import Camera, Scene
from bridge.scene.poses import Floats
from bridge.scene.views import Views

Paint = Callable[[View, NDArray[np.uint8], Plane, NDArray[np.bool_]], NDArray[np.uint8]]
"""Changes a view's picture, given its depth and which of its pixels show no road user."""

_BEAMS_DEG = {32: (-30.7, 10.7), 64: (-17.6, 2.4)}
"""The lowest and highest, as of nuScenes' LiDAR and Waymo's."""
_TURN_STEP_RAD, _RANGE_M, _LOST_SHARE, _RANGE_ERROR_M = np.radians(0.33), 80.0, 0.05, 0.02


class Film:
    """A scene's previews with their depth, from cameras `shift` metres to the left of its own."""

    def __init__(self, scene: Scene, size: tuple[int, int], shift: float = 0.0, paint: Paint | None = None) -> None:
        # The cameras move and the ego stays, since the preview's scenery and headlights go by the ego.
        cameras = tuple(_moved_left(camera, shift) for camera in scene.rig.cameras)
        self._scene, self._size, self._paint = replace(scene, rig=replace(scene.rig, cameras=cameras)), size, paint
        self._preview, self._seen = Preview(self._scene, size), Views(self._scene)

    def take(self, frame: int) -> tuple[list[View], NDArray[np.uint8], Plane]:
        """The views, their pictures [V, H, W, 3] and their depth [V, H, W]."""
        views = views_of(self._scene, self._seen, frame, self._size)
        pictures, masks = self._preview.color(frame), self._preview.masks(frame)
        if self._paint:
            pictures = np.stack(list(map(self._paint, views, pictures, masks.depth, masks.instance == 0)))
        return views, pictures, masks.depth


class PreviewRecording:
    """A `Recording`: a point for each pixel, or with `beams` (32 or 64) those that such a LiDAR would return."""

    def __init__(self, scene: Scene, film: Film, beams: int | None = None) -> None:
        self.scene, self._film, self._beams = scene, film, beams
        self.kind, self.frames = "lidar" if beams else "depth", np.arange(scene.frames)

    def measure(self, frame: int, size: tuple[int, int]) -> Measured:
        """`size` is the film's."""
        views, pictures, depths = self._film.take(frame)
        if self._beams is None:
            return from_depth(views, pictures, depths)
        random, cameras = np.random.default_rng(frame), self.scene.rig.cameras
        returns = [_returns(*of_view, self._beams, random) for of_view in zip(cameras, views, depths, strict=True)]
        origin = self.scene.world_from_ego(frame) @ cameras[0].ego_from_camera[:, 3]
        return from_returns(np.concatenate(returns), origin[:3], self.scene.boxes.at(frame), views, pictures)


def with_room(scene: Scene, *shifts: float) -> Scene:
    """Without the road users that the ego would run into at one of those shifts."""
    hit = [track for metres in shifts for track in run_into(shifted(scene, metres)).track]
    return replace(scene, boxes=scene.boxes[~np.isin(scene.boxes.track, hit)])


def _moved_left(camera: Camera, metres: float) -> Camera:
    pose = camera.ego_from_camera.copy()
    pose[1, 3] += metres
    return replace(camera, ego_from_camera=pose)


def _returns(camera: Camera, view: View, depth: Plane, beams: int, random: np.random.Generator) -> Floats:
    """Of a level LiDAR at the camera's own place, each moved to the centre of its pixel."""
    up, turn = np.radians(np.linspace(*_BEAMS_DEG[beams], beams))[:, None], np.arange(0, 2 * np.pi, _TURN_STEP_RAD)
    rays = np.stack(np.broadcast_arrays(np.cos(turn), np.sin(turn), np.tan(up)), axis=-1).reshape(-1, 3)
    pixels = rays @ (camera.ego_from_camera[:3, :3] @ view.intrinsics.T)
    pixels = pixels[pixels[:, 2] > 0]
    places = pixels[:, :2] / pixels[:, 2:]
    columns, rows = places[((places >= 0) & (places < view.size)).all(axis=1)].astype(np.intp).T
    metres = depth[rows, columns] + random.normal(0, _RANGE_ERROR_M, len(rows))
    kept = (metres < _RANGE_M) & (random.random(len(rows)) > _LOST_SHARE)
    return view.lift(columns[kept], rows[kept], metres[kept])
