"""`convert --to clipgt`: the scene as the Parquet tables from which NVIDIA Cosmos draws its control videos."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bridge.exports.clip import Clip
from bridge.exports.clipgt.rig import HEADINGS_DEG, Sensor, sensors
from bridge.exports.clipgt.roads import is_lane, map_tables
from bridge.exports.clipgt.tables import Fields, texts, vectors, write_table
from bridge.scene import Boxes, Poses, Scene
from bridge.scene.poses import compose, transform_points
from bridge.scene.timing import TELEPORT_SPEED, frame_times

VIDEO_FPS = 30.0
"""Cosmos makes a frame for each of the camera's time stamps, and plays them at this rate."""
NOTED_ERROR_PX = 1.0
_REPEAT_US = 1000
"""Cosmos cannot use a pose that stands alone, so it is given again this much later."""
_CATEGORIES = {"car": "automobile", "emergency": "automobile", "bus": "bus", "trailer": "trailer"}
_CATEGORIES |= {"truck": "heavy_truck", "construction": "heavy_truck", "pedestrian": "person"}
_CATEGORIES |= {"bicycle": "rider", "motorcycle": "rider", "other": "protruding_object"}


def write(clip: Clip, folder: Path, progress: bool) -> list[str]:
    """The clip's world is the ego's frame at time 0."""
    scene, cameras, stamps = clip.scene, sensors(clip.scene.rig), _micros(clip.scene.time_s)
    world_from_clip = scene.world_from_ego(0)
    clip_from_world = np.linalg.inv(world_from_clip).astype(np.float64)

    rig = json.dumps({"rig": {"sensors": [camera.entry for camera in cameras]}, "version": 2})
    calibration = {"name": ["simreal"], "rig_json": [rig]}
    write_table(folder, clip.stem, "calibration_estimate", calibration, {"timestamp_micros": -1})
    frames = np.arange(scene.frames).repeat(2 if scene.frames == 1 else 1)
    ego = _in_clip(scene.ego[frames], scene)
    motion = {"name": ["simreal"] * len(ego), "location": vectors(ego.position), "orientation": vectors(ego.rotation)}
    ego_stamps = stamps if scene.frames > 1 else np.array([0, _REPEAT_US])
    write_table(folder, clip.stem, "egomotion_estimate", motion, {"timestamp_micros": ego_stamps})
    write_table(folder, clip.stem, "obstacle", *_obstacles(scene, stamps))
    elements = [replace(element, points=transform_points(clip_from_world, element.points)) for element in scene.map]
    for name, fields in map_tables(elements).items():
        write_table(folder, clip.stem, name, fields, dict.fromkeys(("label_class_id", "map_id", "map_id_version"), ""))

    shots = np.minimum(_micros(frame_times(scene.time_s[-1], VIDEO_FPS)), stamps[-1])
    about = {"name": clip.name, "world_from_clip": world_from_clip.tolist()}
    about |= {"cameras": {camera.entry["source_name"]: camera.entry["name"] for camera in cameras}}
    about |= {"prompts": dict(zip((camera.entry["name"] for camera in cameras), clip.prompts(0), strict=True))}
    for name, content in (("camera_front_wide_120fov", [{"timestamp": t} for t in shots.tolist()]), ("simreal", about)):
        (folder / f"{clip.stem}.{name}.json").write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    return list(_notes(scene, cameras))


def _micros(time_s: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.rint(time_s * 1e6).astype(np.int64)


def _in_clip(poses: Poses, scene: Scene) -> Poses:
    back = scene.ego.rotation[0] * [1, -1, -1, -1] / np.linalg.norm(scene.ego.rotation[0])
    turn = Poses(np.zeros((len(poses), 3)), np.tile(back, (len(poses), 1)))
    return compose(turn, Poses(poses.position - scene.ego.position[0], poses.rotation))


def _obstacles(scene: Scene, stamps: NDArray[np.int64]) -> tuple[Fields, Fields]:
    """The fields and the key."""
    boxes, ids = _unbroken_tracks(scene)
    _, run, counts = np.unique(ids, return_inverse=True, return_counts=True)
    alone = np.flatnonzero(counts[run] == 1)
    rows = np.append(np.arange(len(boxes)), alone)
    times = stamps[boxes.frame[rows]] + _REPEAT_US * (np.arange(len(rows)) >= len(boxes))
    order = np.argsort(times, kind="stable")
    boxes, pose = boxes[rows[order]], _in_clip(boxes.pose[rows[order]], scene)
    fields = {
        "trackline_id": texts(ids[rows[order]]),
        "center": vectors(pose.position),
        "size": vectors(boxes.size),
        "orientation": vectors(pose.rotation),
        "category": texts([_CATEGORIES[category] for category in boxes.category]),
        "name": texts(boxes.name),
    }
    return fields, {"timestamp_micros": times[order], "label_class_id": ""}


def _unbroken_tracks(scene: Scene) -> tuple[Boxes, NDArray[np.object_]]:
    """All but the ego's, by track, and their ids. Cosmos would bridge a gap or a jump, so each starts a new id."""
    boxes = scene.boxes[~scene.boxes.is_ego]
    boxes = boxes[np.argsort(texts(boxes.track).dictionary_encode().indices.to_numpy(), kind="stable")]
    way = np.linalg.norm(np.diff(boxes.pose.position, axis=0), axis=1)
    goes_on = (np.diff(boxes.frame) == 1) & (way <= TELEPORT_SPEED * np.diff(scene.time_s[boxes.frame]))
    is_same, ids = boxes.track[1:] == boxes.track[:-1], boxes.track.copy()
    ends = np.append(np.flatnonzero(~(is_same & goes_on)) + 1, len(boxes))
    for start in np.flatnonzero(is_same & ~goes_on) + 1:
        ids[start : ends[np.searchsorted(ends, start, "right")]] = f"{boxes.track[start]}@{boxes.frame[start]}"
    return boxes, ids


def _notes(scene: Scene, cameras: list[Sensor]) -> Iterator[str]:
    names = ",".join(camera.entry["name"].replace(":", "_") for camera in cameras)
    yield f"Give Cosmos' generate_control_videos.py --cameras {names}"
    if others := [camera.entry["source_name"] for camera in cameras if camera.entry["name"] not in HEADINGS_DEG]:
        yield f"Cosmos' models have no camera that looks like {', '.join(others)}."
    for camera in cameras:
        if camera.error_px > NOTED_ERROR_PX:
            yield f"As an f-theta lens, {camera.entry['source_name']} is up to {camera.error_px:.1f} px off."
    if count := sum(is_lane(element) and not element.second_side for element in scene.map):
        yield f"Left out {count:,} lanes whose two sides the source does not tell apart."
