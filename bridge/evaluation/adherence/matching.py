"""Which detection of a picture shows which label, and which shows something that has none."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bridge.evaluation.adherence.config import JudgeConfig
from bridge.evaluation.adherence.labels import Labels, Texts
from generator.evaluation.detections import Detections, Floats, iou, share_inside

NO_LABEL = -1
_RIDDEN = ("bicycle", "motorcycle")
_MOSTLY = 0.5
_SAME_OBJECT_IOU = 0.7
_TIGHTER = 0.75
"""A detector's box is lower than the label of the same object."""
_EDGE = 0.03
"""A box this near the picture's edge touches it."""


@dataclass(frozen=True, eq=False)
class Findings:
    """The detections of one picture that count, the surest first."""

    boxes: Floats
    scores: Floats
    group: Texts
    label: NDArray[np.intp]
    """The row of the label that each shows, or `NO_LABEL`."""


def match(labels: Labels, detections: Detections, config: JudgeConfig) -> Findings:
    """As in COCO's evaluation, the surest detection chooses first, among the labels of its group that count."""
    groups = {name.casefold(): key for key, group in config.groups.items() for name in group.classes}
    group = np.array([groups.get(name.casefold(), "") for name in detections.classes], object)
    rows = np.flatnonzero(group != "")
    rows = rows[np.argsort(-detections.scores[rows], kind="stable")]
    boxes, scores, group = detections.boxes[rows], detections.scores[rows], group[rows]

    fit = _fit(boxes, labels) * (group[:, None] == labels.group)
    label, free = np.full(len(boxes), NO_LABEL, np.intp), labels.counts
    for row in np.flatnonzero((fit >= config.match_iou).any(axis=1)):
        if (open_fit := fit[row] * free).max() >= config.match_iou:
            label[row] = open_fit.argmax()
            free[label[row]] = False

    people = next((key for key, group in config.groups.items() if "pedestrian" in group.categories), None)
    excused = (
        # A second box around one object is the detector's fault, not the video's.
        (fit >= config.match_iou).any(axis=1)
        | np.tril((iou(boxes, boxes) >= _SAME_OBJECT_IOU) & (group[:, None] == group), -1).any(axis=1)
        | (boxes[:, 3] - boxes[:, 1] < _TIGHTER * config.min_height)
        | _left_out(boxes, group, labels)
        | np.where(group == people, _carried(boxes, labels), _bonnet(boxes, config))
    )
    kept = (label != NO_LABEL) | ~excused
    return Findings(boxes[kept], scores[kept], group[kept], label[kept])


def _fit(boxes: Floats, labels: Labels) -> Floats:
    """[N, M]: the best IoU with the whole object, its visible part, or a two-wheeler without its rider."""
    below_rider = labels.box.copy()
    below_rider[:, 1] += 0.4 * (labels.box[:, 3] - labels.box[:, 1]) * np.isin(labels.category, _RIDDEN)
    return np.max([iou(boxes, shape) for shape in (labels.box, labels.visible_box, below_rider)], axis=0)


def _left_out(boxes: Floats, group: Texts, labels: Labels) -> NDArray[np.bool_]:
    """Mostly inside a label that does not count: one of its own group, or one that the detector has no class for."""
    alike = (group[:, None] == labels.group) | (labels.group == "")
    return ((share_inside(boxes, labels.box) >= _MOSTLY) & alike & ~labels.counts).any(axis=1)


def _carried(boxes: Floats, labels: Labels) -> NDArray[np.bool_]:
    """A person on a two-wheeler, whose label may end at the saddle, or in a vehicle and clear of the ground."""
    height, ridden = labels.box[:, 3] - labels.box[:, 1], np.isin(labels.category, _RIDDEN)
    room = labels.box.copy()
    room[:, 1] -= 0.6 * height * ridden
    lowest = labels.box[:, 3] + np.where(ridden, 0.1, -0.3) * height
    inside = share_inside(boxes, room) >= np.where(ridden, _MOSTLY, 0.9)
    return (inside & (boxes[:, 3:] <= lowest) & (labels.category != "pedestrian")).any(axis=1)


def _bonnet(boxes: Floats, config: JudgeConfig) -> NDArray[np.bool_]:
    return (boxes[:, 3] >= 1 - _EDGE) & (boxes[:, 1] >= 1 - config.bonnet)
