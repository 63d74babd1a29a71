"""The JSON tables as Arrow batches, a few megabytes at a time: the largest is over a gigabyte."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray

from bridge.scene.poses import Floats
from bridge.scene.tables import MAX_COORDINATE_M
from generator.errors import InputError

CHUNK_CHARS = 4 << 20
MAX_RECORD_CHARS = 32 << 20
# A bare quote cannot be inside a string, so this is only ever found between two objects.
_SEAM = r"\}\s*(,)(?=\s*\{\s*%s\s*:)"
_ANY_KEY = r'"\w+"'
_BETWEEN_RECORDS = re.compile((_SEAM % _ANY_KEY).encode())
_TEXT, _WHOLE, _NUMBERS = pa.string(), pa.int64(), pa.list_(pa.float64())
_POSE = {"translation": _NUMBERS, "rotation": _NUMBERS}


def _texts(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, _TEXT)


FIELDS: dict[str, dict[str, pa.DataType]] = {
    "scene": _texts("token", "name", "description", "log_token"),
    "log": _texts("token", "location"),
    "sample": _texts("token", "scene_token") | {"timestamp": _WHOLE},
    "sensor": _texts("token", "channel", "modality"),
    "calibrated_sensor": _texts("token", "sensor_token") | _POSE | {"camera_intrinsic": pa.list_(_NUMBERS)},
    "ego_pose": _texts("token") | _POSE,
    "sample_data": _texts("sample_token", "ego_pose_token", "calibrated_sensor_token", "filename")
    | {"timestamp": _WHOLE, "is_key_frame": pa.bool_(), "width": _WHOLE, "height": _WHOLE},
    "category": _texts("token", "name"),
    "attribute": _texts("token", "name"),
    "visibility": _texts("token", "level"),
    "instance": _texts("token", "category_token"),
    "sample_annotation": _texts("sample_token", "instance_token", "visibility_token")
    | _POSE
    | {"size": _NUMBERS, "attribute_tokens": pa.list_(_TEXT), "num_lidar_pts": _WHOLE, "num_radar_pts": _WHOLE},
}
"""What is read of each table."""


@dataclass(frozen=True)
class Records:
    """Rows of a table, whose faults are reported by file and record, counted from 0."""

    table: pa.Table
    file: Path
    row: NDArray[np.intp]
    """Where each is in the file."""

    def __len__(self) -> int:
        return len(self.row)

    def where(self, kept: NDArray[np.bool_]) -> "Records":
        return Records(self.table.filter(kept), self.file, self.row[kept])

    def require(self, holds: Any, name: str, cause: str) -> None:
        if not (holds := np.asarray(holds, bool)).all():
            row = int(np.argmin(holds))
            value = json.dumps(self.table[name][row].as_py())[:100]
            raise InputError(f"{name} is {value}, {cause}", self.file, f"record {self.row[row]}")

    def __getitem__(self, name: str) -> pa.Array:
        column = self.table[name].combine_chunks()
        self.require(column.is_valid(), name, "but must be given")
        return column

    def vectors(self, name: str, length: int) -> Floats:
        """[rows, length]."""
        column, cause = self[name], f"not {length} finite numbers"
        self.require(pc.equal(column.value_lengths(), length), name, cause)
        values = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
        self.require((np.abs(values) < MAX_COORDINATE_M).all(axis=1), name, cause)
        return values

    def poses(self) -> Floats:
        """[rows, 7]: the position, then the quaternion."""
        rotation = self.vectors("rotation", 4)
        norm = np.linalg.norm(rotation, axis=1, keepdims=True)
        self.require(np.abs(norm[:, 0] - 1) < 0.01, "rotation", "not a quaternion of length 1")
        return np.hstack([self.vectors("translation", 3), rotation / norm])

    def rows_in(self, other: "Records", name: str) -> NDArray[np.int32]:
        """The row of `other` that each token in the column `name` stands for."""
        rows = pc.index_in(self[name], other["token"])
        self.require(rows.is_valid(), name, f"which is not in {other.file.name}")
        return rows.to_numpy()


def read_table(folder: Path, name: str) -> Records:
    """One of the small tables, whole."""
    table = pa.concat_tables(part.table for part in read_parts(folder, name)).combine_chunks()
    return Records(table, folder / f"{name}.json", np.arange(table.num_rows))


def read_parts(folder: Path, name: str, advance: Callable[[int], object] = int) -> Iterator[Records]:
    """At least one part. `advance` is told of the characters read."""
    file, schema, rows, lines = folder / f"{name}.json", pa.schema(FIELDS[name]), 0, 0
    try:
        with file.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))
        with file.open(encoding=encoding, newline="") as stream:
            for text in _lists(stream, file):
                table = _parse(text, schema, file, rows, lines)
                yield Records(table, file, rows + np.arange(table.num_rows))
                rows, lines = rows + table.num_rows, lines + text.count("\n")
                advance(len(text))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file) from error
    except UnicodeError as error:
        raise InputError("not UTF-8 or UTF-16 text", file) from error


def _lists(stream: TextIO, file: Path) -> Iterator[str]:
    """Cuts one long JSON list of objects into short ones."""
    text = stream.read(CHUNK_CHARS)
    if not (start := re.match(r'\s*\[\s*(?:\{\s*("\w+"))?', text)):
        raise InputError("is not a JSON list of records", file)
    seam = re.compile(_SEAM % (start[1] or _ANY_KEY))
    while more := stream.read(CHUNK_CHARS):
        if cut := seam.search(more):
            yield text + more[: cut.start(1)] + "]"
            text = "[" + more[cut.end(1) :]
        elif len(text := text + more) > MAX_RECORD_CHARS:
            raise InputError(f"has a record of more than {MAX_RECORD_CHARS >> 20} MiB", file)
    yield text


def _parse(text: str, schema: pa.Schema, file: Path, rows_before: int, lines_before: int) -> pa.Table:
    """Arrow's parser is quick, but takes only records without brackets and commas around them."""
    if (listed := text.strip()).endswith("]"):
        data = _BETWEEN_RECORDS.sub(b"}\n", listed[1:-1].encode())
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        with suppress(pa.ArrowException):
            parsing = pyarrow.json.ParseOptions(schema, True, "ignore")
            return pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
    # Python's says where a fault is, and also reads an empty table and records with lists of objects in them.
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", file, lines_before + error.lineno) from error
    except RecursionError as error:
        raise InputError("nested too deeply", file) from error
    for row, record in enumerate(records, rows_before):
        for field in schema:
            try:
                pa.scalar(record.get(field.name), field.type)
            except (pa.ArrowException, AttributeError, OverflowError, TypeError) as error:
                raise InputError(f"{field.name} cannot be read as {field.type}", file, f"record {row}") from error
    return pa.Table.from_pylist(records, schema)
