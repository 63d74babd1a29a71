"""`data.json`, checked."""

from pathlib import Path, PureWindowsPath
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, RootModel

from bridge.scene.folder import read_json
from bridge.scene.rig import MAX_CAMERAS, CameraName, Pixels, check_unique_names
from bridge.scene.tables import MAX_COORDINATE_M
from generator.config import validate
from generator.errors import InputError

MAX_PACKAGE_BYTES = 256 << 20
_Row3 = tuple[float, float, float]
_Row4 = tuple[float, float, float, float]
_Matrix3 = tuple[_Row3, _Row3, _Row3]
_Matrix4 = tuple[_Row4, _Row4, _Row4, _Row4]


def _rigid(rows: _Matrix4) -> _Matrix4:
    turn = (matrix := np.array(rows))[:3, :3]
    is_rotation = np.abs(turn @ turn.T - np.eye(3)).max() < 2e-2 and np.linalg.det(turn) > 0
    if not is_rotation or np.abs(matrix[3] - (0, 0, 0, 1)).max() > 1e-6 or np.abs(matrix).max() >= MAX_COORDINATE_M:
        raise ValueError("is not a rotation and a translation")
    return (*rows[:3], (0, 0, 0, 1))


def _lens(rows: _Matrix3) -> _Matrix3:
    (fx, _, cx), (_, fy, cy), _ = rows
    if min(fx, fy) <= 0 or not np.allclose(rows, pinhole := ((fx, 0, cx), (0, fy, cy), (0, 0, 1)), atol=1e-6):
        raise ValueError("must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with fx and fy above 0")
    return pinhole


def _inside(name: str) -> str:
    """A package that was made on Windows has backslashes."""
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts or "\0" in name:
        raise ValueError("must be a path inside the package's folder")
    return path.as_posix()


_Pose = Annotated[_Matrix4, AfterValidator(_rigid)]
_File = Annotated[str, AfterValidator(_inside)]


class View(BaseModel):
    """One camera in one frame."""

    model_config = ConfigDict(allow_inf_nan=False)

    intrin: Annotated[_Matrix3, AfterValidator(_lens)] | None = None
    extrin: _Pose | None = None
    image_description: str | None = None
    rgb: _File | None = None
    boxes: _File | None = Field(None, alias="3dbox")
    hdmap: _File | None = None
    image_size: tuple[Pixels, Pixels] | None = None
    """That of `intrin`. Only simreal's packages state this and the next."""
    sensor_size: tuple[Pixels, Pixels] | None = None


class Frame(BaseModel):
    timestamp: float = Field(allow_inf_nan=False)
    ego_pose: _Pose | None = None
    camera_infos: dict[CameraName, View] = Field(min_length=1, max_length=MAX_CAMERAS)


class _Package(RootModel[Annotated[dict[int, Frame], Field(min_length=1)]]):
    pass


def read_package(file: Path) -> dict[int, Frame]:
    """By rising number. Time rises too, and all have the same cameras."""
    frames = dict(sorted(validate(_Package, read_json(file, MAX_PACKAGE_BYTES), file).root.items()))
    first, earlier_s = next(iter(frames.values())), -np.inf
    try:
        check_unique_names(list(first.camera_infos))
    except ValueError as error:
        raise InputError(str(error), file) from error
    for number, frame in frames.items():
        if frame.timestamp <= earlier_s:
            raise InputError(f"its timestamp {frame.timestamp:g} is not after the one before", file, f"frame {number}")
        if frame.camera_infos.keys() != first.camera_infos.keys():
            raise InputError("has other cameras than the first frame", file, f"frame {number}")
        if (frame.ego_pose is None) != (first.ego_pose is None):
            raise InputError("ego_pose must be given in all frames or in none", file, f"frame {number}")
        earlier_s = frame.timestamp
    return frames
