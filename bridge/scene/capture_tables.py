"""The scene folder's optional tables that refer to real pictures and LiDAR sweeps."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from bridge.scene.captures import Annotations, Captures, Prepared, References, Sweep
from bridge.scene.poses import Floats
from bridge.scene.references import FileBytes, ParquetCell, Reference, VideoFrame
from bridge.scene.rig import Rig
from bridge.scene.tables import MAX_COORDINATE_M, Columns, box_table, read_boxes
from generator.errors import InputError

CAPTURE_FILES = PICTURE_FILE, SWEEP_FILE, ANNOTATION_FILE = "captures.parquet", "lidar.parquet", "annotations.parquet"
_MATRIX = pa.list_(pa.float64(), 16)
_NUMBERS = ("offset", "length", "row_group", "row", "index")
_REFERENCE = pa.struct([("file", pa.string()), ("column", pa.string()), *((name, pa.int64()) for name in _NUMBERS)])


def _reference_column(references: Iterable[Reference | None]) -> pa.Array:
    rows = [
        reference
        and {name: getattr(reference, name) for name in reference.__slots__} | {"file": str(reference.file.absolute())}
        for reference in references
    ]
    return pa.array(rows, _REFERENCE)


def _matrix_column(matrices: Floats) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.ravel(matrices), 16)


def _layout_columns(layouts: References) -> dict[str, pa.Array]:
    """A row with a prompt is `Prepared`, and its `layout` shows the map alone."""
    prepared = [layout if isinstance(layout, Prepared) else None for layout in layouts]
    maps = (layout.map if isinstance(layout, Prepared) else layout for layout in layouts)
    columns = {"layout": _reference_column(maps)}
    if any(prepared):
        columns["box_layout"] = _reference_column(own.boxes if own else None for own in prepared)
        columns["prompt"] = pa.array([own and own.prompt for own in prepared], pa.string())
    return columns


def capture_tables(captures: Captures, rig: Rig) -> dict[str, pa.Table]:
    """By file name."""
    frames, views = captures.time_s.shape
    columns = {
        PICTURE_FILE: {
            "frame": np.repeat(np.arange(frames), views),
            "camera": [camera.name for camera in rig.cameras] * frames,
            "time_s": captures.time_s.ravel(),
            "box_time_s": captures.box_time_s.ravel(),
            "world_from_ego": _matrix_column(captures.world_from_ego),
            "picture": _reference_column(captures.pictures.ravel()),
            **_layout_columns(captures.layouts.ravel()),
        }
    }
    if sweeps := {frame: sweep for frame, sweep in enumerate(captures.sweeps) if sweep}:
        columns[SWEEP_FILE] = {
            "frame": list(sweeps),
            "time_s": [float(sweep.time_s) for sweep in sweeps.values()],
            "format": [sweep.format for sweep in sweeps.values()],
            "world_from_points": _matrix_column(np.array([sweep.world_from_points for sweep in sweeps.values()])),
            "data": _reference_column(sweep.data for sweep in sweeps.values()),
        }
    tables = {name: pa.table(table) for name, table in columns.items()}
    if captures.annotations:
        tables[ANNOTATION_FILE] = box_table(captures.annotations.boxes, captures.annotations.time_s)
    return tables


def _references(columns: Columns, name: str) -> References:
    """A relative path starts at the scene folder."""
    references = np.full(columns.table.num_rows, None, object)
    for row, fields in enumerate(columns.arrow(name, _REFERENCE).to_pylist()):
        if fields is None:
            continue
        given = {key: value for key, value in fields.items() if value is not None}
        kind = VideoFrame if "index" in given else ParquetCell if "column" in given else FileBytes
        try:
            if any(given.get(key, 0) < 0 for key in _NUMBERS):
                raise TypeError
            references[row] = kind(**given | {"file": columns.file.parent / given["file"]})
        except (TypeError, KeyError):
            cause = f"{name} names neither a file, a range of bytes, a Parquet cell nor a video frame"
            raise InputError(cause, columns.file, f"row {row}") from None
    return references


def _layouts(columns: Columns) -> References:
    layouts = _references(columns, "layout")
    if "prompt" in columns.table.column_names:
        boxes = _references(columns, "box_layout")
        for row, prompt in enumerate(columns.arrow("prompt", pa.string()).to_pylist()):
            if prompt is not None:
                layouts[row] = Prepared(boxes[row], layouts[row], prompt)
    return layouts


def read_matrices(columns: Columns, name: str) -> Floats:
    column = columns.arrow(name, _MATRIX)
    columns.require(column.is_valid().to_numpy(zero_copy_only=False), f"{name} is null")
    matrices = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, 4, 4)
    turn = matrices[:, :3, :3]
    rigid = (np.abs(turn @ turn.swapaxes(1, 2) - np.eye(3)) < 2e-2).all(axis=(1, 2))
    rigid &= (matrices[:, 3] == (0, 0, 0, 1)).all(axis=1) & (np.abs(matrices) < MAX_COORDINATE_M).all(axis=(1, 2))
    columns.require(rigid, f"{name} is not a rotation and a translation")
    return matrices


def _sweeps(columns: Columns, frames: int) -> tuple[Sweep | None, ...]:
    data, formats = _references(columns, "data"), columns.values("format", pa.string())
    columns.require(data.astype(bool), "data is null")
    sweeps = map(Sweep, data, formats, columns.numbers("time_s")[:, 0], read_matrices(columns, "world_from_points"))
    return tuple(map(dict(zip(columns.frames(frames).tolist(), sweeps, strict=True)).get, range(frames)))


def _annotations(columns: Columns) -> Annotations:
    time_s, instant = np.unique(columns.numbers("time_s")[:, 0], return_inverse=True)
    others = columns.table.select([name for name in columns.table.column_names if name != "frame"])
    return Annotations(time_s, read_boxes(replace(columns, table=others.append_column("frame", [instant])), time_s))


def read_captures(folder: Path, read: Callable[[Path], Columns], frames: int, rig: Rig) -> Captures | None:
    """The captures of a scene folder, if it has any."""
    if not (folder / PICTURE_FILE).exists():
        return None
    columns, names = read(folder / PICTURE_FILE), [camera.name for camera in rig.cameras]
    slot = columns.frames(frames) * len(names) + [names.index(name) for name in columns.choice("camera", names)]
    if not np.array_equal(np.sort(slot), np.arange(frames * len(names))):
        raise InputError("needs one row for each frame and camera of scene.json", columns.file)
    rows = np.argsort(slot).reshape(frames, len(names))
    time_s, box_time_s = columns.numbers("time_s", "box_time_s").T
    return Captures(
        pictures=_references(columns, "picture")[rows],
        time_s=time_s[rows],
        world_from_ego=read_matrices(columns, "world_from_ego")[rows],
        box_time_s=box_time_s[rows],
        layouts=_layouts(columns)[rows],
        sweeps=_sweeps(read(folder / SWEEP_FILE), frames) if (folder / SWEEP_FILE).exists() else (None,) * frames,
        annotations=_annotations(read(folder / ANNOTATION_FILE)) if (folder / ANNOTATION_FILE).exists() else None,
    )
