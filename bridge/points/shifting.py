"""A drive beside its own path."""

from dataclasses import replace

import numpy as np
import shapely

from bridge.scene import Boxes, Poses, Scene
from bridge.scene.poses import rotation_matrices
from generator.errors import InputError

MAX_SHIFT_M = 20.0


def shifted(scene: Scene, metres: float) -> Scene:
    """With the ego and its box that far to its own left in every frame, or to its right if negative.

    All else stays where it is. Recorded pictures and sweeps were not taken from there, so they are dropped.
    """
    if not abs(metres) <= MAX_SHIFT_M:
        raise InputError(f"must be from -{MAX_SHIFT_M:g} to {MAX_SHIFT_M:g} metres, not {metres:g}", place="shift")
    if not metres:
        return scene
    step, boxes, origin = metres * rotation_matrices(scene.ego.rotation)[:, :, 1], scene.boxes, scene.origin
    pose = Poses(boxes.pose.position + step[boxes.frame] * boxes.is_ego[:, None], boxes.pose.rotation)
    if scene.captures:
        origin = replace(origin, absent=tuple(dict.fromkeys((*origin.absent, "images", "lidar"))))
    ego = Poses(scene.ego.position + step, scene.ego.rotation)
    moved = replace(scene, ego=ego, boxes=replace(boxes, pose=pose), captures=None, origin=origin)
    return moved.noted(f"The ego is shifted {abs(metres):g} m to its {'left' if metres > 0 else 'right'}.")


def run_into(scene: Scene) -> Boxes:
    """The rows of the objects whose footprint overlaps the ego's, at about its height."""
    boxes = scene.boxes
    own, others = boxes[boxes.is_ego], boxes[~boxes.is_ego]
    others = others[np.isin(others.frame, own.frame)]
    own = own[np.searchsorted(own.frame, others.frame)]
    apart, reach = own.pose.position - others.pose.position, (own.size + others.size) / 2
    near = (np.linalg.norm(apart, axis=1) < np.linalg.norm(reach, axis=1)) & (np.abs(apart[:, 2]) < reach[:, 2])
    first, second = (shapely.polygons(rows[near].corners()[:, [0, 2, 6, 4], :2]) for rows in (own, others))
    return others[near][np.asarray(shapely.intersects(first, second))]
