"""The scene's pinhole cameras as the f-theta cameras of a DriveWorks rig, under the names that Cosmos knows."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from bridge.scene import Camera, Rig
from bridge.scene.poses import Floats
from bridge.scene.rig import BODY_FROM_OPENCV

SIZE = (1280, 720)
"""Cosmos renders at this size, and scales a lens wrongly if it has to change the aspect ratio."""
HEADINGS_DEG = {
    "camera:front:wide:120fov": 0,
    "camera:cross:left:120fov": 67,
    "camera:cross:right:120fov": -67,
    "camera:rear:left:70fov": 150,
    "camera:rear:right:70fov": -150,
    "camera:rear:tele:30fov": 180,
    "camera:front:tele:30fov": 0,
}
"""Roughly where each looks, left being positive."""
MAX_TURN_DEG = 50.0
_DEGREE = 5


@dataclass(frozen=True)
class Sensor:
    entry: dict[str, Any]
    """Of the rig's `sensors`."""
    error_px: float
    """The most by which its lens differs from the pinhole inside the picture."""


def sensors(rig: Rig) -> list[Sensor]:
    """In the rig's order."""
    return [_sensor(camera, name) for camera, name in zip(rig.cameras, _names(rig), strict=True)]


def _names(rig: Rig) -> list[str]:
    """The closest pair of camera and name first. A camera that is left over keeps its own name."""
    x, y = rig.ego_from_cameras()[:, :2, 2].T
    turns = np.abs((np.degrees(np.arctan2(y, x))[:, None] - list(HEADINGS_DEG.values()) + 180) % 360 - 180)
    # The front tele camera is only for a second one that looks ahead.
    turns[:, -1] += MAX_TURN_DEG - 10
    names = [f"camera:{view}:{re.sub('[ _]', ':', camera.name.lower())}" for view, camera in enumerate(rig.cameras)]
    while turns.min() <= MAX_TURN_DEG:
        view, slot = np.unravel_index(turns.argmin(), turns.shape)
        names[view], turns[view], turns[:, slot] = list(HEADINGS_DEG)[slot], np.inf, np.inf
    return names


def _sensor(camera: Camera, name: str) -> Sensor:
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics_at(*SIZE).tolist()
    across, down = max(cx, SIZE[0] - cx), max(cy, SIZE[1] - cy)
    # Cosmos inverts the polynomial out to the corner's distance without regard to `linear-c`.
    coefficients, error_px = _fit(fy, float(np.hypot(across * max(fy / fx, 1), down)))
    properties = {"Model": "ftheta", "cx": cx, "cy": cy, "width": SIZE[0], "height": SIZE[1]}
    properties |= {
        "polynomial": " ".join(map(repr, coefficients.tolist())),
        "polynomial-type": "pixeldistance-to-angle",
    }
    properties |= {"linear-c": fx / fy, "linear-d": 0.0, "linear-e": 0.0}
    entry = {
        "name": name,
        "source_name": camera.name,
        "properties": {key: str(value) for key, value in properties.items()},
        "nominalSensor2Rig_FLU": {
            "t": camera.ego_from_camera[:3, 3].tolist(),
            "roll-pitch-yaw": _roll_pitch_yaw_deg(camera.ego_from_camera[:3, :3] @ BODY_FROM_OPENCV.T),
        },
    }
    return Sensor(entry, error_px * max(fx / fy, 1))


def _fit(focal_px: float, reach_px: float) -> tuple[Floats, float]:
    """The ray's angle as a polynomial of the distance from the principal point, and its largest error in pixels."""
    share = (1 - np.cos(np.linspace(0, np.pi, 200))) / 2
    angle = np.arctan(share * reach_px / focal_px)
    pixels_per_radian = focal_px / np.cos(angle) ** 2
    fitted = polynomial.polyfit(share, angle, range(1, _DEGREE + 1), w=pixels_per_radian)
    error_px = np.abs((polynomial.polyval(share, fitted) - angle) * pixels_per_radian).max()
    return fitted / reach_px ** np.arange(_DEGREE + 1), float(error_px)


def _roll_pitch_yaw_deg(turn: Floats) -> list[float]:
    """Of Rz(yaw) Ry(pitch) Rx(roll). The roll takes up what the yaw leaves, so it holds looking straight down too."""
    yaw = np.arctan2(turn[1, 0], turn[0, 0])
    across = np.cos(yaw) * turn[1] - np.sin(yaw) * turn[0]
    pitch, roll = np.arctan2(-turn[2, 0], np.hypot(turn[0, 0], turn[1, 0])), np.arctan2(-across[2], across[1])
    return np.degrees([roll, pitch, yaw]).tolist()
