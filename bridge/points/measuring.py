"""One frame's coloured points, from its pictures and either LiDAR returns or depth pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.points.cloud import STATIC, Points
from bridge.points.splatting import Dots, Plane, View, front_of
from bridge.scene import Boxes, Scene
from bridge.scene.poses import Floats
from bridge.scene.views import Views

Pictures = Sequence[NDArray[np.uint8]] | NDArray[np.uint8]
"""RGB [H, W, 3] for each view."""

BEAM_GAP_RAD = np.radians(1.4)
"""Between the beams of the coarsest LiDAR that is read, nuScenes' 32."""
_FAR_M = 2000.0
_TALL_M = 1.0
"""What ends this far above a camera is taken to go on upward, out of the LiDAR's reach."""


@dataclass(frozen=True, eq=False)
class Measured:
    points: Points
    backdrop: Points
    """What the cameras show above and beyond the points, such as the sky. Its places are guesses."""


def views_of(scene: Scene, seen: Views, frame: int, size: tuple[int, int]) -> list[View]:
    """Each of the scene's cameras at its own instant of a frame."""
    poses = zip(scene.rig.cameras, seen.cameras_from_world(frame), seen.boxes(frame), strict=True)
    return [View(pose, camera.intrinsics_at(*size), size, boxes) for camera, pose, boxes in poses]


def from_depth(views: Sequence[View], pictures: Pictures, depths: Sequence[Plane] | Plane) -> Measured:
    """A point for each pixel. Depth is [H, W] in metres, and infinite where there is none."""
    points, backdrop = [], []
    for view, picture, depth in zip(views, pictures, depths, strict=True):
        points.append(_lifted(view, picture, depth, np.isfinite(depth)).carried_by(view.boxes))
        backdrop.append(_lifted(view, picture, np.full_like(depth, _FAR_M), ~np.isfinite(depth)))
    return Measured(Points.join(points), Points.join(backdrop))


def from_returns(world: Floats, origin: Floats, boxes: Boxes, views: Sequence[View], pictures: Pictures) -> Measured:
    """The returns [N, 3] of a LiDAR near `origin` that a camera sees. `boxes` are those of the sweep's instant.

    Each takes its colour from the camera in whose picture it is furthest from the sides.
    """
    spacing = np.linalg.norm(world - origin, axis=1) * BEAM_GAP_RAD
    points = Points.standing(world, np.zeros((len(world), 3), np.uint8), spacing).carried_by(boxes)
    best, backdrop = np.full(len(points), np.inf), []
    for view, picture in zip(views, pictures, strict=True):
        dots = view.project(points)
        shown = dots.visible(front_of([dots], view.size))
        dots = Dots(dots.index[shown], dots.table[shown])
        off_center = np.abs(dots.table[:, 0] / view.size[0] - 0.5)
        better = off_center < best[dots.index]
        best[dots.index[better]] = off_center[better]
        points.color[dots.index[better]] = _sampled(picture, dots.table[better, :2])
        is_tall = (points.owner[dots.index] == STATIC) & (world[dots.index, 2] > view.position[2] + _TALL_M)
        backdrop.append(_above(view, picture, dots, is_tall))
    return Measured(points[np.isfinite(best)], Points.join(backdrop))


def _lifted(view: View, picture: NDArray[np.uint8], depth: Plane, chosen: NDArray[np.bool_]) -> Points:
    rows, columns = np.nonzero(chosen)
    metres, focal = depth[chosen], min(view.intrinsics[0, 0], view.intrinsics[1, 1])
    return Points.standing(view.lift(columns, rows, metres), picture[chosen], metres / focal)


def _sampled(picture: NDArray[np.uint8], pixels: Plane) -> NDArray[np.uint8]:
    """[N, 3], bilinear."""
    last = np.array(picture.shape[1::-1]) - 1
    place = np.clip(pixels - 0.5, 0, last)
    before = np.minimum(place.astype(np.intp), last - 1)
    (x, y), (right, down) = before.T, (place - before).T[..., None]
    upper, lower = (picture[row, x] * (1 - right) + picture[row, x + 1] * right for row in (y, y + 1))
    return np.rint(upper * (1 - down) + lower * down).astype(np.uint8)


def _above(view: View, picture: NDArray[np.uint8], dots: Dots, is_tall: NDArray[np.bool_]) -> Points:
    """The pixels over each column's highest return: as far away as that if it is tall, and else very far."""
    width, height = view.size
    top, depth = np.full(width, height, np.float32), np.full(width, _FAR_M, np.float32)
    rising = np.argsort(dots.table[:, 1])
    columns, first = np.unique(dots.table[rising, 0].astype(np.intp), return_index=True)
    highest = rising[first]
    top[columns] = dots.table[highest, 1]
    depth[columns] = np.where(is_tall[highest], 1 / dots.table[highest, 2], _FAR_M)
    # A column between two of a beam's returns takes after the higher of its neighbours.
    reach = int(np.ceil(view.intrinsics[0, 0] * BEAM_GAP_RAD / 2))
    around = np.clip(np.arange(width)[:, None] + np.arange(-reach, reach + 1), 0, width - 1)
    chosen = around[np.arange(width), top[around].argmin(axis=1)]
    steady = cv2.medianBlur(depth[chosen][None], 5)
    return _lifted(
        view, picture, np.broadcast_to(steady, (height, width)), np.arange(height)[:, None] + 1 < top[chosen]
    )
