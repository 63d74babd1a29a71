"""3D boxes of road users and obstacles, as one table over all frames."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from bridge.scene.poses import Floats, Poses, transform_points
from bridge.scene.rows import Rows

Category = Literal[
    "car", "truck", "bus", "trailer", "construction", "emergency", "bicycle", "motorcycle", "pedestrian", "other"
]
CATEGORIES: tuple[Category, ...] = get_args(Category)

# Corner i is 4 * front + 2 * left + top.
UNIT_CORNERS = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])


@dataclass(frozen=True, eq=False)
class Boxes(Rows):
    """N rows, one per object and frame, in order of frame."""

    name: NDArray[np.object_]
    """Entity or role name."""
    category: NDArray[np.object_]
    """One of `CATEGORIES`."""
    pose: Poses
    """Of the box's centre, with x forward, y left and z up."""
    size: Floats
    """[N, 3]: length, width, height."""
    is_ego: NDArray[np.bool_]
    """The ego's own box is stored, never drawn."""

    @classmethod
    def empty(cls) -> "Boxes":
        text, pose = np.empty(0, object), Poses(np.empty((0, 3)), np.empty((0, 4)))
        return cls(np.empty(0, np.int64), text, text, text, pose, np.empty((0, 3)), np.empty(0, bool))

    def corners(self) -> Floats:
        """[N, 8, 3] in the world; corner i is 4 * front + 2 * left + top."""
        return transform_points(self.pose.matrices(), UNIT_CORNERS * self.size[:, None])
