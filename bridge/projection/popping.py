"""Finds actors that appear, vanish or jump in front of a camera, which no real video shows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bridge.scene import Scene
from bridge.scene.poses import transform_points

VIEW_RANGE_M = 100.0
_LEAST_JUMP_M = 1.0
_MOST_ACCELERATION = 10.0

Change = Literal["appears", "vanishes", "jumps"]


@dataclass(frozen=True)
class Pop:
    name: str
    change: Change
    time_s: float
    """Of the first frame that shows the change."""
    camera: str
    distance_m: float


def pops_in_view(scene: Scene) -> list[Pop]:
    """In order of time. What stands between the camera and the actor is not considered."""
    tracks: dict[str, list[int]] = {}
    boxes = scene.boxes
    for row in np.flatnonzero(~boxes.is_ego).tolist():
        tracks.setdefault(boxes.track[row], []).append(row)
    pops = []
    for track, listed in tracks.items():
        rows = np.array(listed)
        for change, frame, shown in _changes(scene, rows):
            if seen := next(filter(None, (_sighting(scene, row, frame) for row in shown)), None):
                pops.append(Pop(boxes.name[rows[0]] or track, change, float(scene.time_s[frame]), *seen))
    return sorted(pops, key=lambda pop: pop.time_s)


def _changes(scene: Scene, rows: NDArray[np.intp]) -> list[tuple[Change, int, list[int]]]:
    """Of one track: what happens, in which frame, and the rows of the boxes whose places show it."""
    frames = scene.boxes.frame[rows]
    joined = np.diff(frames) == 1
    steps = np.linalg.norm(np.diff(scene.boxes.pose.position[rows], axis=0), axis=1) * joined
    # Speed may change at once in a scenario, so a jump is a step far longer than both the one before and the next.
    padded = np.pad(steps, 1)
    allowed = np.maximum(padded[:-2], padded[2:]) + _LEAST_JUMP_M + _MOST_ACCELERATION / scene.fps**2
    has_neighbour = np.pad(joined, 1)[:-2] | np.pad(joined, 1)[2:]
    changes: list[tuple[Change, int, list[int]]] = []
    for i in np.flatnonzero(np.append(True, ~joined) & (frames > 0)):
        changes.append(("appears", frames[i], [rows[i]]))
    for i in np.flatnonzero((steps > allowed) & has_neighbour):
        changes.append(("jumps", frames[i + 1], [rows[i + 1], rows[i]]))
    for i in np.flatnonzero(np.append(~joined, True) & (frames < scene.frames - 1)):
        changes.append(("vanishes", frames[i] + 1, [rows[i]]))
    return changes


def _sighting(scene: Scene, row: int, frame: int) -> tuple[str, float] | None:
    """The camera that looks most directly at a box which is in its view, and the distance between them."""
    corners = scene.boxes[row : row + 1].corners()[0]
    views = transform_points(scene.rig.cameras_from_world(scene.world_from_ego(frame)), corners)
    sightings = []
    for camera, points in zip(scene.rig.cameras, views, strict=True):
        u, v, depth = (points @ camera.intrinsics.T).T
        # A box is out of view if all its corners are beyond one side of the view's pyramid.
        inside = np.array([depth, u, camera.width * depth - u, v, camera.height * depth - v]) > 0
        distance_m = float(np.linalg.norm(points.mean(axis=0)))
        if inside.any(axis=1).all() and distance_m <= VIEW_RANGE_M:
            sightings.append((depth.mean() / max(distance_m, 1e-9), camera.name, distance_m))
    return max(sightings)[1:] if sightings else None
