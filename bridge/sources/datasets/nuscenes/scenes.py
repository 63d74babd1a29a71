"""From one scene's rows of the index to a `Scene`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.scene import Annotations, Boxes, Camera, Captures, FileBytes, Origin, Part, Poses, Rig, Scene, Shots, Sweep
from bridge.scene.frames import check_size, joined
from bridge.scene.poses import Floats
from bridge.scene.rig import load_rig
from bridge.scene.timing import frame_times
from bridge.scene.tracks import Tracks
from bridge.sources.datasets.nuscenes.index import Index, table_files
from bridge.sources.datasets.nuscenes.labels import category_of, weather_of
from bridge.sources.datasets.nuscenes.map_expansion import find_map, read_city
from bridge.sources.datasets.sweep_logs import EGO, ego_boxes, in_order, poses_at
from generator.errors import InputError

VIEW_ORDER = ("CAM_FRONT_LEFT", "CAM_FRONT", "CAM_FRONT_RIGHT", "CAM_BACK_RIGHT", "CAM_BACK", "CAM_BACK_LEFT")
# The tables have no box for the recording car, a Renault Zoe.
_EGO_SIZE, _EGO_AHEAD_M = (4.08, 1.73, 1.56), 1.38


@dataclass(frozen=True, eq=False)
class _Rows:
    """Of `sample_data`, with times on the scene's clock."""

    batch: pa.RecordBatch
    start_us: int

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.batch[name].to_numpy(zero_copy_only=False)

    def where(self, kept: NDArray[np.bool_]) -> "_Rows":
        return replace(self, batch=self.batch.filter(kept))

    def seconds(self, name: str = "timestamp") -> Floats:
        return (self[name] - self.start_us) / 1e6


