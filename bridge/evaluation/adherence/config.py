"""The settings of the check: `sim_configs/detectors/`, or the user's file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from bridge.scene import Category
from generator.config import Config, find_config, read_yaml, validate
from generator.errors import InputError

DEFAULT = "detr"
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=64, le=4096)]
Names = Annotated[tuple[str, ...], Field(min_length=1)]


class Group(Config):
    """Labels of any of these categories are looked for among detections of any of these classes."""

    categories: Annotated[tuple[Category, ...], Field(min_length=1)]
    classes: Names


class SegmenterConfig(Config):
    model: Annotated[str, Field(min_length=1)]
    input_px: Side = 896
    road: Names = ("road",)
    vehicle: Names = ("car", "truck", "bus")


class JudgeConfig(Config):
    detector: Annotated[str, Field(min_length=1)]
    """A name on the hub, or a folder."""
    input_px: Side
    """The longer side of what the detector sees."""
    groups: Annotated[dict[str, Group], Field(min_length=1)]
    drawn_score: Share
    """The least score of a detection that shows a label to be drawn."""
    invented_score: Share
    """The least score of a detection without a label that counts as invented."""
    match_iou: Annotated[float, Field(gt=0, le=1)]
    min_height: Share
    """Of a label that counts, as a share of the picture's."""
    min_visible: Share
    max_truncation: Share
    large_area: Share
    """A label that fills this share of the picture counts however much of it is cut off."""
    bonnet: Share
    """The share of the picture's height, from its bottom, that the ego's own body may fill."""
    threshold: Share
    """A clip or a frame with a lower score is flagged."""
    every: Annotated[int, Field(ge=1)]
    segmenter: SegmenterConfig | None = None

    @model_validator(mode="after")
    def _one_group_each(self) -> Self:
        for key in ("categories", "classes"):
            names = Counter(name.casefold() for group in self.groups.values() for name in getattr(group, key))
            if twice := [name for name, count in names.items() if count > 1]:
                raise ValueError(f"{twice[0]!r} stands twice among the groups' {key}")
        return self


def read_judge_config(name_or_path: str | Path | None = None) -> JudgeConfig:
    """The keys of a user's file replace those of the default. A model's folder may be given relative to the file."""
    path = find_config("detectors", DEFAULT if name_or_path is None else name_or_path)
    if not isinstance(given := read_yaml(path), dict):
        raise InputError("expected keys with values", path)
    config = validate(JudgeConfig, read_yaml(find_config("detectors", DEFAULT)) | given, path)
    segmenter = config.segmenter and config.segmenter.model_copy(update={"model": _near(path, config.segmenter.model)})
    return config.model_copy(update={"detector": _near(path, config.detector), "segmenter": segmenter})


def _near(file: Path, model: str) -> str:
    folder = file.parent / Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model
