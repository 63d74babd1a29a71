"""The files of one log, in the data set's own frames: its vehicle's origin is the middle of the rear axle."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.scene import Boxes, Camera, Category, Poses
from bridge.scene.tables import Columns
from bridge.sources.datasets import sweep_logs as logs
from bridge.sources.datasets.av2 import ANNOTATION_FILES, POSE_FILE
from generator.errors import InputError

RING = tuple(
    f"ring_{place}"
    for place in ("front_left", "front_center", "front_right", "side_right", "rear_right", "rear_left", "side_left")
)
CALIBRATION_FILES = ("calibration/intrinsics.feather", "calibration/egovehicle_SE3_sensor.feather")
_CLASSES: dict[Category, str] = {
    "car": "REGULAR_VEHICLE LARGE_VEHICLE",
    "truck": "TRUCK BOX_TRUCK TRUCK_CAB",
    "bus": "BUS SCHOOL_BUS ARTICULATED_BUS",
    "trailer": "VEHICULAR_TRAILER",
    "bicycle": "BICYCLE",
    "motorcycle": "MOTORCYCLE",
    "pedestrian": "PEDESTRIAN BICYCLIST MOTORCYCLIST",
}
_CATEGORIES = {name: category for category, names in _CLASSES.items() for name in names.split()}

Stamps = NDArray[np.int64]


def read_feather(file: Path) -> Columns:
    try:
        with pa.OSFile(str(file)) as source:
            return Columns(pa.ipc.open_file(source).read_all(), file)
    except FileNotFoundError:
        raise InputError("is missing", file) from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"not a readable Feather file: {error}", file) from error


def _poses(table: Columns) -> Poses:
    position, rotation = table.numbers("tx_m", "ty_m", "tz_m"), table.numbers("qw", "qx", "qy", "qz")
    length = np.linalg.norm(rotation, axis=1)
    table.require(np.abs(length - 1) < 0.01, "qw, qx, qy and qz are not a rotation")
    return Poses(position, rotation / length[:, None])


@dataclass(frozen=True, eq=False)
class Trajectory:
    stamps: Stamps
    poses: Poses

    def covers(self, stamps: Stamps) -> NDArray[np.bool_]:
        return (stamps >= self.stamps[0]) & (stamps <= self.stamps[-1])

    def at(self, stamps: Stamps) -> Poses:
        """A whole log has a pose at the time of each picture and sweep. Others are interpolated."""
        return logs.poses_at((self.stamps - self.stamps[0]) / 1e9, self.poses, (stamps - self.stamps[0]) / 1e9)


def read_trajectory(folder: Path) -> Trajectory:
    table = read_feather(folder / POSE_FILE)
    if not table.table.num_rows:
        raise InputError("has no poses", table.file)
    stamps, rows = np.unique(table.values("timestamp_ns", pa.int64()), return_index=True)
    return Trajectory(stamps, _poses(table)[rows])


def annotation_table(folder: Path) -> Columns | None:
    """Logs of the test split have none."""
    found = (read_feather(folder / name) for name in ANNOTATION_FILES if (folder / name).exists())
    return next((table for table in found if table.table.num_rows), None)


def read_cuboids(table: Columns, stamps: Stamps, trajectory: Trajectory) -> Boxes:
    """In the city's frame, numbered by `stamps`, and without the vehicle's own box that some variants list."""
    own_stamps, track = table.values("timestamp_ns", pa.int64()), table.values("track_uuid", pa.string())
    logs.require_unique(table, "this track is at its timestamp twice", own_stamps, track)
    name, size = table.values("category", pa.string()), logs.box_sizes(table, "length_m", "width_m", "height_m")
    category = np.array([_CATEGORIES.get(text, "other") for text in name], object)
    boxes = Boxes(
        np.searchsorted(stamps, own_stamps), track, name, category, _poses(table), size, name == "EGO_VEHICLE"
    )
    return logs.in_world(boxes[~boxes.is_ego], trajectory.at(stamps))


def read_cameras(folder: Path) -> list[Camera]:
    """The ring cameras, clockwise, or none without calibration. Their pictures are free of distortion."""
    if not all((folder / name).exists() for name in CALIBRATION_FILES):
        return []
    lenses, mounts = (read_feather(folder / name) for name in CALIBRATION_FILES)
    names = lenses.values("sensor_name", pa.string())
    mount_of = dict(zip(mounts.values("sensor_name", pa.string()), _poses(mounts).matrices(), strict=True))
    lenses.require(np.array([name in mount_of for name in names], bool), f"{{}} is not in {mounts.file.name}", names)
    columns = ("fx_px", "fy_px", "cx_px", "cy_px", "width_px", "height_px")
    cameras = logs.pinholes(lenses, names, columns, np.array([mount_of[name] for name in names]))
    return [cameras[name] for name in RING if name in cameras]


def stamped_files(folder: Path, suffixes: str) -> dict[int, Path]:
    """A sensor's files by their time in nanoseconds, rising. `suffixes` is a regular expression."""
    pattern = re.compile(rf"(\d{{1,18}})\.({suffixes})", re.IGNORECASE)
    try:
        files = list(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", folder) from error
    return dict(sorted((int(named[1]), file) for file in files if (named := pattern.fullmatch(file.name))))
