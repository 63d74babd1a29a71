"""How a long video changes from its opening, by figures that need no ground truth."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from generator.evaluation.backbones import Backbone, Pictures
from generator.evaluation.frechet import Floats

LOOKS = ("brightness", "colorfulness", "contrast", "sharpness", "motion")
DISTANCES = ("color_distance", "feature_distance")


@dataclass(frozen=True, eq=False)
class Instant:
    time_s: float
    views: Pictures
    """[V, H, W, 3]."""
    neighbour: Pictures
    """The frame before or after."""


def drift_curve(instants: Iterable[Instant], opening: int, backbone: Backbone | None) -> list[dict[str, float]]:
    """For each instant its `time_s`, `LOOKS` and `DISTANCES`, as means over the views.

    A distance is from the same view's mean over the first `opening` instants, at least two. Each of those is compared
    with the mean of the others, which shows how much the video varies without any drift.
    """
    curve: list[dict[str, float]] = []
    early: list[dict[str, Floats]] = []
    sums: dict[str, Floats] = {}
    for instant in instants:
        looks = np.array([_looks(*pair) for pair in zip(instant.views, instant.neighbour, strict=True)])
        means = looks.mean(axis=0)[: len(LOOKS)].tolist()
        curve.append({"time_s": instant.time_s} | dict(zip(LOOKS, means, strict=True)))
        vectors = {"color_distance": looks[:, len(LOOKS) :]}
        if backbone:
            vectors["feature_distance"] = _unit(backbone.features(instant.views).astype(np.float64))
        if len(curve) > opening:
            curve[-1] |= {key: _distance(key, own, sums[key] / opening) for key, own in vectors.items()}
            continue
        early.append(vectors)
        sums = {key: sums.get(key, 0) + own for key, own in vectors.items()}
    for point, vectors in zip(curve, early, strict=False):
        point |= {key: _distance(key, own, (sums[key] - own) / (opening - 1)) for key, own in vectors.items()}
    return curve


def _looks(picture: Pictures, neighbour: Pictures) -> list[float]:
    """`LOOKS`, then the mean colour. All are in the units of CIELAB, where lightness runs from 0 to 100."""
    lab, other = (cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Lab) for rgb in (picture, neighbour))
    light, color = np.ascontiguousarray(lab[..., 0]), cv2.mean(lab)[:3]
    chroma, detail = np.hypot(lab[..., 1], lab[..., 2]), np.abs(cv2.Laplacian(light, cv2.CV_32F))
    figures = (chroma.mean(), light.std(), detail.mean(), np.abs(light - other[..., 0]).mean())
    return [color[0], *map(float, figures), *color]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _distance(key: str, own: Floats, opening: Floats) -> float:
    """Of colours, CIE76's delta E; of features, one minus the cosine."""
    if key == "color_distance":
        return float(np.linalg.norm(own - opening, axis=-1).mean())
    return float(np.square(own - _unit(opening)).sum(axis=-1).mean() / 2)
