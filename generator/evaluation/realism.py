"""FID, FVD and their like for other backbones: how far generated clips are from real ones, as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from generator.errors import InputError
from generator.evaluation.backbones import Backbone, Pictures, over_time
from generator.evaluation.frechet import Moments, frechet_distance

SAMPLES_PER_FEATURE = 2
"""With fewer, the error of the covariance makes up much of a distance."""


@dataclass(frozen=True)
class Score:
    metric: str
    """`FID` or `FVD` with the standard backbone only, else `image FD` or `video FD`."""
    backbone: str
    value: float | None
    """None with fewer than two samples on a side."""
    real: int
    generated: int
    """Samples: pictures or videos."""
    features: int | None
    too_few: bool


class FeatureSet:
    """The statistics of one side's pictures and videos."""

    def __init__(self, image: Backbone, video: Backbone, video_frames: int) -> None:
        if video_frames < video.least_frames:
            cause = f"{video.name} needs videos of at least {video.least_frames} frames, not {video_frames}"
            raise InputError(cause, place="--video-frames")
        self.image, self.video, self._length = image, video, video_frames
        self.pictures, self.videos = Moments(), Moments()

    def add(self, clip: Pictures, chosen: Sequence[int] | None = None) -> None:
        """One view [T, H, W, 3]. Its `chosen` frames, or all, count as pictures, and its start as a video if it can."""
        rows = np.arange(len(clip)) if chosen is None else np.array(chosen, np.intp)
        if len(clip) >= self._length and self.video.per_frame is self.image:
            features = self.image.features(clip[: self._length])
            self.videos.add(over_time(features)[None])
            self.pictures.add(features[rows[rows < self._length]])
            rows = rows[rows >= self._length]
        elif len(clip) >= self._length:
            self.videos.add(self.video.features(clip[None, : self._length]))
        if len(rows):
            self.pictures.add(self.image.features(clip[rows]))


def compare(real: FeatureSet, generated: FeatureSet) -> tuple[Score, Score]:
    """The score of the pictures, then that of the videos. Lower is closer."""
    return (
        _score("FID" if real.image.standard else "image FD", real.image, real.pictures, generated.pictures),
        _score("FVD" if real.video.standard else "video FD", real.video, real.videos, generated.videos),
    )


def _score(metric: str, backbone: Backbone, real: Moments, generated: Moments) -> Score:
    if (least := min(real.count, generated.count)) < 2:
        return Score(metric, backbone.name, None, real.count, generated.count, None, True)
    gaussian = real.gaussian()
    value, width = frechet_distance(gaussian, generated.gaussian()), len(gaussian[0])
    return Score(metric, backbone.name, value, real.count, generated.count, width, least < SAMPLES_PER_FEATURE * width)
