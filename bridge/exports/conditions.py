"""`convert --to conditions`: what the generator would be given, as files."""

import json
from pathlib import Path

from tqdm import tqdm

from bridge.exports.pictures import write_views
from bridge.projection import Projector
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Scene

_FRAMES_AT_ONCE = 16


def write_conditions(scene: Scene, folder: Path, progress: bool) -> None:
    """`boxes/` and `map/` pictures, `cameras.json` at their size, and a line of `frames.jsonl` for each frame."""
    projector, (width, height) = Projector(scene, DEFAULT_SIZE), DEFAULT_SIZE
    cameras = [
        {
            "name": camera.name,
            "width": width,
            "height": height,
            "intrinsics": camera.intrinsics_at(width, height).tolist(),
            "ego_from_camera": camera.ego_from_camera.tolist(),
        }
        for camera in scene.rig.cameras
    ]
    folder.mkdir()
    (folder / "cameras.json").write_text(json.dumps(cameras, indent=1) + "\n", encoding="utf-8")
    with (folder / "frames.jsonl").open("w", encoding="utf-8") as lines:
        for frame in tqdm(range(scene.frames), desc="conditions", unit="frame", disable=not progress):
            if (row := frame % _FRAMES_AT_ONCE) == 0:
                conditions = projector.window(frame, frame + _FRAMES_AT_ONCE)
            layout = conditions.layout[row].transpose(0, 2, 3, 1)
            write_views(folder / "boxes", scene.rig, frame, layout[..., :3])
            write_views(folder / "map", scene.rig, frame, layout[..., 3:])
            line = {
                "frame": frame,
                "time_s": scene.time_s[frame],
                "world_from_ego": scene.world_from_ego(frame).tolist(),
                "world_from_ego_by_view": conditions.world_from_ego[row].tolist(),
                "prompts": conditions.prompts[row],
            }
            lines.write(json.dumps(line) + "\n")
