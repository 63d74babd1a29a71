"""From a segment's tables to a `Scene`."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.scene import Annotations, Boxes, Captures, Origin, Part, Poses, Rig, Scene, Shots, Sweep, Weather
from bridge.scene.capture_tables import read_matrices
from bridge.scene.frames import joined
from bridge.scene.poses import Floats, compose, quaternion_from_euler
from bridge.scene.rig import BODY_FROM_OPENCV, load_rig
from bridge.scene.tables import Columns
from bridge.scene.weather import UNSTATED
from bridge.sources.datasets import sweep_logs as logs
from bridge.sources.datasets.waymo.features import LANE_WIDTH_M
from bridge.sources.datasets.waymo.segment import BOX, CAMERA, LENS, OBJECT, POSE, STAMP, SYNCED_BOX, Segment

CAMERAS = {4: "SIDE_LEFT", 2: "FRONT_LEFT", 1: "FRONT", 3: "FRONT_RIGHT", 5: "SIDE_RIGHT"}
CAMERAS |= {8: "REAR_RIGHT", 7: "REAR", 6: "REAR_LEFT"}
"""By Waymo's number, clockwise."""
_TYPES = {1: ("vehicle", "car"), 2: ("pedestrian", "pedestrian"), 3: ("sign", "other"), 4: ("cyclist", "bicycle")}
_TIMES_OF_DAY = {"day": "day", "dawn/dusk": "sunset", "night": "night"}
_WEATHERS = {"sunny": "clear", "rain": "rain"}
# The recording car has no label. This is its size in the Motion dataset, and where its centre lies.
_EGO_SIZE, _EGO_AHEAD_M = (5.286, 2.332, 2.33), 1.46
_HALF_SWEEP_S = 0.05
"""A frame's timestamp is the start of the LiDAR's turn. Its pose and labels are of the middle."""
_SYNCED_AFTER_S = 1e-4


@dataclass(frozen=True, eq=False)
class _Frames:
    stamps: NDArray[np.int64]
    drift: Floats
    """[T, 3]."""
    poses: Poses

    @property
    def time_s(self) -> Floats:
        return (self.stamps - self.stamps[0]) / 1e6

    def of(self, table: Columns) -> NDArray[np.intp]:
        """The frame of each row."""
        stamps = table.values(STAMP, pa.int64())
        table.require(np.isin(stamps, self.stamps), "no vehicle_pose has the timestamp {}", stamps)
        return np.searchsorted(self.stamps, stamps)


def build_scene(segment: Segment, fps: float, seconds: float | None) -> Scene:
    """The world is the map's frame, or without a map the poses' own."""
    tables, frames = segment.tables, _frames(segment)
    time_s = logs.scene_times(frames.time_s, fps, seconds)
    ego = logs.poses_at(frames.time_s, frames.poses, time_s)
    labels = _labels(tables["lidar_box"], frames) if "lidar_box" in tables else Boxes.empty()
    annotations = Annotations(frames.time_s, labels)
    boxes = logs.scene_boxes(annotations, time_s, ego, _EGO_SIZE, _EGO_AHEAD_M, segment.files[0])
    box_time_s = frames.time_s
    if len(labels) and "lidar_camera_synced_box" in tables:
        annotations = _with_synced_boxes(annotations, tables["lidar_camera_synced_box"], frames)
        box_time_s = box_time_s + _SYNCED_AFTER_S

    is_calibrated = "camera_calibration" in tables
    rig = _rig(tables["camera_calibration"]) if is_calibrated else load_rig("waymo")
    shots = _shots(segment, frames, rig, box_time_s)
    captures = Captures.nearest(time_s, fps, ego, shots, _sweeps(segment, frames), annotations)
    present: dict[Part, object] = {
        "map": segment.map,
        "images": any(segment.pictures),
        "calibration": is_calibrated,
        "boxes": len(labels),
        "lidar": segment.sweeps,
    }
    weather, notes = _weather(tables.get("stats"), frames)
    if segment.map:
        notes.append(f"Waymo's lanes are centre lines; their outlines here are {LANE_WIDTH_M} m wide.")
    if is_calibrated:
        notes.append("The cameras are pinholes; Waymo's pictures keep their slight lens distortion.")
    absent = tuple(part for part, there in present.items() if not there)
    origin = Origin(segment.files, logs.EGO, segment.repairs, (*segment.notes, *notes), absent)
    elements = segment.map.elements if segment.map else ()
    return Scene(fps, time_s, ego, boxes, rig, elements, weather, origin, captures=captures)


def _frames(segment: Segment) -> _Frames:
    table = segment.tables["vehicle_pose"]
    stamps = table.values(STAMP, pa.int64())
    logs.require_unique(table, "a second frame has this timestamp", stamps)
    order = np.argsort(stamps)
    matrices, offsets = read_matrices(table, POSE)[order], segment.map.offsets if segment.map else {0: np.zeros(3)}
    table.require(np.linalg.det(matrices)[np.argsort(order)] > 0, f"{POSE} is mirrored")
    known = np.array(sorted(offsets))
    drift = np.array([offsets[stamp] for stamp in known[logs.nearest(known, stamps[order])]])
    poses = logs.poses_of(matrices)
    return _Frames(stamps[order], drift, Poses(poses.position + drift, poses.rotation))


