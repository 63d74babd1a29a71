"""The one place where CARLA's left-handed axes and degrees meet ours.

A CARLA pose is six numbers: x, y, z in metres (forward, right, up), then pitch, yaw, roll in degrees.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bridge.scene.poses import Poses, quaternion_from_euler

CarlaPose = tuple[float, float, float, float, float, float]

_MIRROR = np.array([1.0, -1.0, 1.0])
_RADIANS = np.radians([-1.0, -1.0, 1.0])


def poses_from_carla(rows: ArrayLike) -> Poses:
    """From N CARLA poses."""
    table = np.asarray(rows, np.float64).reshape(-1, 6)
    pitch, yaw, roll = (table[:, 3:] * _RADIANS).T
    return Poses(table[:, :3] * _MIRROR, quaternion_from_euler(yaw, pitch, roll))


def pose_to_carla(world_from_body: np.ndarray) -> CarlaPose:
    """From a [4, 4] whose body has x forward, y left and z up."""
    (x, y, z), turn = world_from_body[:3, 3] * _MIRROR, world_from_body[:3, :3]
    yaw = math.atan2(turn[1, 0], turn[0, 0])
    pitch = math.atan2(-turn[2, 0], math.hypot(turn[0, 0], turn[1, 0]))
    # Roll is taken from what the yaw leaves, which stays right for a body that points straight up or down.
    across = math.cos(yaw) * turn[1] - math.sin(yaw) * turn[0]
    roll = math.atan2(-across[2], across[1])
    return float(x), float(y), float(z), -math.degrees(pitch), -math.degrees(yaw), math.degrees(roll)


def pose_of(placed: Any) -> CarlaPose:
    """Of a `carla.Transform` or `carla.BoundingBox`."""
    location, rotation = placed.location, placed.rotation
    return location.x, location.y, location.z, rotation.pitch, rotation.yaw, rotation.roll


def poses_of(states: Iterable[Any]) -> np.ndarray:
    """[N, 6] from `carla.ActorSnapshot`s. One at a time, so that the client's objects stay in the processor's cache."""
    values: list[float] = []
    for state in states:
        values += pose_of(state.get_transform())
    return np.fromiter(values, np.float64, len(values)).reshape(-1, 6)
