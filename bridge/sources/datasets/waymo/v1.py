"""A TFRecord file of `Frame` messages. One pass keeps the labels and where the pictures and sweeps lie."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from google.protobuf.message import DecodeError
from tqdm import tqdm

from bridge.scene import FileBytes
from bridge.scene.tables import Columns, map_table, read_map
from bridge.sources.datasets.waymo.cache import cached_tables
from bridge.sources.datasets.waymo.features import map_elements
from bridge.sources.datasets.waymo.messages import parse
from bridge.sources.datasets.waymo.records import BrokenRecordError, Record, records
from bridge.sources.datasets.waymo.segment import COLUMNS, STAMP, Segment, SegmentMap
from generator.errors import InputError

_SPAN, _OFFSET = ("offset", "length"), ("map_pose_offset.x", "map_pose_offset.y", "map_pose_offset.z")
_ADDED = {"vehicle_pose": _OFFSET, "camera_image": _SPAN, "lidar": _SPAN}
_MOTION = (
    "holds Scenario messages of the Motion dataset, which has no cameras; give a segment of the Perception dataset"
)


def read_segment(file: Path) -> Segment:
    try:
        tables = {name: Columns(table, file) for name, table in cached_tables(file, _scan).items()}
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file) from error
    spans: dict[str, list[FileBytes]] = {"camera_image": [], "lidar": []}
    for name in spans.keys() & tables.keys():
        spans[name] = [FileBytes(file, **row) for row in tables[name].table.select(_SPAN).to_pylist()]
    poses, found = tables["vehicle_pose"], None
    if "map" in tables:
        offsets = dict(zip(poses.table[STAMP].to_pylist(), poses.numbers(*_OFFSET), strict=True))
        found = SegmentMap(read_map(tables["map"]), offsets)
    pictures = [span if span.length else None for span in spans["camera_image"]]
    repairs = tuple(tables["repairs"].table["text"].to_pylist()) if "repairs" in tables else ()
    notes = () if found else ("Waymo's TFRecord files have maps from release 1.4.2 on, in their first frame.",)
    return Segment(tables, pictures, spans["lidar"], "waymo_v1", found, (file,), repairs, notes)


def span_s(file: Path) -> float | None:
    """From the first and last record alone. None for a file that is not whole."""
    with suppress(OSError, BrokenRecordError, IndexError), file.open("rb") as stream:
        found = list(records(stream))
        first, last = found[0].read(stream), found[-1].read(stream)
        if first and last:
            start, end = _frame(first, file, found[0]), _frame(last, file, found[-1])
            return float(end.timestamp_micros - start.timestamp_micros) / 1e6
    return None


def _frame(payload: bytes, file: Path, record: Record) -> Any:
    with suppress(DecodeError):
        frame = parse("Frame", payload)
        if frame.HasField("timestamp_micros") and frame.HasField("pose"):
            return frame
    with suppress(DecodeError):
        if (scenario := parse("Scenario", payload)).scenario_id and scenario.timestamps_seconds:
            raise InputError(_MOTION, file)
    raise InputError(
        "is not a Frame of Waymo's Perception dataset, with a time and a pose", file, f"byte {record.offset}"
    )


def _scan(file: Path) -> dict[str, pa.Table]:
    rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    tables, names, damaged, repairs = {}, set(), [], []
    bar = tqdm(desc=file.name[:28], total=file.stat().st_size, unit="B", unit_scale=True, delay=2, leave=False)
    with file.open("rb") as stream, bar:
        try:
            for number, record in enumerate(records(stream)):
                bar.update(record.length)
                if (payload := record.read(stream)) is None:
                    damaged.append(str(number))
                    continue
                frame = _frame(payload, file, record)
                names.add(frame.context.name)
                if len(names) > 1:
                    raise InputError("holds frames of more than one segment", file, f"record {number}")
                _add_frame(rows, frame, payload, record)
                if "map" not in tables and (elements := list(map_elements(frame.map_features))):
                    tables["map"] = map_table(elements)
        except BrokenRecordError as error:
            if not rows:
                raise InputError(error.cause, file, f"byte {error.offset}") from None
            kept = len(rows["vehicle_pose"])
            repairs.append(f"{file.name} {error.cause} at byte {error.offset}; kept the {kept} whole frames before it.")
    if not rows:
        raise InputError("has no record whose checksum holds" if damaged else "is empty", file)
    if damaged:
        repairs.append(f"Left out the records of {file.name} whose checksum fails: {', '.join(damaged)}.")
    if repairs:
        tables["repairs"] = pa.table({"text": repairs})
    try:
        for name, listed in rows.items():
            if listed:
                tables[name] = pa.table(list(zip(*listed, strict=True)), [*COLUMNS[name], *_ADDED.get(name, ())])
    except pa.ArrowException as error:
        raise InputError(f"has a field that cannot be read: {error}", file, name) from error
    return tables


def _add_frame(rows: dict[str, list[tuple[Any, ...]]], frame: Any, payload: bytes, record: Record) -> None:
    stamp, drift, context = frame.timestamp_micros, frame.map_pose_offset, frame.context
    rows["vehicle_pose"].append((stamp, list(frame.pose.transform), drift.x, drift.y, drift.z))
    rows["stats"].append((stamp, context.stats.time_of_day, context.stats.weather))
    if not rows["camera_calibration"]:
        for camera in context.cameras:
            lens = [*camera.intrinsic, *[None] * 4][:4]
            row = (camera.name, *lens, list(camera.extrinsic.transform), camera.width, camera.height)
            rows["camera_calibration"].append(row)
    offset = 0
    for image in frame.images:
        offset = _find(payload, jpeg := image.image, offset)
        pose = list(image.pose.transform or frame.pose.transform)
        rows["camera_image"].append((stamp, image.name, pose, image.pose_timestamp, record.offset + offset, len(jpeg)))
        offset += len(jpeg)
    if any(laser.first_return.HasField("ranges") for laser in frame.lasers):
        rows["lidar"].append((stamp, record.offset, record.length))
    for label in frame.laser_labels:
        rows["lidar_box"].append((stamp, label.id, label.type, *_box(label.box)))
        if label.camera_synced_box.ByteSize():
            rows["lidar_camera_synced_box"].append((stamp, label.id, *_box(label.camera_synced_box)))


def _box(box: Any) -> tuple[float, ...]:
    return box.x, box.y, box.z, box.length, box.width, box.height, box.heading


def _find(payload: bytes, part: bytes, start: int) -> int:
    """A message holds a field's bytes as they are. Looking for their start first is quicker than for all of them."""
    offset = payload.index(part[:32], start)
    return offset if payload.startswith(part, offset) else payload.index(part, offset)
