"""nuScenes: the folder that holds `samples/` and `v1.0-*/`, or one version's folder of tables in it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bridge.scene import FileBytes, Sweep
from bridge.sources.datasets.base import Dataset
from generator.errors import InputError

_FULLEST_FIRST = ("v1.0-trainval", "v1.0-test", "v1.0-mini")
_POINT_BYTES = 20


def is_version(folder: Path) -> bool:
    """Whether it holds tables. Their `scene.json` is not that of a scene folder."""
    return any((folder / name).is_file() for name in ("sample_data.json", "sample.json"))


def _versions(path: Path) -> list[Path]:
    if not path.is_dir():
        return []
    if is_version(path):
        return [path.resolve() if path.name == ".." else path]
    found = sorted(folder for folder in path.glob("*v[0-9]*") if is_version(folder))
    return sorted(found, key=lambda folder: (*_FULLEST_FIRST, folder.name).index(folder.name))


def recognises(path: Path) -> bool:
    return bool(_versions(path))


def open_at(path: Path) -> Dataset:
    from bridge.sources.datasets.nuscenes.dataset import NuScenes

    return NuScenes(_versions(path))


def read_points(sweep: Sweep) -> NDArray[np.float32]:
    """[N, 4]: x, y and z in the LiDAR's frame, and the intensity from 0 to 1."""
    data = sweep.data.read_bytes() if isinstance(sweep.data, FileBytes) else b""
    if not data or len(data) % _POINT_BYTES:
        raise InputError(f"has {len(data)} bytes, which are not whole points of {_POINT_BYTES}", sweep.data.file)
    return np.frombuffer(data, "<f4").reshape(-1, 5)[:, :4] / np.array([1, 1, 1, 255], np.float32)
