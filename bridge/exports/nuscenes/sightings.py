"""What the exported pictures show of each box, and so which boxes are annotated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bridge.exports.clip import Clip
from bridge.exports.nuscenes.samples import Samples
from bridge.projection.styles import STYLES
from bridge.scene import Camera
from bridge.scene.poses import Floats

MAX_BLIND_DEG = 10
"""Cameras see all round if no more than this of the horizon is in none of their pictures."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """For each annotated box of the key frames, over all cameras."""

    samples: Samples
    """With those boxes alone."""
    share: Floats
    """Of the whole object, that can be seen."""
    pixels: NDArray[np.int64]
    notes: list[str]
    """They count the other boxes."""


def sightings(clip: Clip, samples: Samples) -> Sightings:
    """Every box is annotated, unless that would teach a detector to find what its pictures cannot show."""
    in_view, seen, pixels = _summed_labels(clip, samples)
    rig, boxes = clip.scene.rig, samples.boxes
    untold = ~np.isin(boxes.category, list(STYLES[rig.style].box_colors)) & clip.generated
    cameras = [rig.cameras[view] for view in np.flatnonzero(clip.shown.any(axis=0))]
    outside = (in_view == 0) & ~untold & (not sees_all_round(cameras))
    causes = {
        "which the model has no class for and its video does not show": untold,
        "which lie outside the pictures of cameras that do not see all round": outside,
    }
    notes = [
        f"The tables leave out {rows.sum():,} of the key frames' {len(boxes):,} boxes, {cause}."
        for cause, rows in causes.items()
        if rows.any()
    ]
    kept = ~untold & ~outside
    return Sightings(samples.only(kept), (seen / np.maximum(in_view, 1))[kept], pixels[kept], notes)


def sees_all_round(cameras: list[Camera]) -> bool:
    turns = np.radians(np.arange(360) + 0.5)
    horizon, covered = np.column_stack([np.cos(turns), np.sin(turns), np.zeros(360)]), np.zeros(360, bool)
    for camera in cameras:
        across, down, depth = camera.intrinsics @ (horizon @ camera.ego_from_camera[:3, :3]).T
        covered |= (across >= 0) & (across <= camera.width * depth) & (down >= 0) & (down <= camera.height * depth)
    return int((~covered).sum()) <= MAX_BLIND_DEG


def _summed_labels(clip: Clip, samples: Samples) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """Over the exported pictures: each box's share that lies in them, its share that is seen, and its pixels."""
    boxes, cameras = samples.boxes, {camera.name: view for view, camera in enumerate(clip.scene.rig.cameras)}
    rows = {key: row for row, key in enumerate(zip(samples.frames[boxes.frame].tolist(), boxes.track, strict=True))}
    in_view, seen, pixels = np.zeros(len(boxes)), np.zeros(len(boxes)), np.zeros(len(boxes), np.int64)
    for batch in clip.labels():
        for label in batch.filter(np.isin(batch["frame"].to_numpy(), samples.frames)).to_pylist():
            row, view = rows.get((label["frame"], label["track"])), cameras.get(label["camera"])
            if row is not None and view is not None and clip.shown[label["frame"], view]:
                in_view[row] += 1 - label["truncation"]
                seen[row] += (1 - label["truncation"]) * label["visible_fraction"]
                pixels[row] += label["visible_pixels"]
    return in_view, seen, pixels
