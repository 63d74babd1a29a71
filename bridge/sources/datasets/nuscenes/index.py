"""A version's index: built once into the user's cache, then mapped into memory, which all processes share."""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout
from tqdm import tqdm

from bridge.sources.datasets.nuscenes.indexing import INDEX_FILES, LARGE_TABLES, SCENES, write_index
from bridge.sources.datasets.nuscenes.json_tables import FIELDS
from generator.cache import cache_folder
from generator.errors import InputError
from generator.files import atomic_folder

INDEX_FORMAT = 1
CACHED_FROM_BYTES = 4 << 20
"""Smaller tables are indexed in a moment, and leave nothing behind."""

log = logging.getLogger("simreal")
Stamp = tuple[tuple[str, int, int], ...]
"""Each table's name, size and time of change."""


class Index:
    """Scenes are numbered as in `scene.json`."""

    def __init__(self, folder: Path, open_file: Callable[[Path], Any]) -> None:
        scenes, sensors, self._captures, self._boxes = (pa.ipc.open_file(open_file(folder / n)) for n in INDEX_FILES)
        self.scenes: pa.RecordBatch = scenes.get_batch(0)
        self.sensors: pa.RecordBatch = sensors.get_batch(0)
        self.numbers = {name: number for number, name in enumerate(self.scenes["name"].to_pylist())}

    def captures(self, scene: int) -> pa.RecordBatch:
        return self._captures.get_batch(scene)

    def boxes(self, scene: int) -> pa.RecordBatch:
        return self._boxes.get_batch(scene)


def table_files(folder: Path) -> list[Path]:
    return [folder / f"{name}.json" for name in FIELDS]


def open_index(folder: Path) -> Index:
    """Of the tables in `folder` as they are now."""
    try:
        stamp = tuple((file.stem, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in table_files(folder))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", error.filename) from error
    return _open(folder.resolve(), stamp)


@lru_cache(maxsize=8)
def _open(folder: Path, stamp: Stamp) -> Index:
    work = sum(size for name, size, _ in stamp if name in LARGE_TABLES)
    if work < CACHED_FROM_BYTES:
        with tempfile.TemporaryDirectory() as scratch:
            write_index(folder, Path(scratch), int)
            return Index(Path(scratch), Path.read_bytes)
    home = cache_folder() / "nuscenes" / f"{folder.name}-{_digest(folder)}"
    place = home / _digest((INDEX_FORMAT, stamp))
    if index := _mapped(place):
        return index
    try:
        home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / "lock")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            log.info(f"Waiting for another process to index {folder}.")
            held = lock.acquire()
        with held:
            return _mapped(place) or _build(folder, place, work)
    except OSError as error:
        raise InputError(f"the index cannot be written ({error}); set SIMREAL_CACHE to another folder", home) from error


def _build(folder: Path, place: Path, work: int) -> Index:
    """Under the lock, whatever else is there is outdated, damaged, or left by a builder that was killed."""
    for entry in place.parent.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry, ignore_errors=True)
    log.info(f"Indexing {folder} into {place.parent}. This is done once.")
    with (
        atomic_folder(place, SCENES) as staged,
        tqdm(desc="index", total=work, unit="B", unit_scale=True, delay=2) as bar,
    ):
        write_index(folder, staged, bar.update)
    return Index(place, _map_file)


def _mapped(place: Path) -> Index | None:
    try:
        return Index(place, _map_file)
    except (OSError, pa.ArrowException):
        return None


def _map_file(file: Path) -> pa.Buffer:
    with pa.memory_map(str(file)) as mapped:
        return mapped.read_buffer()


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
