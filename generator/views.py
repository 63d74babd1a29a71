"""The order of a rig's views and which of them are neighbours, from its geometry. NumPy only."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from generator.conditions import Conditions

# Argoverse 2 was trained as a ring without its front camera, which leaves a gap of 28 degrees.
_MAX_GAP = np.radians(35)
_FRONT_LEFT = np.radians(50)


def wrap(angles: NDArray[np.float64]) -> NDArray[np.float64]:
    """The same directions between -pi and pi."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


@dataclass(frozen=True, eq=False)
class ViewAngles:
    """Where each view looks in the ego frame: [V], in radians."""

    heading: NDArray[np.float64]
    """Left is positive."""
    pitch: NDArray[np.float64]
    """Up is positive."""
    left: NDArray[np.float64]
    """From the optical axis to the image's left edge."""
    right: NDArray[np.float64]

    @classmethod
    def of(cls, conditions: Conditions) -> "ViewAngles":
        x, y, z = conditions.ego_from_camera[:, :3, 2].T
        fx, cx = conditions.intrinsics[:, 0, 0], conditions.intrinsics[:, 0, 2]
        return cls(np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)), np.arctan2(cx, fx), np.arctan2(1 - cx, fx))

    def gaps(self) -> NDArray[np.float64]:
        """[V, V]: the unseen angle going clockwise from the row's view to the column's; negative if they overlap."""
        turn = np.round(self.heading[:, None] - self.heading, 6) % (2 * np.pi)
        return turn - self.right[:, None] - self.left


def view_order(conditions: Conditions) -> NDArray[np.intp]:
    """[V]: the views as in training, clockwise, from the front-left camera of a ring or the left end of a chain."""
    angles = ViewAngles.of(conditions)
    # Of cameras that look the same way, the one further to their own left comes first.
    x, y = conditions.ego_from_camera[:, :2, 3].T
    leftward = y * np.cos(angles.heading) - x * np.sin(angles.heading)
    clockwise = np.lexsort((-leftward, np.round(-angles.heading, 6)))
    gap_before = np.round(angles.gaps()[np.roll(clockwise, 1), clockwise], 3)
    break_before = np.where(gap_before > _MAX_GAP, gap_before, 0)
    from_front_left = np.round(np.abs(wrap(angles.heading[clockwise] - _FRONT_LEFT)), 6)
    return np.roll(clockwise, -np.lexsort((from_front_left, -break_before))[0])


def view_mask(conditions: Conditions) -> NDArray[np.bool_]:
    """[V, V]: true for views that overlap, or that are next in heading with only a small gap between them."""
    gaps, order = ViewAngles.of(conditions).gaps(), view_order(conditions)
    mask = gaps < 0
    pairs = np.roll(order, 1), order
    mask[pairs] |= gaps[pairs] <= _MAX_GAP
    return mask | mask.T


def take_views(conditions: Conditions, views: NDArray[np.intp]) -> Conditions:
    """The conditions of those views, in that order."""
    return replace(
        conditions,
        layout=conditions.layout[:, views],
        intrinsics=conditions.intrinsics[views],
        image_sizes=conditions.image_sizes[views],
        ego_from_camera=conditions.ego_from_camera[views],
        world_from_ego=conditions.world_from_ego[:, views],
        prompts=tuple(tuple(frame[view] for view in views) for frame in conditions.prompts),
    )
