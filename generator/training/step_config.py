"""The settings of one training step of the denoiser. Reading them loads no torch."""

import math
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from generator.config import Config

Probability = Annotated[float, Field(ge=0, le=1)]
ReferenceFrames = PositiveInt | Annotated[dict[PositiveInt, PositiveFloat], Field(min_length=1)]
"""A number, or several that are drawn by their weights."""


class TaskShares(Config):
    """How often a clip is given each task."""

    video_prediction: Probability = 0.64
    """The first frames are clean."""
    image_prediction: Probability = 0.16
    """Some images of the first frames are clean."""
    video_generation: Probability = 0.10
    """Nothing is clean."""
    image_generation: Probability = 0.10
    """Nothing is clean and the temporal blocks are off."""

    @model_validator(mode="after")
    def _sum_to_one(self) -> Self:
        if not math.isclose(total := sum(self.model_dump().values()), 1, abs_tol=1e-6):
            raise ValueError(f"the shares add up to {total:g}, not 1")
        return self


class Dropout(Config):
    """How often a whole clip goes without each condition."""

    text: Probability = 0.2
    boxes: Probability = 0.2
    map: Probability = 0.2
    cameras: Probability = 0.2


class Jitter(Config):
    """Standard deviations of what is done to reference latents, so that the model does not pass its own faults on."""

    noise: float = Field(0.0, ge=0)
    """Of each value."""
    scale: float = Field(0.0, ge=0)
    """Of each channel of a view, about 1."""
    offset: float = Field(0.0, ge=0)
    """Of each channel of a view."""
    share: Probability = 1.0
    """How often a clip's references are changed at all."""


class StepConfig(Config):
    """The defaults are those of the released `unimlvg`."""

    tasks: TaskShares = TaskShares()
    reference_frames: ReferenceFrames = 3
    """Clean frames in the prediction tasks. A clip's last frame is never one, however short the clip."""
    reference_image_share: Probability = 0.5
    """The chance of each of their images to be clean in image prediction."""
    reference_jitter: Jitter | None = None
    dropout: Dropout = Dropout()
    shift: PositiveFloat = 3.0
    level_per_frame: bool = False
    """Each frame has a noise level of its own, as a model that is sampled as a queue needs."""
