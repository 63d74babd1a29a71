"""Pictures of results, for people."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

Picture = NDArray[np.uint8]
_NEAREST_M = 3.0


def to_bytes(values: Tensor) -> Picture:
    """From values of 0 to 1."""
    return (values.clamp(0, 1) * 255).round().byte().cpu().numpy()


def depth_colors(closeness: Tensor) -> Picture:
    """[H, W, 3]: red at 3 m, through green, to dark blue far away."""
    return _colored(to_bytes((closeness * _NEAREST_M).sqrt()), cv2.COLORMAP_TURBO)


def heat_colors(pictures: Picture, heat: NDArray[np.float32]) -> Picture:
    """[V, H, W, 3]: heat over the dimmed pictures, from none at its median to yellow at its highest in any view."""
    low = np.median(heat)
    level = ((heat - low) / max(heat.max() - low, 1e-6)).clip(0, 1)
    colors = np.stack([_colored(view, cv2.COLORMAP_INFERNO) for view in (255 * level).astype(np.uint8)])
    share = 0.85 * level[..., None] ** 0.5
    return (0.6 * pictures.mean(axis=-1, keepdims=True) * (1 - share) + colors * share).astype(np.uint8)


def write_sheet(path: Path, rows: Sequence[Sequence[Picture]]) -> None:
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(path, quality=92)


def _colored(levels: Picture, colormap: int) -> Picture:
    return np.asarray(cv2.applyColorMap(levels, colormap), np.uint8)[..., ::-1]
