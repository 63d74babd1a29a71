"""Each log as a `Scene`, with a frame for each turn of the LiDAR."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from bridge.scene import Annotations, Boxes, Camera, Captures, FileBytes, Origin, Part, Poses, Rig, Scene, Shots, Sweep
from bridge.scene.poses import Floats
from bridge.scene.rig import load_rig
from bridge.scene.tables import Columns
from bridge.scene.timing import DEFAULT_FPS, frame_times
from bridge.scene.weather import UNSTATED
from bridge.sources.datasets import sweep_logs as logs
from bridge.sources.datasets.av2 import POSE_FILE, log, log_folders
from bridge.sources.datasets.av2.log import Stamps, Trajectory
from bridge.sources.datasets.av2.vector_map import find_map, read_map
from bridge.sources.datasets.base import unknown_scene
from bridge.sources.datasets.folders import scenes_in_split, split_of_folder

AXLE_HEIGHT_M = 0.33
"""The data set's vehicle frame starts this far above the ground, on which a scene's ego frame lies."""
_EGO_SIZE, _EGO_AHEAD_M = (4.877, 2.0, 1.473), 1.42


class Argoverse2:
    """A `Dataset` whose scenes are named as their logs."""

    name = "av2"

    def __init__(self, path: Path) -> None:
        self._root, self._folders = path, dict[str, Path]()
        for folder in log_folders(path):
            folder = folder.resolve() if folder.name in ("", "..") else folder
            self._folders.setdefault(folder.name, folder)

    def scenes(self, split: str | None = None) -> list[str]:
        splits = {name: split_of_folder(folder.parent) for name, folder in self._folders.items()}
        return scenes_in_split(splits, split, self._root)

    def seconds(self, scene: str) -> float:
        found = _Log.of(self._folder(scene))
        return float(found.seconds(found.stamps)[-1])

    def read(self, scene: str, fps: float = DEFAULT_FPS, seconds: float | None = None) -> Scene:
        return _build_scene(_Log.of(self._folder(scene)), fps, seconds)

    def _folder(self, scene: str) -> Path:
        if scene not in self._folders:
            raise unknown_scene(scene, self.scenes(), self._root)
        return self._folders[scene]


@dataclass(frozen=True, eq=False)
class _Log:
    folder: Path
    trajectory: Trajectory
    cuboids: Columns | None
    sweeps: dict[int, Path]
    stamps: Stamps
    """Of the annotations; without any, of the sweeps; without those, ten a second along the poses."""

    @classmethod
    def of(cls, folder: Path) -> "_Log":
        trajectory, cuboids = log.read_trajectory(folder), log.annotation_table(folder)
        sweeps = log.stamped_files(folder / "sensors" / "lidar", "feather")
        stamps = np.array(list(sweeps), np.int64)
        stamps = stamps[trajectory.covers(stamps)]
        if cuboids:
            labelled = cuboids.values("timestamp_ns", pa.int64())
            cuboids.require(trajectory.covers(labelled), f"{POSE_FILE} does not reach the timestamp {{}}", labelled)
            # A sweep in between that has no cuboid saw no object.
            stamps = np.union1d(labelled, stamps[(stamps > labelled.min()) & (stamps < labelled.max())])
        elif not len(stamps):
            steps = frame_times(np.ptp(trajectory.stamps) / 1e9, DEFAULT_FPS)
            stamps = trajectory.stamps[0] + np.round(steps * 1e9).astype(np.int64)
        return cls(folder, trajectory, cuboids, sweeps, stamps)

    def seconds(self, stamps: Stamps) -> Floats:
        return (stamps - self.stamps[0]) / 1e9

    def posed(self, files: dict[int, Path]) -> tuple[Stamps, list[FileBytes], Poses]:
        """The files that the trajectory reaches, with their times and the vehicle's poses then."""
        stamps = np.array(list(files), np.int64)
        stamps = stamps[self.trajectory.covers(stamps)]
        return stamps, [FileBytes(files[stamp]) for stamp in stamps.tolist()], self.trajectory.at(stamps)

    def shots(self, camera: Camera) -> Shots:
        """A picture shows the nearest sweep's boxes, from the pose at which it was taken."""
        folder = self.folder / "sensors" / "cameras" / camera.name
        stamps, pictures, poses = self.posed(log.stamped_files(folder, "jpe?g|png"))
        box_time_s = self.seconds(self.stamps[logs.nearest(self.stamps, stamps)])
        return Shots(self.seconds(stamps), pictures, _on_ground(poses).matrices(), box_time_s)


def _on_ground(axle: Poses) -> Poses:
    return logs.shifted(axle, (0, 0, -AXLE_HEIGHT_M))


def _above_ground(camera: Camera) -> Camera:
    mount = camera.ego_from_camera.copy()
    mount[2, 3] += AXLE_HEIGHT_M
    return replace(camera, ego_from_camera=mount)


def _build_scene(found: _Log, fps: float, seconds: float | None) -> Scene:
    folder, trajectory, sweep_s = found.folder, found.trajectory, found.seconds(found.stamps)
    time_s = logs.scene_times(sweep_s, fps, seconds)
    ego = _on_ground(logs.poses_at(found.seconds(trajectory.stamps), trajectory.poses, time_s))
    labels = log.read_cuboids(found.cuboids, found.stamps, trajectory) if found.cuboids else Boxes.empty()
    annotations = Annotations(sweep_s, labels)
    boxes = logs.scene_boxes(annotations, time_s, ego, _EGO_SIZE, _EGO_AHEAD_M, folder)

    cameras = tuple(map(_above_ground, log.read_cameras(folder)))
    rig = Rig(cameras, "av2") if cameras else load_rig("av2")
    stamps, files, poses = found.posed(found.sweeps)
    turns = zip(files, found.seconds(stamps).tolist(), poses.matrices(), strict=True)
    sweeps = [Sweep(file, "av2", taken_s, pose) for file, taken_s, pose in turns]
    shots = [found.shots(camera) for camera in rig.cameras]
    map_file = find_map(folder)
    present: dict[Part, object] = {
        "map": map_file,
        "images": any(camera.pictures for camera in shots),
        "calibration": cameras,
        "boxes": found.cuboids,
        "lidar": sweeps,
    }
    calibration = [folder / name for name in log.CALIBRATION_FILES] if cameras else []
    origin = Origin(
        files=(
            folder / POSE_FILE,
            *filter(None, [found.cuboids.file if found.cuboids else None, map_file]),
            *calibration,
        ),
        ego=logs.EGO,
        notes=("Argoverse 2 states no time of day or weather; prompts name only what --weather gives.",),
        absent=tuple(part for part, there in present.items() if not there),
    )
    captures = Captures.nearest(time_s, fps, ego, shots, sweeps, annotations)
    elements = read_map(map_file) if map_file else ()
    return Scene(fps, time_s, ego, boxes, rig, elements, ((0.0, UNSTATED),), origin, captures=captures)
