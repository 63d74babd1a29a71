"""Argoverse 2 sensor logs: one log's folder, or a folder above some."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bridge.scene import Sweep
from bridge.sources.datasets.base import Dataset
from bridge.sources.datasets.folders import walk

POSE_FILE = "city_SE3_egovehicle.feather"
ANNOTATION_FILES = ("annotations.feather", "annotations_with_ego.feather")
_DEPTH = 4


def _is_log(names: list[str]) -> bool:
    return any(name in names for name in (POSE_FILE, *ANNOTATION_FILES))


def log_folders(path: Path) -> Iterator[Path]:
    return (folder for folder, names in walk(path, _DEPTH, _is_log) if _is_log(names))


def recognises(path: Path) -> bool:
    return any(log_folders(path))


def open_at(path: Path) -> Dataset:
    from bridge.sources.datasets.av2.dataset import Argoverse2

    return Argoverse2(path)


def read_points(sweep: Sweep) -> NDArray[np.float32]:
    """[N, 4]: x, y and z from the middle of the rear axle, and the intensity from 0 to 1."""
    from bridge.sources.datasets.av2.log import read_feather

    return (read_feather(sweep.data.file).numbers("x", "y", "z", "intensity") / (1, 1, 1, 255)).astype(np.float32)
