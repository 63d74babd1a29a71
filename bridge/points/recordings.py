"""Where a scene's points come from: a data set's LiDAR, or the depth pictures of an output folder."""

from functools import lru_cache
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.jobs.output import MAX_RUN_BYTES, RUN_FILE, SCENE_FOLDER
from bridge.points.measuring import Measured, from_depth, from_returns, views_of
from bridge.points.splatting import Plane
from bridge.scene import Annotations, FileBytes, Reference, Scene, VideoFrame
from bridge.scene.folder import HEADER, read_json, read_scene
from bridge.scene.poses import Floats, transform_points
from bridge.scene.tracks import Tracks
from bridge.scene.views import Views
from bridge.sources.datasets import read_points
from bridge.sources.footage import read_pictures
from generator.errors import InputError

MADE_BY_MODEL = "made by the model"
"""What `run.json` says of such a `depth/`."""
MODEL_DEPTH = "model_depth"
"""The `kind` of its points."""
NOT_MEASURED = "the source's depth and video were made by a model, not measured, so its errors carry over"
_BLOCK_FRAMES, _BLOCKS_KEPT = 24, 3
_EGO_MARGIN_M = np.array([0.3, 0.3, 1.2])
"""Around the ego's box: its mirrors, and the sensors on its roof."""
_USUAL_EGO = np.array([1.4, 0.0, 0.8]), np.array([4.8, 2.0, 1.6])
"""The centre and size of a box for a source that has none."""


class NoPoints(InputError):
    """The source has nothing to make points of."""


class Recording(Protocol):
    scene: Scene
    """As it was recorded, with the cameras that saw it."""
    kind: str
    """What its points are made of, for the user."""
    frames: NDArray[np.intp]
    """Those of the scene's that can be measured, rising."""

    def measure(self, frame: int, size: tuple[int, int]) -> Measured:
        """With the colours of pictures of that width and height."""
        ...


class Footage(Recording, Protocol):
    """A recording whose pictures are stored."""

    def pictures(self, frame: int) -> list[Reference | None]:
        """One for each camera, or None where it has none."""
        ...


def open_recording(scene: Scene) -> Footage:
    """Raises `NoPoints`, with the reason, unless the scene has LiDAR and pictures or was stored beside depth."""
    if (folder := output_of(scene)) and (folder / "depth").is_dir():
        kind = _depth_kind(folder)
        if kind != MODEL_DEPTH or not _has_sweeps(scene):
            return DepthFolder(folder, kind)
    if not _has_sweeps(scene):
        raise NoPoints(
            "the source has no LiDAR or depth to make points of; a data set with its LiDAR has, and so has an output "
            "of `simreal convert --to preview`"
        )
    return Lidar(scene)


def output_of(scene: Scene) -> Path | None:
    """The output folder from which the scene was loaded, if any."""
    stored = next((file.absolute().parent for file in scene.origin.files if file.name == HEADER), None)
    return stored.parent if stored and stored.name == SCENE_FOLDER else None


def _has_sweeps(scene: Scene) -> bool:
    return scene.captures is not None and any(scene.captures.sweeps)


def _depth_kind(folder: Path) -> str:
    run = read_json(folder / RUN_FILE, MAX_RUN_BYTES) if (folder / RUN_FILE).exists() else None
    return MODEL_DEPTH if isinstance(run, dict) and run.get("depth") == MADE_BY_MODEL else "depth"


