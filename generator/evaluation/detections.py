"""2D boxes that a detector found, their overlaps, and average precision."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Detections:
    """Of one picture."""

    boxes: Floats
    """[N, 4]: left, top, right and bottom, as shares of the picture's width and height."""
    scores: Floats
    classes: NDArray[np.object_]
    """The detector's own names."""


def area(boxes: Floats) -> Floats:
    return np.prod(np.maximum(boxes[..., 2:] - boxes[..., :2], 0), axis=-1)


def _shared_area(boxes: Floats, others: Floats) -> Floats:
    low, high = np.maximum(boxes[:, None, :2], others[:, :2]), np.minimum(boxes[:, None, 2:], others[:, 2:])
    return area(np.concatenate([low, high], axis=-1))


def iou(boxes: Floats, others: Floats) -> Floats:
    """[N, 4] and [M, 4] to [N, M]."""
    shared = _shared_area(boxes, others)
    return shared / np.maximum(area(boxes)[:, None] + area(others) - shared, 1e-18)


def share_inside(boxes: Floats, others: Floats) -> Floats:
    """[N, M]: how much of each of `boxes` lies in each of `others`."""
    return _shared_area(boxes, others) / np.maximum(area(boxes)[:, None], 1e-18)


def average_precision(scores: ArrayLike, hits: ArrayLike, labels: int) -> float | None:
    """As COCO defines it: the mean, over 101 recalls, of the best precision at that recall or above."""
    if not labels:
        return None
    found = np.cumsum(np.asarray(hits, bool)[np.argsort(-np.asarray(scores, float), kind="stable")])
    precision = np.append(found / np.arange(1, len(found) + 1), 0)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here[np.searchsorted(found / labels, _RECALLS)].mean())
