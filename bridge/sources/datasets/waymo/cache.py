"""Keeps what one pass over a large TFRecord file found, so that no process has to make it again."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from generator.cache import cache_folder
from generator.files import atomic_file

log = logging.getLogger(__name__)

CACHED_FROM_BYTES = 32 << 20
_FORMAT = 1

Tables = dict[str, pa.Table]


def cached_tables(file: Path, scan: Callable[[Path], Tables]) -> Tables:
    """What `scan` gives for the file as it is now. An entry that is outdated or damaged is made again."""
    stat = file.stat()
    if stat.st_size < CACHED_FROM_BYTES:
        return scan(file)
    stamp = {b"source": f"{_FORMAT} {stat.st_size} {stat.st_mtime_ns}".encode()}
    entry = cache_folder() / "waymo" / f"{hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:32]}.parquet"
    with suppress(OSError, pa.ArrowException), pq.ParquetFile(entry, page_checksum_verification=True) as parquet:
        if parquet.schema_arrow.metadata == stamp:
            row = parquet.read(use_threads=False)
            return {name: pa.Table.from_struct_array(row[name][0].values) for name in row.column_names}
    tables = scan(file)
    # One row, in which each table is a list of records.
    cells = {
        name: pa.ListArray.from_arrays([0, len(table)], table.to_struct_array().combine_chunks())
        for name, table in tables.items()
    }
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(entry) as staged:
            pq.write_table(pa.table(cells, metadata=stamp), staged, write_page_checksum=True)
    except OSError as error:
        log.warning(f"The index of {file.name} cannot be kept ({error}); set SIMREAL_CACHE to another folder.")
    return tables
