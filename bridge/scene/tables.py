"""The scene folder's tables, to and from Arrow, with the checks that a foreign writer needs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.scene.boxes import CATEGORIES, Boxes
from bridge.scene.lights import LIGHT_STATES, Lights
from bridge.scene.poses import Floats, Poses
from bridge.scene.vector_map import MAP_KINDS, OUTLINE_KINDS, MapElement
from generator.errors import InputError

MAX_COORDINATE_M = 1e8
MAX_BOX_SIZE_M = 1000.0
_POSITION, _ROTATION, _SIZE = ("x", "y", "z"), ("qw", "qx", "qy", "qz"), ("length", "width", "height")
_POINTS = pa.list_(pa.list_(pa.float64()))


@dataclass(frozen=True)
class Columns:
    """A table whose faults are reported by file and row, counted from 0."""

    table: pa.Table
    file: Path

    def require(self, holds: NDArray[np.bool_], cause: str, values: NDArray[Any] | None = None) -> None:
        """Fails at the first row where `holds` is false; that row's value fills a `{}` in `cause`."""
        if not holds.all():
            row = int(np.argmin(holds))
            raise InputError(cause if values is None else cause.format(values[row]), self.file, f"row {row}")

    def arrow(self, name: str, kind: pa.DataType) -> pa.Array:
        if name not in self.table.column_names:
            raise InputError(f"has no column {name!r}", self.file)
        try:
            column = self.table[name].cast(kind).combine_chunks()
        except pa.ArrowException as error:
            raise InputError(f"cannot be read as {kind}: {error}", self.file, f"column {name}") from error
        return column

    def values(self, name: str, kind: pa.DataType) -> NDArray[Any]:
        column = self.arrow(name, kind)
        self.require(column.is_valid().to_numpy(zero_copy_only=False), f"{name} is null or NaN")
        return column.to_numpy(zero_copy_only=False)

    def numbers(self, *names: str) -> Floats:
        """[rows, names]."""
        columns = [self.values(name, pa.float64()) for name in names]
        for name, column in zip(names, columns, strict=True):
            self.require(np.abs(column) < MAX_COORDINATE_M, name + " is {}, not a finite number below 1e8", column)
        return np.stack(columns, axis=1)

    def choice(self, name: str, allowed: Collection[str]) -> NDArray[np.object_]:
        column = self.values(name, pa.string())
        known = np.array([value in allowed for value in column], dtype=bool)
        self.require(known, f"{name} {{!r}} is not one of {', '.join(allowed)}", column)
        return column

    def frames(self, count: int) -> NDArray[np.int64]:
        frame = self.values("frame", pa.int64())
        self.require((frame >= 0) & (frame < count), "frame {} is not in ego.parquet", frame)
        return frame

    def poses(self) -> Poses:
        position, rotation = self.numbers(*_POSITION), self.numbers(*_ROTATION)
        norm = np.linalg.norm(rotation, axis=1)
        self.require(np.abs(norm - 1) < 0.01, "the quaternion has length {:.3g}, not 1", norm)
        return Poses(position, rotation)


def _pose_columns(poses: Poses) -> dict[str, Floats]:
    return dict(zip(_POSITION + _ROTATION, [*poses.position.T, *poses.rotation.T], strict=True))


def _text_columns(table: Boxes | Lights, *names: str) -> dict[str, pa.Array]:
    return {name: pa.array(getattr(table, name), pa.string()) for name in names}


def ego_table(time_s: Floats, ego: Poses, source_frame: NDArray[np.int64] | None, first_frame: int = 0) -> pa.Table:
    optional = {} if source_frame is None else {"source_frame": source_frame}
    return pa.table({"frame": first_frame + np.arange(len(ego)), "time_s": time_s, **_pose_columns(ego), **optional})


def read_ego(columns: Columns, frames: int) -> tuple[Floats, Poses, NDArray[np.int64] | None]:
    """Frame times, ego poses and, if it has them, the source's frame numbers, in order of frame."""
    frame, time_s = columns.values("frame", pa.int64()), columns.numbers("time_s")[:, 0]
    order = np.argsort(frame)
    if not np.array_equal(frame[order], np.arange(frames)):
        raise InputError(f"needs one row for each frame from 0 to {frames - 1}, as scene.json says", columns.file)
    rising = np.append(time_s[order[0]] == 0, np.diff(time_s[order]) > 0)
    columns.require(rising[frame], "time_s is {}, but must rise from 0", time_s)
    numbered = "source_frame" in columns.table.column_names
    return (
        time_s[order],
        columns.poses()[order],
        columns.values("source_frame", pa.int64())[order] if numbered else None,
    )


