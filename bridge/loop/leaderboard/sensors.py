"""What `sensors()` asks for, and the readings of each step, in CARLA's axes and units."""

import math
import re
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict

from bridge.loop.leaderboard.geography import Globe, opendrive_text
from bridge.loop.leaderboard.pictures import BgraReader
from bridge.loop.observation import Briefing, Observation
from bridge.loop.pictures import PreviewImager
from bridge.loop.state import State
from bridge.scene import Camera, Rig
from bridge.scene.frames import scene_of_frames
from bridge.scene.poses import Floats
from bridge.scene.rig import BODY_FROM_OPENCV, MAX_CAMERAS, CameraConfig, Pixels
from bridge.sources.carla.axes import poses_from_carla
from generator.config import Config, validate
from generator.errors import InputError

CAMERA, GNSS, IMU = "sensor.camera.rgb", "sensor.other.gnss", "sensor.other.imu"
SPEEDOMETER, MAP = "sensor.speedometer", "sensor.opendrive_map"
SUPPLIED = (CAMERA, GNSS, IMU, SPEEDOMETER, MAP)
ON_BOARD_M = 10.0
"""A camera farther than this from the vehicle is a spectator's, whose view no model has learnt."""
GRAVITY = 9.81
_PLACE = "the agent's sensors()"

Reader = Callable[[Observation], Any]


class _Mount(Config):
    model_config = ConfigDict(extra="ignore")
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0
    roll: float = 0.0


class _Lens(_Mount):
    width: Pixels
    height: Pixels
    fov: float


class Sensors:
    def __init__(self, wanted: Any, briefing: Briefing, globe: Globe) -> None:
        """Refuses, by name, all that cannot be supplied."""
        _check(wanted, has_map=briefing.network_file is not None)
        self.cameras: list[Camera] = []
        """Those on board."""
        self.warnings: list[str] = []
        self._briefing, self._globe = briefing, globe
        self._readers: dict[Any, Reader] = {}
        for sensor in wanted:
            try:
                self._readers[sensor["id"]] = self._reader(sensor)
            except InputError as error:
                raise InputError(str(error), place=f"{_PLACE}, {sensor['id']!r}") from None

    def read(self, seen: Observation) -> dict[Any, Any]:
        """By id. Each step gets new arrays, which the agent may change."""
        return {name: reader(seen) for name, reader in self._readers.items()}

    def _reader(self, sensor: Mapping[str, Any]) -> Reader:
        kind, file = sensor["type"], self._briefing.network_file
        if kind == SPEEDOMETER:
            return lambda seen: {"speed": np.float64(seen.ego.speed)}
        if kind == MAP and file is not None:
            text = opendrive_text(file)
            return lambda seen: {"opendrive": text}
        mount = validate(_Lens if kind == CAMERA else _Mount, dict(sensor), None)
        pose = poses_from_carla([mount.x, mount.y, mount.z, mount.pitch, mount.yaw, mount.roll])
        ego_from_sensor = pose.matrices()[0]
        # A CARLA vehicle's origin is on the ground under its middle.
        ego_from_sensor[:2, 3] += self._briefing.vehicle.centre[:2]
        if isinstance(mount, _Lens):
            return self._camera(str(sensor["id"]), mount, ego_from_sensor)
        if kind == IMU:
            return _Imu(ego_from_sensor)
        return lambda seen: self._globe.locate((seen.ego.world_from_ego @ ego_from_sensor)[:3, 3])

    def _camera(self, sensor_id: str, lens: _Lens, ego_from_sensor: Floats) -> Reader:
        stem = re.sub(r"[^\w-]+", "_", sensor_id).lstrip("-")[:80] or "camera"
        names = (stem, *(f"{stem}_{number}" for number in range(2, MAX_CAMERAS + 2)))
        name = next(name for name in names if name.casefold() not in {one.name.casefold() for one in self.cameras})
        fields = {"name": name, "width": lens.width, "height": lens.height, "fov_deg": lens.fov, "position": (0, 0, 0)}
        ego_from_sensor[:3, :3] = ego_from_sensor[:3, :3] @ BODY_FROM_OPENCV
        camera = replace(validate(CameraConfig, fields, None).build(), ego_from_camera=ego_from_sensor)
        if (away_m := math.hypot(lens.x, lens.y, lens.z)) <= ON_BOARD_M:
            self.cameras.append(camera)
            return BgraReader((lens.width, lens.height), lambda seen: seen.frames[name])
        self.warnings.append(f"the camera {sensor_id!r} is {away_m:g} m from the ego, so it shows the shaded preview")
        return BgraReader((lens.width, lens.height), _Spectator(camera, self._briefing).view)


def _check(wanted: Any, has_map: bool) -> None:
    if not isinstance(wanted, list | tuple):
        raise InputError(f"must return a list of dicts, not {reprlib.repr(wanted)}", place=_PLACE)
    for row, sensor in enumerate(wanted):
        if not (isinstance(sensor, Mapping) and "type" in sensor and isinstance(sensor.get("id"), str | int)):
            raise InputError(f"entry {row} is not a dict with a type and an id", place=_PLACE)
        if any(sensor["id"] == other["id"] for other in wanted[:row]):
            raise InputError(f"two sensors have the id {sensor['id']!r}", place=_PLACE)
    if refused := [f"{sensor['id']!r} ({sensor['type']})" for sensor in wanted if sensor["type"] not in SUPPLIED]:
        raise InputError(f"cannot supply {', '.join(refused)}; there are only {', '.join(SUPPLIED)}", place=_PLACE)
    if not has_map and (maps := [sensor["id"] for sensor in wanted if sensor["type"] == MAP]):
        cause = f"cannot supply {maps[0]!r} ({MAP}), since the source has no OpenDRIVE file; --map names one"
        raise InputError(cause, place=_PLACE)
    if sum(sensor["type"] == CAMERA for sensor in wanted) > MAX_CAMERAS:
        raise InputError(f"a rig has at most {MAX_CAMERAS} cameras", place=_PLACE)


class _Spectator:
    def __init__(self, camera: Camera, briefing: Briefing) -> None:
        self._rig, self._briefing = Rig((camera,)), briefing
        self._imager: PreviewImager | None = None

    def view(self, seen: Observation) -> NDArray[np.uint8]:
        if self._imager is None:
            like = replace(scene_of_frames([seen.truth.frame], self._briefing.fps, self._rig), map=self._briefing.map)
            self._imager = PreviewImager(like)
        return self._imager.step(seen.truth.frame).views[0]


class _Imu:
    """Acceleration with gravity's reaction, rates of turn, and the compass: radians clockwise from north."""

    def __init__(self, ego_from_sensor: Floats) -> None:
        self._turn, self._arm = ego_from_sensor[:3, :3], ego_from_sensor[:3, 3]
        self._before: State | None = None

    def __call__(self, seen: Observation) -> Floats:
        ego, before, self._before = seen.ego, self._before, seen.truth
        spin, world_from_ego = ego.angular_velocity, ego.world_from_ego[:3, :3]
        felt = ego.acceleration + GRAVITY * world_from_ego[2] + np.cross(spin, np.cross(spin, self._arm))
        if before is not None:
            felt += np.cross(spin - before.ego.angular_velocity, self._arm) / (seen.time_s - before.time_s)
        east, north, _ = world_from_ego @ self._turn[:, 0]
        # Mirroring y changes the sign of a vector's y, but of a rotation's x and z.
        mirrored = [*(felt @ self._turn * (1, -1, 1)), *(spin @ self._turn * (-1, 1, -1))]
        return np.array([*mirrored, math.atan2(east, north) % math.tau])