class Lidar:
    """A data set's sweeps, in the frames that also have a picture."""

    kind = "lidar"

    def __init__(self, scene: Scene) -> None:
        if (captures := scene.captures) is None or not _has_sweeps(scene):
            raise NoPoints("the source has no LiDAR")
        if not scene.origin.cameras_known:
            raise NoPoints("the source has LiDAR, but not the calibration and poses that place it in the pictures")
        has_sweep = np.array([sweep is not None for sweep in captures.sweeps])
        self.frames = np.flatnonzero(has_sweep & captures.has_picture.any(axis=1))
        if not len(self.frames):
            raise NoPoints("the source has LiDAR, but no picture of the same frame to colour it from")
        self.scene, self._captures, self._seen = scene, captures, Views(scene)
        self._tracks = Tracks(captures.annotations or Annotations(scene.time_s, scene.boxes))

    def measure(self, frame: int, size: tuple[int, int]) -> Measured:
        scene, sweep, there = self.scene, self._captures.sweeps[frame], self._captures.has_picture[frame]
        assert sweep is not None
        world = transform_points(sweep.world_from_points, read_points(sweep)[:, :3].astype(np.float64))
        world = world[np.isfinite(world).all(axis=1)]
        (boxes,) = self._tracks.moved(scene.boxes.at(frame), scene.time_s[frame], np.array([sweep.time_s]))
        views = [view for view, has in zip(views_of(scene, self._seen, frame, size), there, strict=True) if has]
        pictures = read_pictures(list(self._captures.pictures[frame, there]), size)
        outside = world[~self._on_ego(world, frame, sweep.time_s)]
        return from_returns(outside, sweep.world_from_points[:3, 3], boxes, views, pictures)

    def pictures(self, frame: int) -> list[Reference | None]:
        return list(self._captures.pictures[frame])

    def _on_ego(self, world: Floats, frame: int, time_s: float) -> NDArray[np.bool_]:
        scene, boxes = self.scene, self.scene.boxes.at(frame)
        ego_from_world, (center, size) = np.linalg.inv(scene.world_from_ego(frame)).astype(np.float64), _USUAL_EGO
        if len(own := boxes[boxes.is_ego]):
            center, size = transform_points(ego_from_world, own.pose.position)[0], own.size[0]
        driven = [np.interp(time_s, scene.time_s, axis) for axis in scene.ego.position.T] - scene.ego.position[frame]
        apart = np.abs(transform_points(ego_from_world, world - driven) - center)
        return np.asarray((apart < size / 2 + _EGO_MARGIN_M).all(axis=1))


class DepthFolder:
    """An output folder's `depth/` and `video/`. They belong to its scene as stored, whatever was made of that since."""

    def __init__(self, folder: Path, kind: str) -> None:
        self.scene, self.kind, self._folder = read_scene(folder / SCENE_FOLDER), kind, folder
        self.frames, self._seen = np.arange(self.scene.frames), Views(self.scene)
        self._block = lru_cache(_BLOCKS_KEPT)(self._read_block)
        for frame in (0, self.scene.frames - 1):
            for file in (*self._depth_files(frame), *(video.file for video in self._videos(frame))):
                if not file.is_file():
                    raise InputError("is missing, but points are made of every camera's depth and video", file)

    def measure(self, frame: int, size: tuple[int, int]) -> Measured:
        depths = [_resized(read_depth(file), size) for file in self._depth_files(frame)]
        pictures = self._block(frame // _BLOCK_FRAMES, size)[frame % _BLOCK_FRAMES]
        return from_depth(views_of(self.scene, self._seen, frame, size), pictures, depths)

    def pictures(self, frame: int) -> list[Reference | None]:
        return list(self._videos(frame))

    def _read_block(self, number: int, size: tuple[int, int]) -> NDArray[np.uint8]:
        """[frames, V, H, W, 3]. A video is decoded from its last key frame on, so one frame costs as much as many."""
        frames = self.frames[number * _BLOCK_FRAMES : (number + 1) * _BLOCK_FRAMES].tolist()
        pictures = read_pictures([video for frame in frames for video in self._videos(frame)], size)
        return pictures.reshape(len(frames), -1, *pictures.shape[1:])

    def _depth_files(self, frame: int) -> list[Path]:
        return [self._folder / "depth" / camera.name / f"{frame:06d}.png" for camera in self.scene.rig.cameras]

    def _videos(self, frame: int) -> list[VideoFrame]:
        return [VideoFrame(self._folder / "video" / f"{camera.name}.mp4", frame) for camera in self.scene.rig.cameras]


def read_depth(file: Path) -> Plane:
    """[H, W] in metres, infinite where there is none, from a PNG of 16-bit centimetres."""
    data = np.frombuffer(FileBytes(file).read_bytes(), np.uint8)
    picture = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if len(data) else None
    if picture is None or picture.dtype != np.uint16 or picture.ndim != 2:
        raise InputError("is not a depth picture: a PNG with one channel of 16 bits", file)
    return np.where(picture > 0, picture / np.float32(100), np.inf).astype(np.float32)


def _resized(depth: Plane, size: tuple[int, int]) -> Plane:
    """Blended within a surface only: a mean across an edge would hang in the air."""
    ways = cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR
    nearest, blended = (cv2.resize(1 / depth, size, interpolation=way) for way in ways)
    with np.errstate(divide="ignore"):
        return (1 / np.where(np.abs(blended - nearest) < 0.05 * nearest, blended, nearest)).astype(np.float32)
