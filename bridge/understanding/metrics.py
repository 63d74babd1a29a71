"""The paper's scores of a task's answers, and how sure a difference between two sets of answers is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bridge.scene.poses import Floats
from bridge.understanding.records import Pair
from bridge.understanding.wording import read_boxes_2d, read_boxes_3d, read_move
from generator.evaluation.detections import average_precision, iou
from generator.understanding.config import Task
from generator.understanding.poses import read_poses

_IOU, _CENTER_M, _CENTERS_M = 0.5, 2.0, (0.5, 1.0, 2.0, 4.0)
_RESAMPLES = 2000

Said = tuple[str, float]
"""An answer and its confidence."""


@dataclass(frozen=True, eq=False)
class Scores:
    figures: dict[str, float | None]
    """The first is the main one."""
    parts: Floats
    """[N, 2]: each answer's share of the main figure's numerator and denominator."""


def score(task: Task, pairs: Sequence[Pair], said: Sequence[Said]) -> Scores:
    return _SCORERS[task]([pair.answer for pair in pairs], said)


def difference(scores: Scores, others: Scores, scenes: Sequence[str]) -> dict[str, float] | None:
    """Of the main figures, with the 95% interval of a paired bootstrap over whole scenes. It needs two scenes."""
    names, scene = np.unique(scenes, return_inverse=True)
    sums = np.zeros((len(names), 4))
    np.add.at(sums, scene, np.hstack([scores.parts, others.parts]))
    if len(names) < 2 or not sums[:, 1::2].sum(axis=0).all():
        return None
    random = np.random.default_rng(0)
    drawn = np.array([sums[random.integers(len(sums), size=len(sums))].sum(axis=0) for _ in range(_RESAMPLES)])
    totals = np.vstack([sums.sum(axis=0), drawn[drawn[:, 1::2].all(axis=1)]])
    value, *values = totals[:, 0] / totals[:, 1] - totals[:, 2] / totals[:, 3]
    low, high = np.percentile(values, [2.5, 97.5])
    return {"value": float(value), "low": float(low), "high": float(high)}


def _scores(main: str, numerators: ArrayLike, denominators: ArrayLike = 1.0, **more: float | None) -> Scores:
    parts = np.column_stack(np.broadcast_arrays(numerators, denominators)).astype(np.float64)
    return Scores({main: _ratio(*parts.sum(axis=0)), **more}, parts)


def _ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None


def _text(truths: list[str], said: Sequence[Said]) -> Scores:
    """By COCO's caption code, on words and numbers in lower case. Its own tokenizer would need Java."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    def words(texts: Sequence[str]) -> dict[int, list[str]]:
        return {n: [" ".join(re.findall(r"\d+\.\d+|\w+", text.lower())) or "-"] for n, text in enumerate(texts)}

    both = words(truths), words([text for text, _ in said])
    bleu, cider = Bleu(4).compute_score(*both, verbose=0)[0], float(Cider().compute_score(*both)[0])
    return _scores("rouge_l", Rouge().compute_score(*both)[1], bleu_1=bleu[0], bleu_4=bleu[3], cider=cider)


def _grounding_2d(truths: list[str], said: Sequence[Said]) -> Scores:
    fits = []
    for truth, (text, _) in zip(truths, said, strict=True):
        (cameras, boxes), (true_cameras, true_boxes) = read_boxes_2d(text), read_boxes_2d(truth)
        same = np.array([[not (one and other) or one == other for other in true_cameras] for one in cameras])
        fits.append(iou(boxes, true_boxes) * same.reshape(len(boxes), len(true_boxes)))
    found, labels = [_matched(fit, _IOU) > -np.inf for fit in fits], [fit.shape[1] for fit in fits]
    f1 = _ratio(2 * sum(hits.sum() for hits in found), sum(sum(fit.shape) for fit in fits))
    overlaps = [_matched(fit, 1e-9).clip(min=0).sum() for fit in fits]
    return _scores("miou", overlaps, labels, f1=f1, map=_average_precision(found, said, sum(labels)))


def _grounding_3d(truths: list[str], said: Sequence[Said]) -> Scores:
    """As in nuScenes, a box is right if its centre is near enough on the ground."""
    fits = [
        -np.linalg.norm(read_boxes_3d(text)[:, None, :2] - read_boxes_3d(truth)[:, :2], axis=2)
        for truth, (text, _) in zip(truths, said, strict=True)
    ]
    found = {limit: [_matched(fit, -limit) > -np.inf for fit in fits] for limit in _CENTERS_M}
    hits, (boxes, labels) = np.array([own.sum() for own in found[_CENTER_M]]), np.transpose([fit.shape for fit in fits])
    precisions = [_average_precision(own, said, labels.sum()) or 0.0 for own in found.values()]
    more = {"precision": _ratio(hits.sum(), boxes.sum()), "map": float(np.mean(precisions)) if labels.any() else None}
    return _scores("f1", 2 * hits, boxes + labels, **more)


def _matched(fit: Floats, least: float) -> Floats:
    """[N] from [N, M]: each box in turn takes the free label that fits best. Minus infinity if none fits enough."""
    free, taken = np.ones(fit.shape[1], bool), np.full(len(fit), -np.inf)
    for row, own in enumerate(fit):
        if len(labels := np.flatnonzero(free & (own >= least))):
            label = labels[own[labels].argmax()]
            taken[row], free[label] = own[label], False
    return taken


def _average_precision(found: Sequence[np.ndarray], said: Sequence[Said], labels: int) -> float | None:
    confidences = np.repeat([confidence for _, confidence in said], [len(hits) for hits in found])
    return average_precision(confidences, np.concatenate(found), labels)


def _planning(truths: list[str], said: Sequence[Said]) -> Scores:
    """Where the truth names no move, the words must be the same."""
    moves = ([read_move(text) or text.lower() for text in texts] for texts in (truths, [text for text, _ in said]))
    return _scores("accuracy", [one == other for one, other in zip(*moves, strict=True)])


def _trajectory(truths: list[str], said: Sequence[Said]) -> Scores:
    """Metres on the ground, without the first pose, which is the origin. An unreadable answer stands still."""
    errors, unreadable = [], 0
    for truth, (text, _) in zip(truths, said, strict=True):
        path, true_path = read_poses(text)[:, :2], read_poses(truth)[:, :2]
        if len(path) != len(true_path):
            path, unreadable = np.zeros_like(true_path), unreadable + 1
        errors.append(np.linalg.norm(path - true_path, axis=1)[len(path) > 1 :])
    final = float(np.mean([own[-1] for own in errors]))
    return _scores(
        "mean_error_m", [own.mean() for own in errors], final_error_m=final, unreadable=unreadable / len(errors)
    )


_SCORERS: dict[Task, Callable[[list[str], Sequence[Said]], Scores]] = {
    "rdp": _text,
    "2dvg": _grounding_2d,
    "3dvg": _grounding_3d,
    "planning": _planning,
    "trajectory": _trajectory,
}
