"""The pictures and LiDAR files, and the tables that say when and from where each was taken."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bridge.exports.clip import Clip
from bridge.exports.nuscenes import lidar
from bridge.exports.nuscenes.samples import Samples
from bridge.exports.nuscenes.tables import Record, links, stamp, token
from bridge.scene import Poses
from bridge.scene.poses import Floats
from bridge.sources.datasets.nuscenes.supplement import captures_of
from bridge.sources.datasets.sweep_logs import poses_of
from generator.errors import InputError


@dataclass(frozen=True, eq=False)
class _Sensor:
    """With its N captures."""

    channel: str
    mount: Poses
    frames: NDArray[np.intp]
    time_s: Floats
    ego: Poses
    size: tuple[int, int] = (0, 0)
    intrinsics: Floats | None = None
    """None for the LiDAR."""


class Sensors:
    """The cameras that have pictures, and the LiDAR. The world is moved by `offset`."""

    def __init__(self, clip: Clip, samples: Samples, offset: Floats) -> None:
        self._clip, self._samples, self._offset = clip, samples, offset
        self._captures, self._key_frames = captures_of(clip.scene), set(samples.frames.tolist())
        self._cameras = {view: self._camera(view) for view in np.flatnonzero(clip.shown.any(axis=0)).tolist()}
        self._lidar = _Sensor(lidar.CHANNEL, lidar.MOUNT, samples.frames, samples.time_s, samples.ego)
        self._all = (*self._cameras.values(), self._lidar)

    def write_pictures(self, root: Path, progress: bool) -> None:
        wanted = np.zeros_like(self._clip.shown)
        for view, camera in self._cameras.items():
            wanted[camera.frames, view] = True
        for frame, views in self._clip.counted(self._clip.footage.jpegs(wanted), "nuscenes", progress):
            for view, data in enumerate(views):
                if data:
                    self._write(root, self._cameras[view], frame, data)

    def write_sweeps(self, root: Path, pixels: NDArray[np.int64]) -> NDArray[np.int64]:
        """Takes each box's visible pixels, and gives its count of points."""
        samples, counts = self._samples, []
        starts = np.searchsorted(samples.boxes.frame, np.arange(len(samples.frames) + 1))
        for frame, pose, *rows in zip(samples.frames, samples.ego.matrices(), starts, starts[1:], strict=False):
            own = slice(*rows)
            data, points = lidar.sweep_file(pose, samples.boxes[own], pixels[own], self._captures.sweeps[frame])
            self._write(root, self._lidar, frame, data)
            counts.append(points)
        return np.concatenate(counts)

    def sensors(self) -> Iterator[Record]:
        for sensor in self._all:
            modality = "lidar" if sensor is self._lidar else "camera"
            yield {"token": token("sensor", sensor.channel), "channel": sensor.channel, "modality": modality}

    def calibrations(self) -> Iterator[Record]:
        for sensor in self._all:
            yield {
                "token": token(self._clip.key, "calibration", sensor.channel),
                "sensor_token": token("sensor", sensor.channel),
                "translation": sensor.mount.position[0].tolist(),
                "rotation": sensor.mount.rotation[0].tolist(),
                "camera_intrinsic": [] if sensor.intrinsics is None else sensor.intrinsics.tolist(),
            }

    def ego_poses(self) -> Iterator[Record]:
        """As in nuScenes, each has the token of its capture."""
        for sensor in self._all:
            for row, own in enumerate(self._tokens(sensor)):
                yield {
                    "token": own,
                    "timestamp": stamp(sensor.time_s[row]),
                    "translation": (sensor.ego.position[row] + self._offset).tolist(),
                    "rotation": sensor.ego.rotation[row].tolist(),
                }

    def sample_data(self) -> Iterator[Record]:
        """A sweep belongs to the key frame after it, or else to the last."""
        for sensor in self._all:
            tokens, samples = self._tokens(sensor), np.searchsorted(self._samples.frames[:-1], sensor.frames)
            for row, frame in enumerate(sensor.frames.tolist()):
                yield links(tokens, row) | {
                    "sample_token": self._samples.tokens[samples[row]],
                    "ego_pose_token": tokens[row],
                    "calibrated_sensor_token": token(self._clip.key, "calibration", sensor.channel),
                    "timestamp": stamp(sensor.time_s[row]),
                    "fileformat": "pcd" if sensor is self._lidar else "jpg",
                    "is_key_frame": frame in self._key_frames,
                    "width": sensor.size[0],
                    "height": sensor.size[1],
                    "filename": self._file_name(sensor, frame),
                }

    def _camera(self, view: int) -> _Sensor:
        """A capture that serves several frames is there once, as a key frame if one of them is."""
        camera, size, captures = self._clip.scene.rig.cameras[view], self._clip.footage.sizes[view], self._captures
        if camera.name.upper() == lidar.CHANNEL:
            raise InputError(f"a camera cannot be named {camera.name}, which is the LiDAR", place="--to nuscenes")
        frames = np.append(self._samples.frames, np.flatnonzero(self._clip.shown[:, view]))
        frames = np.union1d(
            self._samples.frames, frames[np.unique(captures.time_s[frames, view], return_index=True)[1]]
        )
        mount, ego = poses_of(camera.ego_from_camera[None]), poses_of(captures.world_from_ego[frames, view])
        return _Sensor(
            camera.name, mount, frames, captures.time_s[frames, view], ego, size, camera.intrinsics_at(*size)
        )

    def _tokens(self, sensor: _Sensor) -> list[str]:
        return [token(self._clip.key, "capture", sensor.channel, frame) for frame in sensor.frames.tolist()]

    def _file_name(self, sensor: _Sensor, frame: int) -> str:
        folder = "samples" if frame in self._key_frames else "sweeps"
        suffix = "pcd.bin" if sensor is self._lidar else "jpg"
        return f"{folder}/{sensor.channel}/{self._clip.stem}__{sensor.channel}__{frame:06d}.{suffix}"

    def _write(self, root: Path, sensor: _Sensor, frame: int, data: bytes) -> None:
        (file := root / self._file_name(sensor, frame)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
