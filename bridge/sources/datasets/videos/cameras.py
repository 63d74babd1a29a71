"""Stand-in cameras for videos without calibration. They put the views in order; nothing is measured with them."""

import re
from pathlib import Path

from bridge.scene import Camera
from bridge.scene.rig import CameraConfig
from generator.config import validate

_DEFAULT_FOV_DEG, _POSITION = 65.0, (1.72, 0.0, 1.51)
_LEFT_YAW_DEG = {"front": 55.0, "cross": 70.0, "rear": 150.0, "back": 110.0}


def stand_in(name: str, width: int, height: int, file: Path) -> Camera:
    """Looks where its name says, as in `camera_rear_left_70fov`, and else ahead."""
    words = re.findall(r"[a-z]+", name.lower())
    side = ("left" in words) - ("right" in words)
    ahead_or_behind = 180.0 if {"rear", "back"} & set(words) else 0.0
    yaw_deg = side * next((_LEFT_YAW_DEG[word] for word in words if word in _LEFT_YAW_DEG), 90.0) or ahead_or_behind
    stated = re.search(r"(\d+)fov", name.lower())
    fov_deg = min(max(float(stated[1]), 1), 170) if stated else _DEFAULT_FOV_DEG
    fields = {"name": name, "width": width, "height": height, "yaw_deg": yaw_deg, "fov_deg": fov_deg}
    return validate(CameraConfig, fields | {"position": _POSITION}, file).build()
