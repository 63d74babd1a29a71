"""The settings of a recipe's named data sets. `bridge.training` turns each into a `ClipSource`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from generator.config import Config
from generator.training.step_config import Probability

OptionalPart = Literal["boxes", "map", "calibration"]


class DataSetBase(Config):
    """The keys that the trainer itself reads."""

    weight: PositiveFloat = 1.0
    """How often a clip comes from this data set, relative to the others, unless the stage gives weights."""
    pool_batches: NonNegativeInt = 0
    """Batches that are made at a time and kept in memory. With 0, each clip is made when it is needed."""
    passes: PositiveInt = 3
    """Times that each pool is used, with fresh noise, before the next is made."""


class PreviewPoints(Config):
    """How a preview becomes a recording with points, and a drive beside it. Only for a model that takes points."""

    most_shift_m: float = Field(default=4.5, ge=0, le=20)
    """To either side."""
    lidar_share: Probability = 0.6
    """How often the points are those of a LiDAR with 32 or 64 beams, rather than one for each pixel."""
    one_frame_share: Probability = 0.3
    """How often they are those of one frame alone."""
    repainted_share: Probability = 0.4
    """How often the world has random colours and patterns, which only the points can tell."""


class PreviewData(DataSetBase):
    """Shaded previews of randomised scenes."""

    kind: Literal["previews"]
    rigs: dict[str, PositiveFloat] = Field(min_length=1)
    """Rig names or files, each with its weight."""
    disturbed_share: float = Field(0.0, ge=0, le=1)
    """How often a rig's cameras are turned, raised and zoomed at random."""
    pool_batches: NonNegativeInt = 32
    points: PreviewPoints = PreviewPoints()


class RealData(DataSetBase):
    """Recorded pictures."""

    kind: Literal["nuscenes", "waymo", "av2", "videos", "scenes"]
    path: Path
    """Relative to the recipe that gives it."""
    split: str | None = None
    fps: float = Field(10.0, gt=0, le=1000)
    cameras: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """Names. If unset, the paper's: all, except for the portrait camera of Argoverse 2."""
    allow_missing: tuple[OptionalPart | Literal["images"], ...] = ()
    """Parts that may be absent. That condition is then dropped; a scene without images is left out."""
    captioner: Annotated[str, Field(min_length=1)] | None = None
    """A vision-language model's name or folder. Without one, captions are written from the labels."""
    shuffle_fields: bool = True
    """Whether a caption's five fields come in a random order."""
    drop_fields: tuple[Probability, Probability, Probability] = (0.04, 0.08, 0.16)
    """How often a clip's captions go without their surroundings, their objects and their description."""


DataSet = Annotated[PreviewData | RealData, Field(discriminator="kind")]
