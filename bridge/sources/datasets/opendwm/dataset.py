"""Each package as a `Scene` that has cameras, poses, layout images and prompts, but no boxes or map."""

from pathlib import Path

import numpy as np

from bridge.scene import Boxes, Camera, Captures, FileBytes, Origin, Part, Rig, Scene, Shots
from bridge.scene.captures import Prepared
from bridge.scene.poses import Floats
from bridge.scene.timing import DEFAULT_FPS
from bridge.scene.weather import UNSTATED
from bridge.sources.datasets.base import unknown_scene
from bridge.sources.datasets.folders import scenes_in_split, split_of_folder
from bridge.sources.datasets.opendwm import package_files
from bridge.sources.datasets.opendwm.cameras import is_calibrated, read_cameras
from bridge.sources.datasets.opendwm.package import Frame, read_package
from bridge.sources.datasets.sweep_logs import poses_at, poses_of, scene_times
from generator.errors import InputError


class Packages:
    """A `Dataset`. A package is named after its folder."""

    name = "opendwm"

    def __init__(self, path: Path) -> None:
        self._root = path if path.is_dir() else path.parent
        self._files = {
            "/".join(file.parent.relative_to(self._root).parts) or self._root.name: file for file in package_files(path)
        }

    def scenes(self, split: str | None = None) -> list[str]:
        return scenes_in_split({name: split_of_folder(Path(name).parent) for name in self._files}, split, self._root)

    def seconds(self, scene: str) -> float:
        stamps = [frame.timestamp for frame in read_package(self._file(scene)).values()]
        return stamps[-1] - stamps[0]

    def read(self, scene: str, fps: float = DEFAULT_FPS, seconds: float | None = None) -> Scene:
        numbered = read_package(file := self._file(scene))
        frames = list(numbered.values())
        own_s = np.array([frame.timestamp for frame in frames]) - frames[0].timestamp
        world_from_ego = np.array([frame.ego_pose or np.eye(4) for frame in frames])
        time_s = scene_times(own_s, fps, seconds)
        ego = poses_at(own_s, poses_of(world_from_ego), time_s)
        cameras, notes = read_cameras(numbered, file)
        calibrated = all(map(is_calibrated, frames[0].camera_infos.values()))
        shots = [_shots(frames, camera, own_s, world_from_ego, calibrated, file) for camera in cameras]
        captures = Captures.nearest(time_s, fps, ego, shots)
        if not (covered := captures.has_layout.all(axis=1)).all():
            gap_s = time_s[np.argmin(covered)]
            raise InputError(
                f"has no frame near {gap_s:g} s; give its own rate, --fps {1 / np.diff(own_s).max():.3g}", file
            )
        present: dict[Part, object] = {"map": False, "images": captures.has_picture.any(), "calibration": calibrated}
        present |= {"boxes": False, "poses": frames[0].ego_pose, "lidar": False}
        absent = tuple(part for part, there in present.items() if not there)
        origin = Origin((file,), notes=("The layout images and prompts are the package's own.", *notes), absent=absent)
        return Scene(fps, time_s, ego, Boxes.empty(), Rig(cameras), (), ((0.0, UNSTATED),), origin, captures=captures)

    def _file(self, scene: str) -> Path:
        if scene not in self._files:
            raise unknown_scene(scene, self.scenes(), self._root)
        return self._files[scene]


def _shots(
    frames: list[Frame], camera: Camera, time_s: Floats, world_from_ego: Floats, calibrated: bool, file: Path
) -> Shots:
    """A camera that moves on the car is taken as a fixed one on a car that moves so."""

    def picture(name: str | None) -> FileBytes | None:
        if name is not None and not (file.parent / name).is_file():
            raise InputError(f"names the picture {name}, which is not there", file)
        return None if name is None else FileBytes(file.parent / name)

    views = [frame.camera_infos[camera.name] for frame in frames]
    if calibrated:
        world_from_ego = (
            world_from_ego @ np.array([view.extrin for view in views]) @ np.linalg.inv(camera.ego_from_camera)
        )
    layouts = [Prepared(picture(view.boxes), picture(view.hdmap), view.image_description or "") for view in views]
    return Shots(time_s, [picture(view.rgb) for view in views], world_from_ego, layouts=layouts)
