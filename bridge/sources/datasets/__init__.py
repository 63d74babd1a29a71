"""Readers of recorded drives. Each module has `recognises(path)` and `open_at(path)`, and is imported when needed."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from bridge.sources.datasets.base import Dataset
from generator.errors import InputError

__all__ = ["READERS", "Dataset", "is_dataset", "open_dataset"]

# Videos come last, since a folder of any kind may hold some.
READERS = {"nuscenes": "nuScenes", "waymo": "Waymo", "av2": "Argoverse 2", "videos": "videos"}
"""Each reader's module, with the name that users know."""


def _module(kind: str) -> ModuleType:
    return import_module(f"{__name__}.{kind}")


def _reader_of(path: Path) -> ModuleType | None:
    try:
        return next((reader for reader in map(_module, READERS) if reader.recognises(path)), None)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", error.filename or path) from error


def is_dataset(path: Path) -> bool:
    """Whether a reader knows this file or folder. Only names are looked at."""
    return path.exists() and _reader_of(path) is not None


def open_dataset(path: str | Path, kind: str | None = None) -> Dataset:
    """The data set in a folder or file. `kind` is one of `READERS`; without it the layout tells."""
    path = Path(path).expanduser().absolute()
    if kind is not None and kind not in READERS:
        raise InputError(f"{kind!r} is not one of {', '.join(READERS)}", place="kind")
    if not path.exists():
        raise InputError("no such file or folder", path)
    reader = _reader_of(path) if kind is None else _module(kind)
    if reader is None or (kind is not None and not reader.recognises(path)):
        expected = READERS[kind] if kind else ", ".join(READERS.values())
        raise InputError(f"is not laid out as a data set ({expected})", path)
    dataset: Dataset = reader.open_at(path)
    return dataset
