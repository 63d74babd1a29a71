"""OpenDWM's preview package: `data.json` and its pictures, or a folder of such packages."""

import json
from collections.abc import Iterator
from pathlib import Path

from bridge.sources.datasets.base import Dataset
from bridge.sources.datasets.folders import walk

PACKAGE_FILE = "data.json"
MAX_DEPTH = 2
_PEEK_BYTES = 1 << 16


def _is_package(file: Path) -> bool:
    """The name is too common to go by."""
    if file.suffix.lower() != ".json" or not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(_PEEK_BYTES)
    return '"camera_infos"' in start.decode(json.detect_encoding(start), "ignore")


def package_files(path: Path) -> Iterator[Path]:
    places = walk(path, MAX_DEPTH, lambda names: PACKAGE_FILE in names)
    found = (folder / name for folder, names in places for name in names if name.lower() == PACKAGE_FILE)
    return filter(_is_package, found if path.is_dir() else [path])


def recognises(path: Path) -> bool:
    return any(package_files(path))


def open_at(path: Path) -> Dataset:
    from bridge.sources.datasets.opendwm.dataset import Packages

    return Packages(path)
