"""`convert --to conditions`: what the generator is given, as files."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bridge.exports.clip import Clip
from bridge.exports.pictures import write_views
from bridge.labels.files import cameras_at
from bridge.projection import Projector
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Scene
from bridge.scene.views import Views

_FRAMES_AT_ONCE = 8


def layout_images(scene: Scene, size: tuple[int, int]) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.uint8]]]:
    """For each frame, the box images and the map images, both [V, H, W, 3]."""
    projector = Projector(scene, size)
    for start in range(0, scene.frames, _FRAMES_AT_ONCE):
        for layout in projector.window(start, start + _FRAMES_AT_ONCE).layout.transpose(0, 1, 3, 4, 2):
            yield layout[..., :3], layout[..., 3:]


def write(clip: Clip, folder: Path, progress: bool) -> list[str]:
    """`boxes/` and `map/` pictures, `cameras.json` at their size, and a line of `frames.jsonl` for each frame."""
    scene, views = clip.scene, Views(clip.scene)
    cameras = cameras_at(scene.rig, DEFAULT_SIZE)
    (folder / "cameras.json").write_text(json.dumps(cameras, indent=1) + "\n", encoding="utf-8")
    with (folder / "frames.jsonl").open("w", encoding="utf-8") as lines:
        for frame, (boxes, roads) in clip.counted(layout_images(scene, DEFAULT_SIZE), "conditions", progress):
            if not clip.kept[frame]:
                continue
            write_views(folder / "boxes", scene.rig, frame, boxes)
            write_views(folder / "map", scene.rig, frame, roads)
            line = {
                "frame": frame,
                "time_s": scene.time_s[frame],
                "world_from_ego": scene.world_from_ego(frame).tolist(),
                "world_from_ego_by_view": views.world_from_ego(slice(frame, frame + 1))[0].tolist(),
                "prompts": clip.prompts(frame),
            }
            lines.write(json.dumps(line) + "\n")
    return []
