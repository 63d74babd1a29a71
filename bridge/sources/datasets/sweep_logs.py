"""What the readers of logs that are labelled at turns of a LiDAR share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bridge.scene import Annotations, Boxes, Camera, Poses
from bridge.scene.frames import check_size, joined
from bridge.scene.poses import Floats, compose
from bridge.scene.tables import MAX_BOX_SIZE_M, Columns
from bridge.scene.timing import check_timing, frame_count, frame_times, interpolate
from bridge.scene.tracks import Tracks, between

EGO = "ego"
_JITTER_FRAMES = 0.25


def scene_times(sweep_s: Floats, fps: float, seconds: float | None) -> Floats:
    """The log's own instants if they come at that rate, so that no label is interpolated; else even steps."""
    check_timing(fps, seconds)
    if (np.abs(np.diff(sweep_s) * fps - 1) < _JITTER_FRAMES).all():
        return sweep_s if seconds is None else sweep_s[: frame_count(seconds, fps)]
    return frame_times(sweep_s[-1], fps, seconds)


def poses_at(known_s: Floats, poses: Poses, time_s: Floats) -> Poses:
    """Interpolated. Beyond the first or the last known pose, that one."""
    before, after, share, gap_s = between(known_s, time_s)
    return interpolate(poses[before], poses[after], share, gap_s)


def poses_of(matrices: Floats) -> Poses:
    """From [N, 4, 4]. Each rotation is the nearest true one, with w not below 0."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrices[:, :3, :3].transpose(1, 2, 0)
    # For a true rotation this is 4 q q^T - I, so q is its first eigenvector.
    products = [
        [xx + yy + zz, zy - yz, xz - zx, yx - xy],
        [zy - yz, xx - yy - zz, xy + yx, xz + zx],
        [xz - zx, xy + yx, yy - xx - zz, yz + zy],
        [yx - xy, xz + zx, yz + zy, zz - xx - yy],
    ]
    rotation = np.linalg.eigh(np.moveaxis(np.array(products), -1, 0)).eigenvectors[..., -1]
    return Poses(matrices[:, :3, 3], np.where(rotation[:, :1] < 0, -rotation, rotation))


def nearest(known: NDArray, wanted: NDArray) -> NDArray[np.intp]:
    """For each wanted value, the index of the nearest of the rising known ones."""
    return np.searchsorted(known[:-1] + np.diff(known) / 2, wanted)


def shifted(poses: Poses, offset: tuple[float, float, float]) -> Poses:
    """Each moved along its own axes."""
    return compose(poses, Poses(np.tile(offset, (len(poses), 1)), np.tile([1.0, 0, 0, 0], (len(poses), 1))))


def scene_boxes(
    annotations: Annotations,
    time_s: Floats,
    ego: Poses,
    ego_size: tuple[float, float, float],
    ahead_m: float,
    file: Path,
) -> Boxes:
    """The labels at those times, and the recording car."""
    count = len(time_s)
    check_size(count, count * len(annotations.boxes) // len(annotations.time_s), file)
    return in_order(joined([Tracks(annotations).at(time_s), ego_boxes(ego, ego_size, ahead_m)]))


def ego_boxes(ego: Poses, size: tuple[float, float, float], ahead_m: float) -> Boxes:
    """The recording car in each frame, with its centre `ahead_m` from its rear axle."""
    count, centre = len(ego), shifted(ego, (ahead_m, 0, size[2] / 2))
    name, category = np.full(count, EGO, object), np.full(count, "car", object)
    return Boxes(np.arange(count), name, name, category, centre, np.tile(size, (count, 1)), np.ones(count, bool))


def in_order(boxes: Boxes) -> Boxes:
    """By frame, and within a frame as they were, which is the order of drawing."""
    return boxes[np.argsort(boxes.frame, kind="stable")]


def in_world(boxes: Boxes, world_from_frames: Poses) -> Boxes:
    """Boxes that are each given in the vehicle's frame of their instant."""
    return in_order(replace(boxes, pose=compose(world_from_frames[boxes.frame], boxes.pose)))


def require_unique(table: Columns, cause: str, *columns: NDArray) -> None:
    """Fails at the first row whose values in these columns an earlier row has too."""
    seen: dict[tuple[object, ...], int] = {}
    keys = zip(*(column.tolist() for column in columns), strict=True)
    table.require(np.array([seen.setdefault(key, row) == row for row, key in enumerate(keys)], bool), cause)


def box_sizes(table: Columns, *names: str) -> Floats:
    size = table.numbers(*names)
    sensible = (size.min(axis=1) >= 0) & (size.max(axis=1) <= MAX_BOX_SIZE_M)
    table.require(sensible, f"the size {{}} is not between 0 and {MAX_BOX_SIZE_M:g} m", size)
    return size


def pinholes(table: Columns, names: NDArray[np.object_], columns: Sequence[str], mounts: Floats) -> dict[str, Camera]:
    """A camera for each row. The columns are fx, fy, cx, cy, width and height."""
    require_unique(table, "this camera is listed twice", names)
    values = table.numbers(*columns)
    table.require((values[:, :2].min(axis=1) > 0) & (values[:, 4:].min(axis=1) >= 16), "{} has no lens or size", names)
    return {
        name: Camera(name, int(width), int(height), np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), mount)
        for name, (fx, fy, cx, cy, width, height), mount in zip(names, values, mounts, strict=True)
    }
