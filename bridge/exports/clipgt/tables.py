"""ClipGT's tables: each row has a `key`, a struct that is named after the table, and a `version`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bridge.scene.poses import Floats

Fields = dict[str, Any]


def write_table(folder: Path, clip_id: str, name: str, fields: Fields, key: Fields) -> None:
    """Each value of `fields` is a column, and each of `key` a column or one value for all rows."""
    columns = {field: pa.array(column) for field, column in fields.items()}
    rows = len(next(iter(columns.values())))
    keys = {
        field: pa.array(value) if isinstance(value, np.ndarray) else pa.repeat(value, rows)
        for field, value in {"clip_id": clip_id, **key}.items()
    }
    table = pa.table({"key": _struct(keys), name: _struct(columns), "version": np.ones(rows, np.uint64)})
    pq.write_table(table, folder / f"{clip_id}.{name}.parquet")


def texts(values: Any) -> pa.Array:
    return pa.array(values, pa.string())


def vectors(values: Floats) -> pa.Array:
    """From [N, 3], or from quaternions [N, 4] with w first."""
    columns = dict(zip("xyz", values.T[-3:], strict=True)) | ({"w": values[:, 0]} if values.shape[1] == 4 else {})
    return _struct({axis: pa.array(column) for axis, column in columns.items()})


def lines(points: Sequence[Floats]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, points)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, vectors(np.concatenate([np.empty((0, 3)), *points])))


def _struct(columns: dict[str, pa.Array]) -> pa.Array:
    return pa.StructArray.from_arrays(list(columns.values()), list(columns))
