"""`LIDAR_TOP`, which nuScenes' tools need even for cameras alone: a real sweep, or points that stand in for one."""

import numpy as np
from numpy.typing import NDArray

from bridge.scene import Boxes, Poses, Sweep
from bridge.scene.poses import Floats, quaternion_from_euler, transform_points
from bridge.sources.datasets import read_points

CHANNEL = "LIDAR_TOP"
MOUNT = Poses(np.array([[0.94, 0.0, 1.84]]), quaternion_from_euler([-np.pi / 2]))
"""Where nuScenes has it: on the roof, with x to the right."""
PIXELS_PER_POINT, MOST_POINTS = 16, 256

_INSET = 0.48
# Evenly spread over the unit square, however many of them are taken.
_SPREAD = (0.5 + np.arange(MOST_POINTS)[:, None] * [0.7548776662, 0.5698402910]) % 1 * 2 - 1
_TURNS = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_RING = np.column_stack([3 * np.cos(_TURNS), 3 * np.sin(_TURNS), np.full(len(_TURNS), -1.9)])
"""Just under the ground around the ego, so that no file is empty."""


def sweep_file(
    world_from_ego: Floats, boxes: Boxes, pixels: NDArray[np.int64], real: Sweep | None
) -> tuple[bytes, NDArray[np.int64]]:
    """The file's content, and each box's count of points, of which evaluation wants at least one."""
    lidar_from_world = np.linalg.inv(world_from_ego @ MOUNT.matrices()[0])
    lidar_from_boxes = lidar_from_world @ boxes.pose.matrices()
    if real:
        recorded = read_points(real)
        points = transform_points(lidar_from_world @ real.world_from_points, recorded[:, :3].astype(np.float64))
        inside = [_count(points, pose, size) for pose, size in zip(lidar_from_boxes, boxes.size, strict=True)]
        counts, intensity = np.maximum(np.array(inside, np.int64), 1), recorded[:, 3] * 255
    else:
        counts = np.clip(-(-pixels // PIXELS_PER_POINT), 1, MOST_POINTS)
        points = np.concatenate([_RING, *map(_near_side, lidar_from_boxes, boxes.size, counts)])
        intensity = np.zeros(len(points), np.float32)
    return np.column_stack([points, intensity, np.zeros(len(points))]).astype("<f4").tobytes(), counts


def _count(points: Floats, lidar_from_box: Floats, size: Floats) -> int:
    near = points[np.abs(points[:, 0] - lidar_from_box[0, 3]) <= np.linalg.norm(size) / 2]
    return int((np.abs((near - lidar_from_box[:3, 3]) @ lidar_from_box[:3, :3]) <= size / 2).all(axis=1).sum())


def _near_side(lidar_from_box: Floats, size: Floats, count: int) -> Floats:
    """Just inside the upright side that faces the sensor most."""
    sensor = -lidar_from_box[:3, 3] @ lidar_from_box[:3, :3]
    axis = int(abs(sensor[1]) * size[0] > abs(sensor[0]) * size[1])
    unit = np.insert(_SPREAD[:count], axis, np.copysign(1, sensor[axis]), axis=1)
    return transform_points(lidar_from_box, unit * size * _INSET)