def box_table(boxes: Boxes, time_s: Floats, first_frame: int = 0) -> pa.Table:
    text = _text_columns(boxes, "track", "name", "category")
    numbers = _pose_columns(boxes.pose) | dict(zip(_SIZE, boxes.size.T, strict=True))
    when = {"frame": first_frame + boxes.frame, "time_s": time_s[boxes.frame]}
    return pa.table({**when, **text, **numbers, "is_ego": boxes.is_ego})


def read_boxes(columns: Columns, time_s: Floats) -> Boxes:
    if columns.table.num_rows == 0:
        return Boxes.empty()
    frame, track = columns.frames(len(time_s)), columns.values("track", pa.string())
    on_time = np.abs(columns.numbers("time_s")[:, 0] - time_s[frame]) < 1e-3
    columns.require(on_time, "time_s differs from that of frame {} in ego.parquet", frame)
    track_number = columns.arrow("track", pa.string()).dictionary_encode().indices.to_numpy().astype(np.int64)
    first = np.zeros(len(frame), bool)
    first[np.unique(track_number * len(time_s) + frame, return_index=True)[1]] = True
    columns.require(first, "track {!r} is in this frame twice", track)
    size = columns.numbers(*_SIZE)
    sensible = (size.min(axis=1) >= 0) & (size.max(axis=1) <= MAX_BOX_SIZE_M)
    columns.require(sensible, f"the size {{}} is not between 0 and {MAX_BOX_SIZE_M:g} m", size)
    name, category = columns.values("name", pa.string()), columns.choice("category", CATEGORIES)
    boxes = Boxes(frame, track, name, category, columns.poses(), size, columns.values("is_ego", pa.bool_()))
    return boxes[np.argsort(frame, kind="stable")]


def light_table(lights: Lights, first_frame: int = 0) -> pa.Table:
    position = dict(zip(_POSITION, lights.position.T, strict=True))
    return pa.table(
        {"frame": first_frame + lights.frame, **_text_columns(lights, "track", "signal", "state"), **position}
    )


def read_lights(columns: Columns, frames: int) -> Lights:
    if columns.table.num_rows == 0:
        return Lights.empty()
    frame, state = columns.frames(frames), columns.choice("state", LIGHT_STATES)
    track, signal = (columns.values(name, pa.string()) for name in ("track", "signal"))
    return Lights(frame, track, signal, state, columns.numbers(*_POSITION))[np.argsort(frame, kind="stable")]


def map_table(elements: Sequence[MapElement]) -> pa.Table:
    points = np.concatenate([np.empty((0, 3))] + [element.points for element in elements])
    triples = pa.ListArray.from_arrays(np.arange(0, points.size + 1, 3, dtype=np.int32), points.ravel())
    offsets = np.cumsum([0] + [len(element.points) for element in elements], dtype=np.int32)
    return pa.table(
        {
            "kind": pa.array([element.kind for element in elements], pa.string()),
            "subtype": pa.array([element.subtype for element in elements], pa.string()),
            "points": pa.ListArray.from_arrays(offsets, triples),
            "second_side": pa.array([element.second_side for element in elements], pa.int32()),
        }
    )


def read_map(columns: Columns) -> tuple[MapElement, ...]:
    rows = columns.table.num_rows
    if rows == 0:
        return ()
    kinds, subtypes = columns.choice("kind", MAP_KINDS), columns.arrow("subtype", pa.string()).to_pylist()
    has_sides = "second_side" in columns.table.column_names
    sides = columns.arrow("second_side", pa.int64()).to_pylist() if has_sides else [None] * rows
    elements = []
    for row, listed in enumerate(columns.arrow("points", _POINTS).to_pylist()):
        if not listed or len(listed) < 2 or any(point is None or len(point) != 3 for point in listed):
            raise InputError("points must be two or more [x, y, z]", columns.file, f"row {row}")
        points = np.array(listed, dtype=np.float64)
        if not (np.abs(points) < MAX_COORDINATE_M).all():
            raise InputError("a point is not a finite number below 1e8", columns.file, f"row {row}")
        if kinds[row] in OUTLINE_KINDS and np.abs(points[0] - points[-1]).max() > 1e-6:
            raise InputError(f"a {kinds[row]} outline must repeat its first point", columns.file, f"row {row}")
        if (side := sides[row]) is not None and not 0 < side < len(points):
            raise InputError("second_side is not an index into points", columns.file, f"row {row}")
        elements.append(MapElement(kinds[row], subtypes[row] or "", points, side))
    return tuple(elements)