def build_scene(index: Index, folder: Path, name: str, fps: float, seconds: float | None) -> Scene:
    """Time 0 is the first key frame's, and the scene ends with the last."""
    number, root = index.numbers[name], folder.parent
    about = index.scenes.slice(number, 1).to_pylist()[0]
    sample_us = np.unique(about["sample_us"])
    if not len(sample_us) or not index.captures(number).num_rows:
        raise InputError(f"{name} has no samples with camera or LiDAR data, and so no ego pose", folder)
    rows = _Rows(index.captures(number), sample_us[0])
    sample_s = (sample_us - rows.start_us) / 1e6
    time_s = frame_times(sample_s[-1], fps, seconds)
    ego = _ego_poses(rows, time_s)
    annotations = Annotations(sample_s, _annotated(index.boxes(number), sample_us, folder))
    check_size(len(time_s), len(time_s) * len(annotations.boxes) // len(sample_s), folder)

    cameras, shots, sweeps = [], [], []
    for mount, taken in _sensors(index, rows, folder):
        near, files = _on_disk(taken.where(taken.seconds() <= time_s[-1] + max(1 / fps, 0.1)), root)
        world_from_ego = _poses(near.batch).matrices()
        ego_from_sensor = Poses(*np.hsplit(np.array([mount["pose"]]), [3])).matrices()[0]
        if mount["modality"] == "camera":
            cameras.append(_camera(mount, taken, ego_from_sensor, folder))
            shots.append(Shots(near.seconds(), files, world_from_ego, _box_times(near, sample_s)))
        elif mount["channel"] == "LIDAR_TOP":
            turns = zip(files, near.seconds().tolist(), world_from_ego @ ego_from_sensor, strict=True)
            sweeps = [Sweep(file, "nuscenes", taken_s, pose) for file, taken_s, pose in turns if file]
    rig = Rig(tuple(cameras)) if cameras else load_rig("nuscenes")
    shots = shots or [Shots(np.empty(0), ())] * len(rig.cameras)
    captures = Captures.nearest(time_s, fps, ego, shots, sweeps, annotations)

    map_file = find_map(root, about["location"])
    city = read_city(map_file) if map_file else None
    present: dict[Part, object] = {
        "map": city,
        "images": captures.has_picture.any(),
        "calibration": cameras,
        "boxes": len(annotations.boxes),
        "lidar": any(captures.sweeps),
    }
    origin = Origin(
        files=(*table_files(folder), *filter(None, [map_file])),
        ego=EGO,
        repairs=(f"Left out {city.empty_shapes} shapes of the map with too few points.",) * bool(city.empty_shapes)
        if city
        else (),
        notes=()
        if city
        else (f"The map expansion is a download of its own: maps/expansion/{about['location']}.json.",),
        absent=tuple(part for part, there in present.items() if not there),
    )
    others = Tracks(annotations).at(time_s, _samples_shown(captures, time_s, sample_s))
    boxes = in_order(joined([others, ego_boxes(ego, _EGO_SIZE, _EGO_AHEAD_M)]))
    elements, weather = city.around(ego.position) if city else (), ((0.0, weather_of(about["description"])),)
    return Scene(fps, time_s, ego, boxes, rig, elements, weather, origin, captures=captures)


def _poses(batch: pa.RecordBatch) -> Poses:
    values = batch["pose"].flatten().to_numpy().reshape(-1, 7)
    return Poses(values[:, :3], values[:, 3:])


def _ego_poses(rows: _Rows, time_s: Floats) -> Poses:
    known_s, first = np.unique(rows.seconds(), return_index=True)
    return poses_at(known_s, _poses(rows.batch)[first], time_s)


def _annotated(batch: pa.RecordBatch, sample_us: NDArray[np.int64], folder: Path) -> Boxes:
    """In the table's order within each key frame, which is the order of drawing."""
    frame = np.searchsorted(sample_us, batch["sample_us"].to_numpy())
    track, name = (batch[column].to_numpy(zero_copy_only=False) for column in ("track", "category"))
    if len(set(zip(frame.tolist(), track, strict=True))) < len(frame):
        raise InputError("annotates one instance twice in one sample", folder / "sample_annotation.json")
    category, size = np.array([category_of(text) for text in name], object), batch["size"].flatten().to_numpy()
    boxes = Boxes(frame, track, name, category, _poses(batch), size.reshape(-1, 3), np.zeros(len(frame), bool))
    return in_order(boxes)


def _sensors(index: Index, rows: _Rows, folder: Path) -> list[tuple[dict[str, Any], _Rows]]:
    """Each sensor's calibration and rows, with the cameras in the order of the released models."""
    used = np.unique(rows["sensor"])
    found: dict[str, tuple[dict[str, Any], list[int]]] = {}
    for number, mount in zip(used.tolist(), index.sensors.take(used).to_pylist(), strict=True):
        first, numbers = found.setdefault(mount["channel"], (mount, []))
        if mount != first:
            raise InputError(f"{mount['channel']} changes its calibration within a scene", folder / "sample_data.json")
        numbers.append(number)
    channels = [*(name for name in VIEW_ORDER if name in found), *sorted(found.keys() - set(VIEW_ORDER))]
    return [(found[name][0], rows.where(np.isin(rows["sensor"], found[name][1]))) for name in channels]


def _on_disk(rows: _Rows, root: Path) -> tuple[_Rows, list[FileBytes | None]]:
    """The rows whose file is there, and all key frames, since a download may hold only some of the files."""
    folder, names = str(root), rows["filename"].tolist()
    # As text, since a Path takes longer to spell out than the file does to find.
    there = [os.path.isfile(os.path.join(folder, name)) for name in names]  # noqa: PTH113, PTH118
    files = [FileBytes(root / name) if found else None for name, found in zip(names, there, strict=True)]
    kept = np.array(there, bool) | rows["is_key_frame"]
    return rows.where(kept), [file for file, keep in zip(files, kept, strict=True) if keep]


def _box_times(rows: _Rows, sample_s: Floats) -> Floats:
    """A key frame shows its sample's boxes as they are. Another lies between its sample and the one before."""
    own_s = rows.seconds("sample_us")
    earlier_s = sample_s[np.maximum(np.searchsorted(sample_s, own_s) - 1, 0)]
    return np.where(rows["is_key_frame"], own_s, np.clip(rows.seconds(), earlier_s, own_s))


def _samples_shown(captures: Captures, time_s: Floats, sample_s: Floats) -> NDArray[np.intp]:
    """A frame has the objects of the sample that most of its pictures belong to: the first that is not before them."""
    fired = captures.has_picture | (captures.time_s != time_s[:, None])
    fired[~fired.any(axis=1)] = True
    rising_s = np.sort(np.where(fired, captures.box_time_s, np.inf), axis=1)
    middle_s = rising_s[np.arange(len(time_s)), (fired.sum(axis=1) - 1) // 2]
    return np.searchsorted(sample_s, middle_s - 1e-6)


def _camera(mount: dict[str, Any], rows: _Rows, ego_from_camera: Floats, folder: Path) -> Camera:
    name, sizes = mount["channel"], set(zip(rows["width"].tolist(), rows["height"].tolist(), strict=True))
    if len(sizes) != 1 or min(size := sizes.pop()) <= 0:
        raise InputError(f"{name} needs one width and height above 0 throughout a scene", folder / "sample_data.json")
    listed = mount["intrinsics"] or []
    intrinsics = np.array(listed, float) if [len(row or ()) for row in listed] == [3, 3, 3] else np.zeros((3, 3))
    if not np.isfinite(intrinsics).all() or intrinsics.diagonal().min() <= 0:
        raise InputError(
            f"the camera_intrinsic of {name} is not a 3x3 camera matrix", folder / "calibrated_sensor.json"
        )
    return Camera(name, *size, intrinsics, ego_from_camera)
