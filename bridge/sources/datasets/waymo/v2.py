"""A segment as Parquet components. The columns that hold pictures and range images are referenced, not read."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bridge.scene import ParquetCell
from bridge.scene.tables import Columns
from bridge.sources.datasets.waymo.segment import COLUMNS, Segment
from generator.errors import InputError

RANGES = "range_image_return1.values"
_REFERENCED = {"camera_image": "image", "lidar": RANGES}


def component_file(file: Path, component: str) -> Path:
    """Of the same segment as `file`, which is another component's."""
    return file.parent.parent / component / file.name


@contextmanager
def opened(file: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as parquet:
            yield parquet
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"not a readable Parquet file: {error}", file) from error


def full_names(parquet: pq.ParquetFile, names: Collection[str], file: Path) -> list[str]:
    """`image` is `[CameraImageComponent].image`."""
    known = {name.rpartition("].")[2]: name for name in parquet.schema_arrow.names}
    for name in names:
        if name not in known:
            raise InputError(f"has no column {name!r}", file)
    return [known[name] for name in names]


def read_columns(file: Path, names: Collection[str]) -> Columns:
    with opened(file) as parquet:
        table = parquet.read(full_names(parquet, names, file), use_threads=False)
        return Columns(table.rename_columns(list(names)), file)


def _cells(file: Path, name: str) -> list[ParquetCell]:
    with opened(file) as parquet:
        (column,), groups = full_names(parquet, [name], file), range(parquet.num_row_groups)
        sizes = [parquet.metadata.row_group(group).num_rows for group in groups]
    return [ParquetCell(file, column, group, row) for group in groups for row in range(sizes[group])]


def read_segment(file: Path) -> Segment:
    """`file` is any one of its components. It has no map."""
    files = {name: found for name in COLUMNS if (found := component_file(file, name)).is_file()}
    tables = {name: table for name, found in files.items() if (table := read_columns(found, COLUMNS[name])).table}
    if "vehicle_pose" not in tables:
        raise InputError("is missing or empty, and a scene needs the poses", component_file(file, "vehicle_pose"))
    pictures, sweeps = (_cells(files[name], column) if name in tables else [] for name, column in _REFERENCED.items())
    return Segment(tables, pictures, sweeps, "waymo_v2", None, tuple(files.values()))
