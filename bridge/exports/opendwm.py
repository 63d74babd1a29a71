"""`convert --to opendwm`: the package that OpenDWM's preview data set reads."""

import json
from pathlib import Path
from typing import Any

from bridge.exports.clip import Clip
from bridge.exports.conditions import layout_images
from bridge.exports.pictures import write_png
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Camera


def write(clip: Clip, folder: Path, progress: bool) -> list[str]:
    """`data.json`, and `<camera>/{rgb,3dbox,hdmap}/<frame>.png`, all of one size."""
    scene, size = clip.scene, clip.footage.sizes[0] if clip.footage.kind == "video" else DEFAULT_SIZE
    calibrations = [
        _calibration(camera, size, "calibration" not in scene.origin.absent) for camera in scene.rig.cameras
    ]
    frames = zip(clip.footage.pixels(clip.shown, size), layout_images(scene, size), strict=True)
    with (folder / "data.json").open("w", encoding="utf-8") as package:
        for frame, (views, (boxes, roads)) in clip.counted(frames, "opendwm", progress):
            infos = {}
            for view, (camera, prompt) in enumerate(zip(scene.rig.cameras, clip.prompts(frame), strict=True)):
                infos[camera.name] = info = calibrations[view] | {"image_description": prompt, "rgb": None}
                for kind, picture in {"rgb": views[view], "3dbox": boxes[view], "hdmap": roads[view]}.items():
                    if picture is not None:
                        info[kind] = name = f"{camera.name}/{kind}/{frame:06d}.png"
                        write_png(folder / name, picture)
            pose = None if "poses" in scene.origin.absent else scene.world_from_ego(frame).tolist()
            entry = {"camera_infos": infos, "timestamp": scene.time_s[frame], "ego_pose": pose}
            package.write(f'{"," if frame else "{"}\n"{frame}": {json.dumps(entry)}')
        package.write("\n}\n")
    return []


def _calibration(camera: Camera, size: tuple[int, int], is_known: bool) -> dict[str, Any]:
    """The two sizes are additions, which OpenDWM passes over."""
    return {
        "intrin": camera.intrinsics_at(*size).tolist() if is_known else None,
        "extrin": camera.ego_from_camera.tolist() if is_known else None,
        "image_size": size,
        "sensor_size": (camera.width, camera.height),
    }
