"""Where a 3D box lies in a picture, and how much of it the picture's edges cut off."""

import numpy as np
import shapely

from bridge.projection.preview.raster import NEAR_M
from bridge.scene.poses import Floats

_EDGES = np.array([(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]).T


def outlines(corners: Floats, width: int, height: int) -> tuple[Floats, Floats]:
    """Bounds [N, 4] of the part of each box's outline that is in the picture, and the share [N] that is not.

    `corners` is [N, 8, 3] in homogeneous pixels. A box that is out of view has the share 1 and no bounds.
    """
    bounds, truncation = np.full((len(corners), 4), np.nan), np.ones(len(corners))
    across, down, depth = corners.transpose(2, 0, 1)
    within = np.stack([across, width * depth - across, down, height * depth - down, depth - NEAR_M]) >= 0
    is_whole = within.all(axis=(0, 2))
    pixels = corners[is_whole, :, :2] / corners[is_whole, :, 2:]
    bounds[is_whole], truncation[is_whole] = np.hstack([pixels.min(axis=1), pixels.max(axis=1)]), 0
    if (is_cut := within.any(axis=2).all(axis=0) & ~is_whole).any():
        hulls = shapely.convex_hull(shapely.linestrings(_pixels_in_front(corners[is_cut])))
        shown = shapely.clip_by_rect(hulls, 0, 0, width, height)
        area = shapely.area(hulls)
        share = np.divide(shapely.area(shown), area, out=np.zeros_like(area), where=area > 0)
        bounds[is_cut], truncation[is_cut] = shapely.bounds(shown), np.maximum(1 - share, 0)
    return bounds, truncation


def _pixels_in_front(corners: Floats) -> Floats:
    """[N, 24, 2]: both ends of each edge, after cutting off what is behind the camera."""
    ends, others = corners[:, _EDGES.ravel()], corners[:, _EDGES[::-1].ravel()]
    behind, other_behind = ends[..., 2:] < NEAR_M, others[..., 2:] < NEAR_M
    rise = np.where(behind & ~other_behind, others[..., 2:] - ends[..., 2:], np.inf)
    ends = ends + (NEAR_M - ends[..., 2:]) / rise * (others - ends)
    farthest = corners[np.arange(len(corners)), corners[..., 2].argmax(axis=1), None]
    ends = np.where(behind & other_behind, farthest, ends)
    return ends[..., :2] / ends[..., 2:]
