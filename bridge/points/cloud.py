"""Coloured points, each of which stands in the world or rides in an object's box."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bridge.scene import Boxes
from bridge.scene.poses import Floats

STATIC = -1
_MARGIN_M = 0.2
"""Mirrors and limbs stick out of a box, and would leave a trail if they stayed behind."""
_CLEARANCE_M = 0.05
"""The lowest part of a box is the road."""


@dataclass(frozen=True, eq=False)
class Points:
    """N points."""

    position: Floats
    """[N, 3]: in the world if the point is `STATIC`, else in the frame of its owner's box."""
    color: NDArray[np.uint8]
    """[N, 3], RGB."""
    spacing: NDArray[np.float32]
    """[N]: metres to the sensor's next sample on a surface that faces it."""
    owner: NDArray[np.int32]
    """[N]: an index into `tracks`, or `STATIC`."""
    tracks: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Points":
        return Points(self.position[rows], self.color[rows], self.spacing[rows], self.owner[rows], self.tracks)

    @classmethod
    def standing(cls, world: Floats, color: NDArray[np.uint8], spacing: NDArray[Any]) -> "Points":
        return cls(world, color, spacing.astype(np.float32), np.full(len(world), STATIC, np.int32))

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        tracks = tuple(dict.fromkeys(track for part in parts for track in part.tracks))
        numbers = {track: number for number, track in enumerate(tracks)}
        owners = [np.array([*map(numbers.get, part.tracks), STATIC], np.int32)[part.owner] for part in parts]
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in ("position", "color", "spacing"))
        position, color, spacing = columns
        return cls(position, color, spacing, np.concatenate(owners), tracks)

    def carried_by(self, boxes: Boxes) -> "Points":
        """These standing points, with those inside one of an instant's `boxes` handed to it."""
        boxes = boxes[~boxes.is_ego]
        floor, high = _CLEARANCE_M - boxes.size[:, 2] / 2, boxes.size / 2 + _MARGIN_M
        position, owner = _claim(self.position, boxes.pose.matrices(), floor, high)
        return replace(self, position=position, owner=owner, tracks=tuple(boxes.track))

    def world_from_owners(self, boxes: Boxes) -> Floats:
        """[len(tracks) + 1, 4, 4], to be indexed by `owner`. NaN for a track that is not among an instant's `boxes`."""
        rows = {track: row for row, track in enumerate(boxes.track)}
        poses = np.concatenate([boxes.pose.matrices(), [np.full((4, 4), np.nan), np.eye(4)]])
        return poses[[*(rows.get(track, -2) for track in self.tracks), STATIC]]

    def in_world(self, boxes: Boxes) -> "Points":
        """All standing, where an instant's `boxes` put them. The points of objects that are not there are left out."""
        poses = self.world_from_owners(boxes)
        there = self[np.isfinite(poses[self.owner, 0, 0])]
        world, riding = there.position.copy(), there.owner != STATIC
        pose = poses[there.owner[riding]]
        world[riding] = np.einsum("nij,nj->ni", pose[:, :3, :3], world[riding]) + pose[:, :3, 3]
        return Points.standing(world, there.color, there.spacing)


@njit(cache=True, nogil=True)
def _claim(world: Floats, world_from_box: Floats, floor: Floats, high: Floats) -> tuple[Floats, NDArray[np.int32]]:
    """Each point in the frame of the box that it is deepest in, and that box's number."""
    position, owner = world.copy(), np.full(len(world), STATIC, np.int32)
    inset = np.zeros(len(world))
    for box in range(len(world_from_box)):
        m, reach = world_from_box[box], np.sqrt((high[box] ** 2).sum())
        for index in range(len(world)):
            x, y, z = world[index, 0] - m[0, 3], world[index, 1] - m[1, 3], world[index, 2] - m[2, 3]
            if abs(x) > reach or abs(y) > reach:
                continue
            along, across = m[0, 0] * x + m[1, 0] * y + m[2, 0] * z, m[0, 1] * x + m[1, 1] * y + m[2, 1] * z
            up = m[0, 2] * x + m[1, 2] * y + m[2, 2] * z
            depth = min(high[box, 0] - abs(along), high[box, 1] - abs(across))
            if depth > inset[index] and floor[box] <= up <= high[box, 2]:
                inset[index], owner[index] = depth, box
                position[index, 0], position[index, 1], position[index, 2] = along, across, up
    return position, owner
