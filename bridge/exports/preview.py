"""`convert --to preview`: the shaded preview as videos, with depth and instance masks."""

import json
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bridge.exports.pictures import write_depth, write_views
from bridge.exports.video import RigVideos
from bridge.labels import write_labels
from bridge.projection.preview import Preview
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Scene
from generator.errors import InputError

_MOST = np.iinfo(np.uint16).max


def write_preview(scene: Scene, folder: Path, progress: bool) -> None:
    preview = Preview(scene, DEFAULT_SIZE)
    if len(preview.tracks) > _MOST:
        raise InputError(f"an instance mask can number {_MOST} objects, but the scene has {len(preview.tracks)}")
    numbers = dict(enumerate(preview.tracks, start=1))
    (folder / "instances.json").write_text(json.dumps(numbers, indent=1) + "\n", encoding="utf-8")
    write_labels(scene, folder, DEFAULT_SIZE, scenery=True)
    with RigVideos(folder, scene.rig, DEFAULT_SIZE, scene.fps, "shaded preview, made by no model") as videos:
        for frame in tqdm(range(scene.frames), desc="preview", unit="frame", disable=not progress):
            videos.append(preview.color(frame))
            masks = preview.masks(frame)
            write_depth(folder / "depth", scene.rig, frame, masks.depth)
            write_views(folder / "instance", scene.rig, frame, masks.instance.astype(np.uint16))
