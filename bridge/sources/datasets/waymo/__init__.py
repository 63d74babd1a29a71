"""The Waymo Open Dataset's Perception segments: v1 TFRecord files, or v2 Parquet components."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bridge.scene import Sweep
from bridge.sources.datasets.base import Dataset
from bridge.sources.datasets.folders import walk

COMPONENTS = frozenset(
    {"vehicle_pose", "camera_calibration", "camera_image", "lidar_box", "lidar_camera_synced_box", "stats", "lidar"}
)
"""The folders of v2 by which a segment is found."""
_DEPTH = 4


def is_record_file(name: str) -> bool:
    """Shards, as in `training.tfrecord-00000-of-01000`, count; partial downloads do not."""
    return Path(name).suffix.lower().partition("-")[0] in (".tfrecord", ".tfrecords")


def _is_data(folder: Path, name: str) -> bool:
    return is_record_file(name) or (folder.name in COMPONENTS and name.lower().endswith(".parquet"))


def data_files(path: Path) -> Iterator[Path]:
    """The TFRecord files and component files at or below a path."""
    places = walk(path, _DEPTH) if path.is_dir() else [(path.absolute().parent, [path.name])]
    return (folder / name for folder, names in places for name in names if _is_data(folder, name))


def recognises(path: Path) -> bool:
    return any(data_files(path))


def open_at(path: Path) -> Dataset:
    from bridge.sources.datasets.waymo.dataset import Waymo

    return Waymo(path)


def read_points(sweep: Sweep) -> NDArray[np.float32]:
    """[N, 4]: x, y and z in the vehicle's frame, and the intensity from 0 to 1. First returns of all the LiDARs."""
    from bridge.sources.datasets.waymo.lidar import sweep_points

    return sweep_points(sweep)
