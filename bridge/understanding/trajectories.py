"""The ego's path around a frame, as the paper asks about it: 4 poses in and 6 out, seen from the fifth."""

import numpy as np

from bridge.scene import Poses, Scene
from bridge.scene.poses import Floats, compose
from bridge.scene.timing import interpolate
from bridge.scene.tracks import between
from generator.understanding.poses import write_poses

STEP_S = 0.5
"""As between nuScenes' key frames."""
PAST_S: Floats = np.arange(-4 * STEP_S, 0, STEP_S, dtype=np.float64)
FUTURE_S: Floats = np.arange(0, 6 * STEP_S, STEP_S, dtype=np.float64)
_TURN_M, _STOP_M = 2.0, 1.0
_SAME_TIME_S = 1e-3


def ego_path(scene: Scene, frame: int, offsets_s: Floats) -> Floats | None:
    """[N, 7] in the paper's order and that frame's ego coordinates, or None if the scene does not reach so far."""
    time_s = scene.time_s[frame] + offsets_s
    if "poses" in scene.origin.absent or time_s[0] < -_SAME_TIME_S or time_s[-1] > scene.time_s[-1] + _SAME_TIME_S:
        return None
    return as_written(seen_from(scene.ego[np.full(len(time_s), frame)], poses_at(scene.ego, scene.time_s, time_s)))


def seen_from(world_from_a: Poses, world_from_b: Poses) -> Poses:
    """a_from_b, row by row."""
    back = Poses(np.zeros_like(world_from_a.position), world_from_a.rotation * [1, -1, -1, -1])
    return compose(back, Poses(world_from_b.position - world_from_a.position, world_from_b.rotation))


def as_written(poses: Poses) -> Floats:
    turn = poses.rotation * np.where(poses.rotation[:, :1] < 0, -1, 1)
    return np.column_stack([poses.position, np.roll(turn, -1, axis=1)])


def from_written(rows: Floats) -> Poses:
    turn = np.roll(rows[:, 3:], 1, axis=1)
    return Poses(rows[:, :3], turn / np.linalg.norm(turn, axis=1, keepdims=True))


def poses_at(poses: Poses, known_s: Floats, time_s: Floats) -> Poses:
    before, after, share, gap_s = between(known_s, time_s)
    return interpolate(poses[before], poses[after], share, gap_s)


def trajectory_question(past: Floats) -> str:
    return f"Past: {write_poses(past)}. Predict 6 poses."


def move_of(future: Floats) -> str:
    """One of `wording.MOVES`, by where the ego is at the end."""
    ahead, left = future[-1, :2]
    if np.hypot(ahead, left) < _STOP_M:
        return "stop"
    return "left" if left > _TURN_M else "right" if left < -_TURN_M else "straight"


def constant_velocity(past: Floats, count: int) -> Floats:
    """[count, 2]: the last step, which ended at the origin, again and again."""
    return -past[-1, :2] * np.arange(count)[:, None]
