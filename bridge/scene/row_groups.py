"""Single values of large Parquet row groups. Parquet cannot seek in one, so it is unpacked once into the cache."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bridge.scene.digests import digest
from generator.cache import cache_folder
from generator.files import atomic_file

log = logging.getLogger("simreal")

UNPACKED_FROM_BYTES = 16 << 20
MAX_UNPACKED_BYTES = 32 << 30
_IDLE_S = 24 * 3600
_ROWS_AT_ONCE = 8


def read_column(file: Path, column: str, row_group: int) -> pa.ChunkedArray:
    """Of the file as it is now. Raises `OSError`, `ArrowException` or `LookupError`."""
    stat = file.stat()
    return _column(file, (stat.st_size, stat.st_mtime_ns), column, row_group)


@lru_cache(maxsize=2)
def _column(file: Path, stamp: tuple[int, int], column: str, row_group: int) -> pa.ChunkedArray:
    name = digest(file.resolve(), stamp, column, row_group)
    entry = cache_folder() / "row_groups" / f"{name}.arrow"
    with suppress(OSError, pa.ArrowException):
        return _mapped(entry)
    with pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as parquet:
        size = parquet.metadata.row_group(row_group).total_byte_size
        schema = pa.schema([parquet.schema_arrow.field(column)])

        def batches() -> Iterator[pa.RecordBatch]:
            return parquet.iter_batches(_ROWS_AT_ONCE, [row_group], [column], use_threads=False)

        try:
            if size >= UNPACKED_FROM_BYTES and _unpack(batches(), schema, size, entry):
                return _mapped(entry)
            return pa.Table.from_batches(batches(), schema)[column]
        finally:
            pa.default_memory_pool().release_unused()


def _mapped(entry: Path) -> pa.ChunkedArray:
    """It takes no memory of the process's own. The file's time says when it was last used."""
    column = pa.ipc.open_file(pa.memory_map(os.fsencode(entry))).read_all().column(0)
    column.validate(full=True)
    with suppress(OSError):
        os.utime(entry)
    return column


def _unpack(batches: Iterator[pa.RecordBatch], schema: pa.Schema, size: int, entry: Path) -> bool:
    """Whether the cache could take it."""
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        if not _make_room(entry.parent, size):
            _warn_once(entry.parent, "it is full")
            return False
        with atomic_file(entry) as staged, staged.open("wb") as stream, pa.ipc.new_file(stream, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
    except OSError as error:
        # Arrow reports damaged data as an OSError too, but without a number.
        if error.errno is None:
            raise
        _warn_once(entry.parent, error.strerror)
        return False
    return True


def _make_room(folder: Path, size: int) -> bool:
    """Only idle entries give way: a data set that does not fit would otherwise be written over and over."""
    stats = {}
    for file in folder.iterdir():
        with suppress(FileNotFoundError):
            stats[file] = file.stat()
    used = sum(stat.st_size for stat in stats.values())
    limit = min(MAX_UNPACKED_BYTES, (used + shutil.disk_usage(folder).free) // 2)
    for file, stat in sorted(stats.items(), key=lambda item: item[1].st_mtime):
        if used + size > limit and stat.st_mtime < time.time() - _IDLE_S:
            file.unlink(missing_ok=True)
            used -= stat.st_size
    return used + size <= limit


@lru_cache
def _warn_once(folder: Path, cause: str | None) -> None:
    log.warning(f"{folder} cannot take more ({cause}), so Parquet pictures are read a whole row group at a time.")
