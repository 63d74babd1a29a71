"""Between a scene's world, in float64, and the tensors that Gaussians are drawn with."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bridge.points.splatting import View
from bridge.scene import Boxes, Scene
from bridge.scene.poses import Floats
from generator.gaussians import Pinhole

_STILL_M = 0.3
"""Labels of a standing object wander by less."""


@dataclass(frozen=True, eq=False)
class Stage:
    origin: Floats
    """[3], in the world."""
    tracks: tuple[str, ...]
    """The objects that carry Gaussians; `Gaussians.body` is an index into them."""

    @classmethod
    def of(cls, scene: Scene) -> "Stage":
        """Objects carry Gaussians if they move or, in a simulation, if they come or go."""
        boxes = scene.boxes[~scene.boxes.is_ego]
        tracks, first, number, frames = np.unique(
            boxes.track, return_index=True, return_inverse=True, return_counts=True
        )
        corners, travel = boxes.corners()[:, [0, 7]], np.zeros(len(tracks))
        np.maximum.at(travel, number, np.linalg.norm(corners - corners[first[number]], axis=2).max(axis=1))
        carrying = (travel > _STILL_M) | ((frames < scene.frames) & (scene.captures is None))
        return cls(scene.ego.position[0].copy(), tuple(tracks[carrying]))

    def pinhole(self, view: View) -> Pinhole:
        camera_from_origin = view.camera_from_world.copy()
        camera_from_origin[:3, 3] += camera_from_origin[:3, :3] @ self.origin
        return Pinhole(_tensor(camera_from_origin), _tensor(view.intrinsics), view.size)

    def poses(self, boxes: Boxes) -> Tensor:
        """[B, 4, 4] origin_from_body for one instant's boxes; NaN for a track that is not among them."""
        poses = np.concatenate([boxes.pose.matrices(), np.full((1, 4, 4), np.nan)])
        poses[:, :3, 3] -= self.origin
        rows = {track: row for row, track in enumerate(boxes.track)}
        return _tensor(poses[[rows.get(track, -1) for track in self.tracks]])

    def sizes(self, boxes: Boxes) -> Tensor:
        """[B, 3], from all frames' boxes."""
        rows = {track: row for row, track in enumerate(boxes.track)}
        return _tensor(boxes.size[[rows[track] for track in self.tracks]])


def _tensor(array: Floats) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
