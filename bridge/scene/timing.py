"""Frame times, and moving a scene to another frame rate or length."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pyquaternion import Quaternion

from bridge.scene.boxes import Boxes
from bridge.scene.model import MAX_FRAMES, NO_SOURCE_FRAME, Scene
from bridge.scene.poses import Floats, Poses
from generator.errors import InputError

DEFAULT_FPS = 10.0
MAX_FPS = 1000.0
TELEPORT_SPEED = 150.0
"""Metres per second. A body that moves faster between two frames has jumped, and is not interpolated."""
_SAME_TIME_S = 1e-6
_SLIGHT_TURN = 0.9995


def check_timing(fps: float | None, seconds: float | None) -> None:
    """Refuses a frame rate or a length that makes no sense."""
    if fps is not None and not 0 < fps <= MAX_FPS:
        raise InputError(f"fps must be above 0 and at most {MAX_FPS:g}, not {fps:g}")
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"seconds must be a finite number above 0, not {seconds:g}")


def frame_count(seconds: float, fps: float) -> int:
    """How many frames begin before `seconds`: 5 s at 10 fps are 50 frames, at 0 to 4.9 s."""
    return max(1, math.ceil(min(seconds * fps, 1e18) - _SAME_TIME_S))


def frame_times(span_s: float, fps: float, seconds: float | None = None) -> Floats:
    """0, 1 / fps, ... up to and including `span_s`, and before `seconds`."""
    check_timing(fps, seconds)
    frames = math.floor((span_s + _SAME_TIME_S) * fps) + 1
    if seconds is not None:
        frames = min(frames, frame_count(seconds, fps))
    if frames > MAX_FRAMES:
        raise InputError(f"{frames} frames at {fps:g} fps are over the limit of {MAX_FRAMES}")
    return np.arange(frames) / fps


def trim(scene: Scene, seconds: float) -> Scene:
    """The frames that begin before `seconds`."""
    frames = max(1, int(np.searchsorted(scene.time_s, seconds - _SAME_TIME_S)))
    return replace(
        scene,
        time_s=scene.time_s[:frames],
        ego=scene.ego[:frames],
        boxes=scene.boxes[scene.boxes.frame < frames],
        lights=scene.lights[scene.lights.frame < frames],
        source_frame=None if scene.source_frame is None else scene.source_frame[:frames],
        captures=scene.captures and scene.captures[:frames],
    )


def resample(scene: Scene, fps: float) -> Scene:
    """The scene at times 0, 1 / fps, ... up to its last frame. Nothing is extrapolated.

    An object is in a new frame if it is in the old frames on both sides of it, so gaps in a track stay gaps.
    """
    time_s = frame_times(scene.time_s[-1], fps)
    before = np.searchsorted(scene.time_s, time_s + _SAME_TIME_S, side="right") - 1
    elapsed = time_s - scene.time_s[before]
    after = np.minimum(before + (elapsed > _SAME_TIME_S), scene.frames - 1)
    gap_s = scene.time_s[after] - scene.time_s[before]
    share = np.divide(elapsed, gap_s, out=np.zeros(len(time_s)), where=gap_s > 0)
    numbers, ego = scene.source_frame, interpolate(scene.ego[before], scene.ego[after], share, gap_s)
    return replace(
        scene,
        fps=fps,
        time_s=time_s,
        ego=ego,
        boxes=boxes_between(scene.boxes, before, after, share, gap_s),
        lights=scene.lights.of_frames(before),
        source_frame=None if numbers is None else np.where(before == after, numbers[before], NO_SOURCE_FRAME),
        captures=scene.captures and scene.captures.resampled(time_s, fps, ego),
    )


def boxes_between(
    boxes: Boxes, before: NDArray[np.intp], after: NDArray[np.intp], share: Floats, gap_s: Floats
) -> Boxes:
    """New frame i lies `share[i]` of the way from old frame `before[i]` to `after[i]`, which is `gap_s[i]` later."""
    row_of = {key: row for row, key in enumerate(zip(boxes.frame.tolist(), boxes.track, strict=True))}
    starts, stops = np.searchsorted(boxes.frame, [before, before + 1]).tolist()
    pairs = [
        (frame, row, row_of[later, boxes.track[row]])
        for frame, later in enumerate(after.tolist())
        for row in range(starts[frame], stops[frame])
        if (later, boxes.track[row]) in row_of
    ]
    frame, first, second = np.array(pairs, dtype=np.int64).reshape(-1, 3).T
    pose = interpolate(boxes.pose[first], boxes.pose[second], share[frame], gap_s[frame])
    size = boxes.size[first] + share[frame, None] * (boxes.size[second] - boxes.size[first])
    return replace(boxes[first], frame=frame, pose=pose, size=size)


def interpolate(start: Poses, end: Poses, share: Floats, gap_s: Floats) -> Poses:
    """Row by row. A body that jumped stays at its start."""
    step = end.position - start.position
    share = np.where(np.linalg.norm(step, axis=1) > TELEPORT_SPEED * gap_s, 0.0, share)
    rotation = start.rotation.copy()
    turns, alignment = (share > 0) & (start.rotation != end.rotation).any(axis=1), (rotation * end.rotation).sum(axis=1)
    # Over a slight turn slerp is a straight blend, which can be done for all rows at once.
    slight = turns & (alignment > _SLIGHT_TURN)
    blend = rotation[slight] + share[slight, None] * (end.rotation[slight] - rotation[slight])
    rotation[slight] = blend / np.linalg.norm(blend, axis=1, keepdims=True)
    for row in np.flatnonzero(turns & ~slight):
        rotation[row] = Quaternion.slerp(Quaternion(rotation[row]), Quaternion(end.rotation[row]), share[row]).elements
    return Poses(start.position + share[:, None] * step, rotation)
