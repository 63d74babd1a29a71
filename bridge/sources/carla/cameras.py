"""The rig of the cameras that are attached to the ego, and the cameras for a rig."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.scene import Camera, Poses, Rig
from bridge.scene.poses import Floats
from bridge.scene.rig import BODY_FROM_OPENCV, MAX_CAMERAS, CameraConfig
from bridge.sources.carla.axes import pose_of, poses_from_carla
from bridge.sources.carla.remarks import Remarks
from generator.config import validate
from generator.errors import InputError

RGB_CAMERA = "sensor.camera.rgb"
_RIGID_M = 0.02
_OPENCV = np.block([[BODY_FROM_OPENCV, np.zeros((3, 1))], [np.array([0, 0, 0, 1.0])]])
"""[4, 4] body_from_camera."""


def pinhole(name: str, attributes: Mapping[str, str], ego_from_camera: Floats) -> Camera:
    """The camera that a sensor with these attributes is."""
    lens = {"width": "image_size_x", "height": "image_size_y", "fov_deg": "fov"}
    fields = {"name": name, "position": (0, 0, 0)} | {key: attributes.get(theirs) for key, theirs in lens.items()}
    camera = validate(CameraConfig, fields, None).build()
    return Camera(name, camera.width, camera.height, camera.intrinsics, ego_from_camera)


def sensor_for(camera: Camera) -> tuple[dict[str, str], Floats]:
    """The attributes and the [4, 4] ego_from_sensor of the CARLA camera nearest to `camera`."""
    fov_deg = math.degrees(2 * math.atan(camera.width / 2 / camera.intrinsics[0, 0]))
    attributes = {"role_name": camera.name, "image_size_x": camera.width, "image_size_y": camera.height, "fov": fov_deg}
    return {key: str(value) for key, value in attributes.items()}, camera.ego_from_camera @ _OPENCV.T


class AttachedCameras:
    """Every RGB camera that has been seen on the ego, in order of appearance."""

    def __init__(self, notes: Remarks) -> None:
        self.rig: Rig | None = None
        self.sensors: dict[str, Any] = {}
        """By camera name."""
        self._cameras: dict[str, Camera] = {}
        self._notes, self._loose = notes, set[str]()

    def add(self, sensor: Any, snapshot: Any, ego: Poses) -> None:
        attributes = sensor.attributes
        name = self._free_name(attributes.get("role_name", ""), snapshot)
        try:
            if name not in self._cameras and len(self._cameras) == MAX_CAMERAS:
                raise InputError(f"a rig has at most {MAX_CAMERAS} cameras")
            self._cameras[name] = pinhole(name, attributes, _mount(snapshot.find(sensor.id), ego))
        except InputError as error:
            self._notes.add(f"A camera is left out of the rig: {error}", f"id {sensor.id}")
            return
        if float(attributes.get("lens_circle_multiplier", 0)):
            lens = ", ".join(f"{key}={value}" for key, value in sorted(attributes.items()) if key.startswith("lens_"))
            self._notes.add(f"A camera has lens distortion, and the rig treats it as a pinhole: {lens}", name)
        self.sensors[name], self.rig = sensor, Rig(tuple(self._cameras.values()))

    def check_mounts(self, snapshot: Any, ego: Poses) -> None:
        for name, sensor in self.sensors.items():
            state = None if name in self._loose else snapshot.find(sensor.id)
            if state and np.abs(_mount(state, ego) - self._cameras[name].ego_from_camera).max() > _RIGID_M:
                self._loose.add(name)
                self._notes.add("A camera moves on the ego, as on a spring arm; the rig keeps its first mount", name)

    def _free_name(self, role: str, snapshot: Any) -> str:
        """A camera takes over the name of one that is gone, since scripts change a camera by spawning it again."""
        stem = re.sub(r"[^A-Za-z0-9]+", "_", role).strip("_")[:80] or "camera"
        known = {name.casefold(): name for name in self.sensors}
        names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(known) + 2))
        spelt = (known.get(name.casefold(), name) for name in names)
        return next(name for name in spelt if name not in self.sensors or not snapshot.has_actor(self.sensors[name].id))


def _mount(sensor_state: Any, ego: Poses) -> Floats:
    """[4, 4] ego_from_camera. CARLA tells only where a sensor is in the world."""
    world_from_sensor = poses_from_carla(pose_of(sensor_state.get_transform())).matrices()[0]
    return np.linalg.inv(ego.matrices()[0]) @ world_from_sensor @ _OPENCV
