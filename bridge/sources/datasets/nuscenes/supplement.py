"""What simreal's export keeps beside the tables, which have boxes at 2 Hz only, no names and no vector map."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from bridge.scene import Captures, FileBytes, Part, Scene, Shots
from bridge.scene.folder import read_json, read_scene, write_scene
from bridge.scene.poses import Floats
from bridge.sources.datasets.nuscenes.index import Index, table_files
from bridge.sources.datasets.sweep_logs import nearest
from generator.config import validate

FOLDER = "simreal"
"""In a version's folder. It has a scene folder for each scene's token, with one more file."""
_FILE = "export.json"
_SAME_TIME_S = 2e-6


class Supplement(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1] = 1
    name: str
    drive: str | None
    """The scene's name in the data set that it came from."""
    family: str = Field(pattern="^[0-9a-f]{32}$")
    """The same for all scenes of one drive."""
    start_s: float
    """The first sample's time on the scene's clock."""
    annotations: str
    """Their `fingerprint`."""


def fingerprint(position: Floats, rotation: Floats, size: Floats) -> str:
    """Of boxes. It tells whether the tables were edited after the export."""
    unit = np.round(rotation / np.linalg.norm(rotation, axis=1, keepdims=True), 5)
    return hashlib.sha256((np.hstack([position, unit, size]) + 0.0).tobytes()).hexdigest()


def captures_of(scene: Scene) -> Captures:
    """Its own, or those of cameras that fire with each frame and keep nothing."""
    silent = [Shots(np.empty(0), ())] * len(scene.rig.cameras)
    return scene.captures or Captures.nearest(scene.time_s, scene.fps, scene.ego, silent)


def write_supplement(version: Path, token: str, supplement: Supplement, scene: Scene) -> None:
    """The stored scene refers to no file of its source."""
    if captures := scene.captures:
        blank = np.full(captures.pictures.shape, None, object)
        scene = replace(scene, captures=replace(captures, pictures=blank, layouts=blank, sweeps=(None,) * scene.frames))
    write_scene(scene, folder := version / FOLDER / token)
    (folder / _FILE).write_text(supplement.model_dump_json(indent=1) + "\n", encoding="utf-8")


def read_supplement(version: Path, token: str) -> Supplement | None:
    file = version / FOLDER / token / _FILE
    return validate(Supplement, read_json(file), file) if token.isalnum() and file.is_file() else None


def matches(supplement: Supplement, index: Index, number: int) -> bool:
    """Whether the scene's annotations are still those that were exported."""
    boxes = index.boxes(number)
    pose, size = (boxes[name].flatten().to_numpy().reshape(-1, width) for name, width in (("pose", 7), ("size", 3)))
    return fingerprint(pose[:, :3], pose[:, 3:], size) == supplement.annotations


def exported_scene(version: Path, token: str, supplement: Supplement, index: Index, number: int) -> Scene:
    """The scene as it was exported, in its own world, with the pictures that the tables name."""
    scene, rows = read_scene(version / FOLDER / token), index.captures(number)
    captures, first_us = captures_of(scene), min(index.scenes["sample_us"][number].as_py(), default=0)
    time_s = (rows["timestamp"].to_numpy() - first_us) / 1e6 + supplement.start_s
    channels, names = np.array(index.sensors["channel"].take(rows["sensor"]).to_pylist()), rows["filename"].to_pylist()
    for view, camera in enumerate(scene.rig.cameras):
        if len(own := np.flatnonzero(channels == camera.name)):
            own, fired_s = own[np.argsort(time_s[own])], captures.time_s[:, view]
            own = own[nearest(time_s[own], fired_s)]
            for frame in np.flatnonzero(np.abs(time_s[own] - fired_s) <= _SAME_TIME_S):
                file = version.parent / names[own[frame]]
                captures.pictures[frame, view] = FileBytes(file) if file.is_file() else None
    absent: list[Part] = [part for part in scene.origin.absent if part not in ("images", "lidar")]
    absent += ["lidar"] if captures.has_picture.any() else ["images", "lidar"]
    origin = replace(scene.origin, files=(*table_files(version), *scene.origin.files), absent=tuple(absent))
    return replace(scene, captures=captures, origin=origin)
