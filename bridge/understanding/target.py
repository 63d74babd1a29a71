"""The scene that a request leads to, from what is known at one frame."""

from dataclasses import replace

import numpy as np

from bridge.labels import velocities
from bridge.points import shifted
from bridge.scene import Poses, Scene, trim
from bridge.scene.poses import compose
from bridge.scene.timing import DEFAULT_FPS
from bridge.understanding.requests import Request
from bridge.understanding.trajectories import FUTURE_S, poses_at, seen_from


def target_scene(scene: Scene, frame: int, request: Request, path: Poses | None) -> Scene:
    """From that frame to the requested instant. `path` has the ego's predicted poses, if that lies ahead.

    The other road users keep their last velocity. Nothing that the scene knows of later frames is used.
    """
    steps = max(1, round(request.later_s * DEFAULT_FPS)) if request.later_s else 0
    time_s, same = np.linspace(0, request.later_s, steps + 1), np.full(steps + 1, frame)
    known = trim(scene, scene.time_s[frame] + 0.5 / scene.fps)
    now, boxes = scene.ego[same], known.boxes.of_frames(same)
    ego = now if path is None else compose(now, poses_at(path, FUTURE_S, time_s))
    velocity = np.tile(np.nan_to_num(velocities(known)[known.boxes.frame == frame]), (steps + 1, 1))
    carried, is_ego = compose(ego[boxes.frame], seen_from(now[boxes.frame], boxes.pose)), boxes.is_ego[:, None]
    position = np.where(is_ego, carried.position, boxes.pose.position + velocity * time_s[boxes.frame, None])
    absent = (*scene.origin.absent, *(("images", "lidar") if scene.captures else ()))
    target = Scene(
        fps=steps / request.later_s if steps else DEFAULT_FPS,
        time_s=time_s,
        ego=ego,
        boxes=replace(boxes, pose=Poses(position, np.where(is_ego, carried.rotation, boxes.pose.rotation))),
        rig=scene.rig,
        map=scene.map,
        weather=((0.0, scene.weather_at(frame)),),
        origin=replace(scene.origin, absent=tuple(dict.fromkeys(absent))),
        lights=scene.lights.of_frames(same),
    )
    if steps:
        target = target.noted("The ego's path is a model's prediction, and the others keep their last velocity.")
    return shifted(target, request.left_m)
