"""Pinhole cameras, and rigs read from YAML."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bridge.scene.poses import Floats, quaternion_from_euler, rotation_matrices
from generator.config import Config, find_config, read_config

LayoutStyle = Literal["nuscenes", "waymo", "av2"]
MAX_CAMERAS = 32
DEFAULT_RIG = "nuscenes"

# Columns: OpenCV's right, down and forward, in a frame whose x is forward, y left and z up.
BODY_FROM_OPENCV = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])


def _usable_as_file_name(name: str) -> str:
    if not name or name[0] in ".-" or not all(char.isalnum() or char in "_-. " for char in name):
        raise ValueError("a camera's name becomes a file name: use letters, digits, spaces and _ - . only")
    return name


CameraName = Annotated[str, Field(max_length=100), AfterValidator(_usable_as_file_name)]
Pixels = Annotated[int, Field(ge=16, le=8192)]


def check_unique_names(names: list[str]) -> None:
    """Raises ValueError if two cameras would write the same file, on any file system."""
    folded = [name.casefold() for name in names]
    for name in names:
        if folded.count(name.casefold()) > 1:
            raise ValueError(f"two cameras are named {name!r}")


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera with OpenCV's axes: x right, y down, z forward."""

    name: str
    width: int
    height: int
    intrinsics: Floats
    """[3, 3], in pixels at this width and height."""
    ego_from_camera: Floats
    """[4, 4]."""

    def intrinsics_at(self, width: float, height: float) -> Floats:
        """[3, 3] for the same view stretched to another size."""
        return self.intrinsics * np.array([[width / self.width], [height / self.height], [1.0]])


@dataclass(frozen=True, eq=False)
class Rig:
    """The ego's cameras, and the style in which their layout images are drawn."""

    cameras: tuple[Camera, ...]
    style: LayoutStyle = "nuscenes"

    def ego_from_cameras(self) -> Floats:
        """[V, 4, 4]."""
        return np.stack([camera.ego_from_camera for camera in self.cameras])

    def cameras_from_world(self, world_from_ego: Floats) -> Floats:
        """[V, 4, 4] for one pose of the ego, or one for each camera."""
        return np.linalg.inv(world_from_ego @ self.ego_from_cameras()).astype(np.float64, copy=False)


class CameraConfig(Config):
    """One camera, as a rig file gives it."""

    name: CameraName
    width: Pixels
    height: Pixels
    position: tuple[float, float, float]
    """Metres in the ego frame: forward, left, up."""
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    roll_deg: float = 0.0
    fov_deg: float | None = Field(None, ge=1, le=170)
    """Horizontal field of view."""
    focal_px: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] | None = None
    principal_px: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _one_lens(self) -> Self:
        if (self.fov_deg is None) == (self.focal_px is None):
            raise ValueError("give either fov_deg or focal_px")
        return self

    def build(self) -> Camera:
        fx, fy = self.focal_px or (self.width / 2 / math.tan(math.radians(self.fov_deg or 0) / 2),) * 2
        cx, cy = self.principal_px or (self.width / 2, self.height / 2)
        turn = quaternion_from_euler(*np.radians([self.yaw_deg, self.pitch_deg, self.roll_deg]))
        ego_from_camera = np.eye(4)
        ego_from_camera[:3, :3] = rotation_matrices(turn) @ BODY_FROM_OPENCV
        ego_from_camera[:3, 3] = self.position
        intrinsics = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
        return Camera(self.name, self.width, self.height, intrinsics, ego_from_camera)


class RigConfig(Config):
    """A rig file."""

    style: Annotated[LayoutStyle, BeforeValidator(lambda name: str(name).lower())] = "nuscenes"
    cameras: list[CameraConfig] = Field(min_length=1, max_length=MAX_CAMERAS)

    @model_validator(mode="after")
    def _unique_names(self) -> Self:
        check_unique_names([camera.name for camera in self.cameras])
        return self


def load_rig(name_or_path: str | Path = DEFAULT_RIG) -> Rig:
    """A shipped rig (`nuscenes`, `waymo`, `av2`, `front`) or the user's YAML file."""
    config = read_config(RigConfig, find_config("rigs", name_or_path))
    return Rig(tuple(camera.build() for camera in config.cameras), config.style)
