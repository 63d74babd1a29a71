"""The settings of the check together with its loaded networks."""

import difflib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.evaluation.adherence.config import JudgeConfig, SegmenterConfig, read_judge_config
from bridge.jobs.counts import check_counts
from bridge.scene import Camera
from generator.errors import InputError
from generator.evaluation.backbones import Pictures
from generator.evaluation.detections import Detections

Size = tuple[int, int]
Segment = Callable[[Pictures, Size], NDArray[np.bool_]]
"""Pictures, and the width and height of the result, to [N, 2, H, W]: road, then vehicles."""
_LEAST_SCORE = 0.05
"""Of the detections that average precision takes in."""
_STRIDE_PX = 32


@dataclass(frozen=True, eq=False)
class Judge:
    config: JudgeConfig
    detect: Callable[[Pictures], list[Detections]]
    segment: Segment | None = None


def load_judge(config: str | Path | JudgeConfig | Judge | None = None, every: int | None = None) -> Judge:
    """`config` is a name in `sim_configs/detectors/` or a YAML file, or is loaded already.

    `every` replaces its key of that name.
    """
    check_counts(every=(every, 1))
    if isinstance(config, Judge):
        return replace(config, config=config.config.model_copy(update={"every": every or config.config.every}))
    settings = config if isinstance(config, JudgeConfig) else read_judge_config(config)

    from generator.evaluation.perception import Detector

    detector = Detector(settings.detector)
    wanted = (name for group in settings.groups.values() for name in group.classes)
    _check_classes(wanted, detector.classes.values(), f"detector {settings.detector}")
    detect = partial(detector, min_score=min(_LEAST_SCORE, settings.drawn_score, settings.invented_score))
    segment = load_segmenter(settings.segmenter) if settings.segmenter else None
    return load_judge(Judge(settings, detect, segment), every)


def in_shape(pictures: Pictures, camera: Camera, longer_px: int) -> Pictures:
    """Enlarged or reduced for a network, in the camera's own shape: a model's video is stretched to the model's."""
    scale = longer_px / max(camera.width, camera.height) / _STRIDE_PX
    width, height = (max(round(side * scale), 1) * _STRIDE_PX for side in (camera.width, camera.height))
    reduced = width <= pictures.shape[2] and height <= pictures.shape[1]
    how = cv2.INTER_AREA if reduced else cv2.INTER_CUBIC
    return np.stack([cv2.resize(picture, (width, height), interpolation=how) for picture in pictures])


def load_segmenter(config: SegmenterConfig) -> Segment:
    from generator.evaluation.perception import Segmenter

    segmenter = Segmenter(config.model)
    _check_classes((*config.road, *config.vehicle), segmenter.classes.values(), f"segmenter {config.model}")
    kinds = [{name.casefold() for name in names} for names in (config.road, config.vehicle)]
    keys = [[key for key, name in segmenter.classes.items() if name.casefold() in kind] for kind in kinds]

    def segment(pictures: Pictures, size: Size) -> NDArray[np.bool_]:
        classes = segmenter(pictures, size)
        return np.stack([np.isin(classes, own) for own in keys], axis=1)

    return segment


def _check_classes(wanted: Iterable[str], known: Collection[str], model: str) -> None:
    names = sorted({name.casefold() for name in known})
    for name in wanted:
        if name.casefold() not in names:
            nearest = ", ".join(map(repr, difflib.get_close_matches(name.casefold(), names, n=5, cutoff=0)))
            raise InputError(f"has no class {name!r}; the nearest of its {len(names)} are {nearest}", model)
