"""Rigid poses in bulk. Quaternions are w, x, y, z; everything is float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def quaternion_from_euler(yaw: ArrayLike, pitch: ArrayLike = 0.0, roll: ArrayLike = 0.0) -> Floats:
    """[..., 4] for the rotation Rz(yaw) Ry(pitch) Rx(roll): positive yaw turns left, positive pitch is nose down."""
    half = np.asarray(np.broadcast_arrays(yaw, pitch, roll), dtype=np.float64) / 2
    (cy, cp, cr), (sy, sp, sr) = np.cos(half), np.sin(half)
    w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
    y, z = cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy
    return np.stack([w, x, y, z], axis=-1)


def rotation_matrices(quaternions: Floats) -> Floats:
    """[..., 3, 3] from [..., 4]."""
    rows = quaternions.reshape(-1, 4)
    products = _products(rows, rows)
    turns = products @ _TURN / products[:, ::5].sum(axis=1, keepdims=True)
    return turns.reshape(*quaternions.shape[:-1], 3, 3) + _IDENTITY


def transform_points(a_from_b: Floats, points_b: Floats) -> Floats:
    """Points [N, 3] in frame b, seen in frame a. `a_from_b` is [..., 4, 4] and the result [..., N, 3]."""
    points_a = points_b @ np.ascontiguousarray(a_from_b[..., :3, :3].swapaxes(-1, -2))
    # An axis at a time, since NumPy is slow to broadcast over rows of three.
    for axis in range(3):
        points_a[..., axis] += a_from_b[..., axis, 3, None]
    return points_a


@dataclass(frozen=True, eq=False)
class Poses:
    """N poses of a body in the world."""

    position: Floats
    """[N, 3], metres."""
    rotation: Floats
    """[N, 4]."""

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Poses":
        return Poses(self.position[rows], self.rotation[rows])

    def matrices(self) -> Floats:
        """[N, 4, 4] world_from_body."""
        world_from_body = np.zeros((len(self), 4, 4))
        world_from_body[:, :3, :3] = rotation_matrices(self.rotation)
        world_from_body[:, :3, 3] = self.position
        world_from_body[:, 3, 3] = 1
        return world_from_body


def _products(a: Floats, b: Floats) -> Floats:
    """[N, 16]: each component of a quaternion in `a` times each of its partner in `b`."""
    return (a[:, :, None] * b[:, None, :]).reshape(-1, 16)


# Quaternion algebra is linear in those products, and one matrix product is far quicker than dozens of small sums.
_HAMILTON = np.eye(4)[[0, 1, 2, 3, 1, 0, 3, 2, 2, 3, 0, 1, 3, 2, 1, 0]]
_HAMILTON[[5, 7, 9, 10, 14, 15]] *= -1
_TABLE = _HAMILTON.reshape(4, 4, 4)
_SANDWICH = np.einsum("avm,mbr,b->abrv", _TABLE[:, 1:], _TABLE[..., 1:], [1, -1, -1, -1]).reshape(16, 9)
# Only what differs from the identity, so that an axis which does not turn stays exact.
_IDENTITY = np.eye(3)
_TURN = _SANDWICH - np.outer(np.eye(4), _IDENTITY)


def compose(a_from_b: Poses, b_from_c: Poses) -> Poses:
    """a_from_c, row by row. The quaternions must have length 1."""
    turn = (_products(a_from_b.rotation, a_from_b.rotation) @ _SANDWICH).reshape(-1, 3, 3)
    position = a_from_b.position + np.einsum("nij,nj->ni", turn, b_from_c.position)
    return Poses(position, _products(a_from_b.rotation, b_from_c.rotation) @ _HAMILTON)
