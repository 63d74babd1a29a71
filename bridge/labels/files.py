"""`labels/` of an output folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bridge.labels.boxes_2d import SCHEMA, camera_labels, label_batches
from bridge.labels.motion import velocities
from bridge.scene import Rig, Scene
from generator.errors import InputError

LABELS_FOLDER = "labels"
_BOXES_FILE, _TRACKS_FILE, _CAMERAS_FILE = "boxes_2d.parquet", "tracks.parquet", "cameras.json"


def write_labels(scene: Scene, output: Path, size: tuple[int, int], scenery: bool = False) -> None:
    """For pictures of width and height `size`; `scenery` is that of `camera_labels`."""
    (folder := output / LABELS_FOLDER).mkdir()
    (folder / _CAMERAS_FILE).write_text(json.dumps(cameras_at(scene.rig, size), indent=1) + "\n", encoding="utf-8")
    pq.write_table(_tracks(scene), folder / _TRACKS_FILE)
    with pq.ParquetWriter(folder / _BOXES_FILE, SCHEMA.with_metadata(_stamp(size))) as writer:
        for batch in label_batches(scene, size, scenery):
            writer.write_batch(batch)


def read_labels(output: Path, scene: Scene, size: tuple[int, int]) -> pa.Table:
    """The 2D boxes of an output folder's `scene`: those stored, or new ones if it has none of that size."""
    if (file := output / LABELS_FOLDER / _BOXES_FILE).is_file():
        try:
            with pq.ParquetFile(file) as stored:
                if _stamp(size).items() <= (stored.schema_arrow.metadata or {}).items():
                    table = stored.read().select(SCHEMA.names).cast(SCHEMA)
                    return table.filter(table["frame"].to_numpy() < scene.frames)
        except (OSError, KeyError, pa.ArrowException) as error:
            raise InputError(f"cannot be read as 2D labels: {error}", file) from error
    return camera_labels(scene, size)


def cameras_at(rig: Rig, size: tuple[int, int]) -> list[dict[str, Any]]:
    """The cameras as JSON, for pictures that are stretched to `size`."""
    return [
        {
            "name": camera.name,
            "width": size[0],
            "height": size[1],
            "intrinsics": camera.intrinsics_at(*size).tolist(),
            "ego_from_camera": camera.ego_from_camera.tolist(),
        }
        for camera in rig.cameras
    ]


def _stamp(size: tuple[int, int]) -> dict[bytes, bytes]:
    return {b"width": b"%d" % size[0], b"height": b"%d" % size[1]}


def _tracks(scene: Scene) -> pa.Table:
    boxes, velocity = scene.boxes, velocities(scene)
    columns: dict[str, Any] = {"frame": boxes.frame, "time_s": scene.time_s[boxes.frame]}
    columns |= {name: pa.array(getattr(boxes, name), pa.string()) for name in ("track", "name", "category")}
    motion = zip(("vx", "vy", "vz", "speed"), (*velocity.T, np.linalg.norm(velocity, axis=1)), strict=True)
    columns |= {"is_ego": boxes.is_ego} | {name: pa.array(values, mask=np.isnan(values)) for name, values in motion}
    return pa.table(columns)
