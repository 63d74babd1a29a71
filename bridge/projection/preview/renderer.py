"""Puts a frame's ground, scenery and road users in front of each camera."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.projection.preview.backdrop import Backdrop
from bridge.projection.preview.lighting import atmosphere, face_colors
from bridge.projection.preview.mesh import Mesh, Surface
from bridge.projection.preview.precipitation import add_precipitation
from bridge.projection.preview.raster import rasterise, shade
from bridge.projection.preview.road_users import road_users
from bridge.projection.projector import DEFAULT_SIZE, check_size
from bridge.scene import Boxes, Camera, Scene
from bridge.scene.poses import Floats
from bridge.scene.views import Views

_SUPERSAMPLING = 2


@dataclass(frozen=True, eq=False)
class PreviewMasks:
    """What is at the centre of each pixel of one frame."""

    depth: NDArray[np.float32]
    """[V, H, W], metres along the optical axis; infinite for the sky."""
    instance: NDArray[np.int32]
    """[V, H, W]: n for the object `Preview.tracks[n - 1]`, and 0 elsewhere."""
    road: NDArray[np.bool_]
    """[V, H, W]: the drivable area with its paint, and the shadows under objects."""


class Preview:
    """Shaded pictures of a scene, a frame at a time."""

    def __init__(self, scene: Scene, size: tuple[int, int] = DEFAULT_SIZE) -> None:
        """`size` is the pictures' width and height."""
        check_size(size)
        self.tracks: tuple[str, ...] = tuple(dict.fromkeys(scene.boxes.track[~scene.boxes.is_ego]))
        self._numbers = {track: number for number, track in enumerate(self.tracks, start=1)}
        self._scene, self._size, self._seen = scene, size, Views(scene)
        self._backdrop, self._meshes = Backdrop(scene), lru_cache(maxsize=1)(self._frame_meshes)

    def color(self, frame: int) -> NDArray[np.uint8]:
        """[V, H, W, 3], RGB."""
        mesh, weather = self._mesh(frame), self._scene.weather_at(frame)
        sky = atmosphere(weather)
        colors, pictures = face_colors(mesh, sky), []
        for view, (ego_from_pixel, nearest, closeness) in enumerate(self._views(frame, _SUPERSAMPLING)):
            picture = shade(nearest, closeness, colors, mesh.surface, ego_from_pixel, sky)
            add_precipitation(picture, weather, sky.light, (frame, view))
            pictures.append(cv2.resize(picture, self._size, interpolation=cv2.INTER_AREA))
        return np.stack(pictures)

    def masks(self, frame: int) -> PreviewMasks:
        numbers = np.append(self._mesh(frame).instance, np.int32(0))
        columns, rows = np.arange(self._size[0]) + 0.5, np.arange(self._size[1])[:, None] + 0.5
        is_road = np.append(np.isin(self._mesh(frame).surface, (Surface.ROAD, Surface.MARK)), False)
        depths, triangles = [], []
        for ego_from_pixel, nearest, closeness in self._views(frame, 1):
            per_column, per_row, constant, camera_height = ego_from_pixel[2]
            land = np.maximum(-(per_column * columns + per_row * rows + constant), 0) / max(camera_height, 1e-6)
            with np.errstate(divide="ignore"):
                depths.append(1 / np.abs(np.where(nearest < 0, land, closeness)).astype(np.float32))
            triangles.append(nearest)
        seen = np.stack(triangles)
        return PreviewMasks(np.stack(depths), numbers[seen], is_road[seen])

    def _views(self, frame: int, scale: int) -> Iterator[tuple[Floats, NDArray[np.int32], NDArray[np.float32]]]:
        """For each camera: ego_from_pixel [3, 4], and the two results of `rasterise`."""
        width, height = self._size[0] * scale, self._size[1] * scale
        views = zip(self._scene.rig.cameras, self._seen.cameras_from_world(frame), self._meshes(frame), strict=True)
        for camera, camera_from_world, mesh in views:
            pixel_from_camera = _pixel_from_camera(camera, width, height)
            pixel_from_world = (pixel_from_camera @ camera_from_world)[:3]
            ego_from_pixel = (camera.ego_from_camera @ np.linalg.inv(pixel_from_camera))[:3]
            nearest, closeness = rasterise(mesh.corners, pixel_from_world, mesh.surface, width, height)
            yield ego_from_pixel, nearest, closeness

    def _mesh(self, frame: int) -> Mesh:
        """Every camera's mesh has these triangles in this order; only their corners differ."""
        return self._meshes(frame)[0]

    def _frame_meshes(self, frame: int) -> list[Mesh]:
        seen = self._seen.boxes(frame)
        meshes = {boxes: self._mesh_with(boxes, frame) for boxes in set(seen)}
        return [meshes[boxes] for boxes in seen]

    def _mesh_with(self, boxes: Boxes, frame: int) -> Mesh:
        boxes = boxes[~boxes.is_ego]
        ground, scenery = self._backdrop.layers(self._scene.ego.position[frame])
        numbers = np.array([self._numbers[track] for track in boxes.track], np.int32)
        return Mesh.join([ground, road_users(boxes, numbers), scenery])


def _pixel_from_camera(camera: Camera, width: int, height: int) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3] = camera.intrinsics_at(width, height)
    return matrix
