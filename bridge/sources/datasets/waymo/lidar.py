"""Range images as points in the vehicle's frame."""

import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from bridge.scene import FileBytes, ParquetCell, Sweep
from bridge.scene.poses import Floats, quaternion_from_euler, rotation_matrices, transform_points
from bridge.sources.datasets.waymo import v2
from bridge.sources.datasets.waymo.messages import parse
from bridge.sources.datasets.waymo.records import MAX_RECORD_BYTES
from bridge.sources.datasets.waymo.segment import LASER, POSE, STAMP
from generator.errors import InputError

_CALIBRATION = (LASER, "beam_inclination.values", "beam_inclination.min", "beam_inclination.max", "extrinsic.transform")
_SHAPE = "range_image_return1.shape"

Image = NDArray[np.float32]


@dataclass(frozen=True)
class Laser:
    beams: list[float] | None
    """Each beam's angle above the horizon, the lowest first. Without them they lie evenly between the next two."""
    lowest: float
    highest: float
    mount: list[float]

    def points(self, ranges: Image, poses: Image | None, world_from_vehicle: Floats) -> Floats:
        """[N, 4] from [H, W, 4]. `poses` [H, W, 6] are the vehicle's as each pixel was taken: roll to yaw, x to z."""
        (height, width, _), mount = ranges.shape, np.reshape(self.mount, (4, 4))
        beams = np.array(self.beams or self.lowest + (np.arange(height) + 0.5) / height * (self.highest - self.lowest))
        rows, columns = np.nonzero(ranges[..., 0] > 0)
        # The top row is the highest beam. Columns run clockwise from the vehicle's rear, however the LiDAR is turned.
        up = beams.reshape(height)[::-1][rows]
        around = np.pi * (1 - (2 * columns + 1) / width) - np.arctan2(mount[1, 0], mount[0, 0])
        rays = np.column_stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
        distance, intensity = ranges[rows, columns, :2].T
        points = transform_points(mount, np.asarray(rays * distance[:, None], np.float64))
        if poses is not None:
            pose = poses[rows, columns].astype(np.float64)
            turn = rotation_matrices(quaternion_from_euler(pose[:, 2], pose[:, 1], pose[:, 0]))
            in_world = np.einsum("nij,nj->ni", turn, points) + pose[:, 3:]
            points = transform_points(np.asarray(np.linalg.inv(world_from_vehicle), np.float64), in_world)
        return np.column_stack([points, np.clip(intensity, 0, 1)])


def sweep_points(sweep: Sweep) -> NDArray[np.float32]:
    data = sweep.data
    try:
        if isinstance(data, FileBytes | ParquetCell):
            parts = _record_points(data) if isinstance(data, FileBytes) else _component_points(data)
            return np.concatenate(list(parts), dtype=np.float32)
        raise ValueError("it is a video frame")
    except (DecodeError, zlib.error, ValueError, LookupError, TypeError, OSError) as error:
        raise InputError(
            f"is not a whole LiDAR sweep with its calibration: {error!r}", data.file, data.place
        ) from error


def _matrix(compressed: bytes) -> Image:
    matrix = parse("Matrix", zlib.decompressobj().decompress(compressed, MAX_RECORD_BYTES))
    return np.frombuffer(matrix.data, "<f4").reshape(matrix.shape.dims)


def _record_points(data: FileBytes) -> Iterator[Floats]:
    frame = parse("Frame", data.read_bytes())
    lasers = {
        c.name: Laser(list(c.beams), c.lowest, c.highest, list(c.extrinsic.transform)) for c in frame.context.lasers
    }
    for laser in sorted(frame.lasers, key=lambda laser: laser.name):
        if ranges := laser.first_return.ranges:
            poses = _matrix(laser.first_return.poses) if laser.first_return.poses else None
            yield lasers[laser.name].points(_matrix(ranges), poses, np.reshape(frame.pose.transform, (4, 4)))


class _RangeImages:
    """Parquet cannot seek within a row group, and a whole one is gigabytes; so this goes on from the last row read."""

    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, Lock()
        self.keys = [(row[STAMP], row[LASER]) for row in v2.read_columns(file, (STAMP, LASER)).table.to_pylist()]
        with v2.opened(file) as parquet:
            sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
        self.starts = np.cumsum([0, *sizes]).tolist()
        self._rows: Iterator[tuple[int, Any]] = iter(())
        self._next_row = len(self.keys)

    def of_frame(self, stamp: int) -> dict[int, Image]:
        with self._lock:
            return {laser: self._image(row) for row, (own, laser) in enumerate(self.keys) if own == stamp}

    def _image(self, wanted: int) -> Image:
        group = int(np.searchsorted(self.starts, wanted, side="right")) - 1
        if not self.starts[group] < self._next_row <= wanted:
            self._rows = self._rows_of(group)
        self._next_row = len(self.keys)
        values, shape = next(batch for row, batch in self._rows if row == wanted).columns
        self._next_row = wanted + 1
        return values.flatten().to_numpy().reshape(shape[0].as_py())

    def _rows_of(self, group: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        with v2.opened(self._file) as parquet:
            columns = v2.full_names(parquet, (v2.RANGES, _SHAPE), self._file)
            yield from enumerate(parquet.iter_batches(1, [group], columns, use_threads=False), self.starts[group])


@lru_cache(maxsize=2)
def _range_images(file: Path, modified_ns: int, process: int) -> _RangeImages:
    return _RangeImages(file)


def _component_points(cell: ParquetCell) -> Iterator[Floats]:
    def images(component: str) -> _RangeImages:
        file = v2.component_file(cell.file, component)
        if not file.is_file():
            raise InputError("is missing, and the LiDAR's points cannot be placed without it", file)
        return _range_images(file, file.stat().st_mtime_ns, os.getpid())

    def rows(component: str, names: tuple[str, ...]) -> dict[int, list[Any]]:
        table = v2.read_columns(v2.component_file(cell.file, component), names).table
        return {key: values for key, *values in (row.values() for row in table.to_pylist())}

    ranges = images("lidar")
    stamp, _ = ranges.keys[ranges.starts[cell.row_group] + cell.row]
    lasers, poses = rows("lidar_calibration", _CALIBRATION), images("lidar_pose").of_frame(stamp)
    world_from_vehicle = np.reshape(rows("vehicle_pose", (STAMP, POSE))[stamp], (4, 4))
    for name, image in sorted(ranges.of_frame(stamp).items()):
        yield Laser(*lasers[name]).points(image, poses.get(name), world_from_vehicle)