def _upright(table: Columns, names: tuple[str, ...]) -> Poses:
    return Poses(table.numbers(*names[:3]), quaternion_from_euler(table.numbers(names[6])[:, 0]))


def _labels(table: Columns, frames: _Frames) -> Boxes:
    frame, track = frames.of(table), table.values(OBJECT, pa.string())
    logs.require_unique(table, "this object is in its frame twice", frame, track)
    kinds = [_TYPES.get(kind, ("unknown", "other")) for kind in table.values("type", pa.int64()).tolist()]
    name, category = np.array(kinds, object).T
    size = logs.box_sizes(table, *BOX[3:6])
    boxes = Boxes(frame, track, name, category, _upright(table, BOX), size, np.zeros(len(frame), bool))
    return logs.in_world(boxes, frames.poses)


def _with_synced_boxes(annotations: Annotations, table: Columns, frames: _Frames) -> Annotations:
    """Adds, just after each frame, an instant at which the objects are where the cameras saw them.

    A third instant puts them back, so that their motion on to the next frame stays that of the LiDAR's labels.
    """
    labels, frame = annotations.boxes, frames.of(table)
    row_of = {key: row for row, key in enumerate(zip(labels.frame.tolist(), labels.track, strict=True))}
    keys = zip(frame.tolist(), table.values(OBJECT, pa.string()), strict=True)
    rows = np.array([row_of.get(key, -1) for key in keys])
    table.require(rows >= 0, "this object has no lidar_box in its frame")
    seen = compose(frames.poses[frame], _upright(table, SYNCED_BOX))
    synced = labels[np.arange(len(labels))]
    synced.pose.position[rows], synced.pose.rotation[rows] = seen.position, seen.rotation
    steps = [replace(boxes, frame=3 * boxes.frame + step) for step, boxes in enumerate([labels, synced, labels])]
    time_s = (annotations.time_s[:, None] + _SYNCED_AFTER_S * np.arange(3)).ravel()
    return Annotations(time_s, logs.in_order(joined(steps)))


def _camera_names(table: Columns) -> NDArray[np.object_]:
    """Early files of v2 spell the names out."""
    given = table.values(CAMERA, pa.string())
    names = np.array([CAMERAS.get(int(name), "") if name.isdecimal() else name.upper() for name in given], object)
    table.require(np.isin(names, list(CAMERAS.values())), "{!r} is not one of Waymo's cameras", given)
    return names


def _rig(table: Columns) -> Rig:
    """Waymo's camera axes are x forward, y left and z up."""
    mounts = read_matrices(table, "extrinsic.transform").copy()
    mounts[:, :3, :3] = mounts[:, :3, :3] @ BODY_FROM_OPENCV
    cameras = logs.pinholes(table, _camera_names(table), (*LENS, "width", "height"), mounts)
    return Rig(tuple(cameras[name] for name in CAMERAS.values() if name in cameras), "waymo")


def _shots(segment: Segment, frames: _Frames, rig: Rig, box_time_s: Floats) -> list[Shots]:
    if (table := segment.tables.get("camera_image")) is None:
        return [Shots(np.empty(0), ())] * len(rig.cameras)
    frame, names, poses = frames.of(table), _camera_names(table), read_matrices(table, "pose.transform").copy()
    table.require(np.isin(names, [camera.name for camera in rig.cameras]), "{} has no calibration", names)
    poses[:, :3, 3] += frames.drift[frame]
    late_s = table.values("pose_timestamp", pa.float64()) - frames.stamps[frame] / 1e6 - _HALF_SWEEP_S
    # A picture belongs to its frame, also if its own time is missing.
    fired_s = frames.time_s[frame] + np.where(np.abs(late_s) < _HALF_SWEEP_S, late_s, 0)
    own_rows = (np.flatnonzero(names == camera.name) for camera in rig.cameras)
    return [
        Shots(fired_s[rows], [segment.pictures[row] for row in rows.tolist()], poses[rows], box_time_s[frame[rows]])
        for rows in own_rows
    ]


def _sweeps(segment: Segment, frames: _Frames) -> list[Sweep]:
    """Each refers to the first row of its frame."""
    if "lidar" not in segment.tables:
        return []
    numbers, rows = np.unique(frames.of(segment.tables["lidar"]), return_index=True)
    turns = zip(rows, frames.time_s[numbers].tolist(), frames.poses[numbers].matrices(), strict=True)
    return [Sweep(segment.sweeps[row], segment.sweep_format, time_s, pose) for row, time_s, pose in turns]


@cache
def _sky(*presets: str) -> Weather:
    return UNSTATED.edited(",".join(presets)) if presets else UNSTATED


def _weather(table: Columns | None, frames: _Frames) -> tuple[tuple[tuple[float, Weather], ...], list[str]]:
    """One for the whole segment, and notes on what it does not state."""
    row = table.table.slice(int(np.argmin(frames.of(table))), 1).to_pylist()[0] if table else {}
    hour, sky = _TIMES_OF_DAY.get(str(row.get("time_of_day")).lower()), _WEATHERS.get(str(row.get("weather")).lower())
    unknown = [words for words, known in (("time of day", hour), ("weather", sky)) if not known]
    notes = (
        [f"The segment's stats give no known {' or '.join(unknown)}; only --weather puts it in prompts."]
        if unknown
        else []
    )
    return ((0.0, _sky(*filter(None, (hour, sky)))),), notes
