"""Readers of recorded drives. Each module has `recognises(path)` and `open_at(path)`, and is imported when needed."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from bridge.scene import Sweep
from bridge.sources.datasets.base import Dataset
from generator.errors import InputError

__all__ = ["READERS", "Dataset", "dataset_kind", "open_dataset", "read_points"]

# Videos come last, since a folder of any kind may hold some.
READERS = {"nuscenes": "nuScenes", "waymo": "Waymo", "av2": "Argoverse 2", "opendwm": "OpenDWM", "videos": "videos"}
"""Each reader's module, with the name that users know."""
_LIDAR_FORMATS = {"nuscenes": "nuscenes", "waymo_v1": "waymo", "waymo_v2": "waymo", "av2": "av2"}


def _module(kind: str) -> ModuleType:
    return import_module(f"{__name__}.{kind}")


def dataset_kind(path: Path, among: Iterable[str] = READERS) -> str | None:
    """The reader that knows this file or folder, if any. Little but names is looked at."""
    try:
        return next((kind for kind in among if path.exists() and _module(kind).recognises(path)), None)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", error.filename or path) from error


def open_dataset(path: str | Path, kind: str | None = None) -> Dataset:
    """The data set in a folder or file. `kind` is one of `READERS`; without it the layout tells."""
    path = Path(path).expanduser().absolute()
    if kind is not None and kind not in READERS:
        raise InputError(f"{kind!r} is not one of {', '.join(READERS)}", place="kind")
    if not path.exists():
        raise InputError("no such file or folder", path)
    if (found := dataset_kind(path, [kind] if kind else READERS)) is None:
        expected = READERS[kind] if kind else ", ".join(READERS.values())
        raise InputError(f"is not laid out as a data set ({expected})", path)
    dataset: Dataset = _module(found).open_at(path)
    return dataset


def read_points(sweep: Sweep) -> NDArray[np.float32]:
    """[N, 4]: x, y and z in the frame of `sweep.world_from_points`, and the intensity from 0 to 1."""
    if (kind := _LIDAR_FORMATS.get(sweep.format)) is None:
        raise InputError(
            f"the LiDAR format {sweep.format!r} is not one of {', '.join(_LIDAR_FORMATS)}", sweep.data.file
        )
    points: NDArray[np.float32] = _module(kind).read_points(sweep)
    return points
