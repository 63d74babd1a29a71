"""`adherence.json`: how well an output's video matches its labels."""

from pathlib import Path
from typing import Literal

import pydantic

from bridge.scene.folder import read_json
from generator.config import validate
from generator.files import atomic_file

ADHERENCE_FILE = "adherence.json"
MAX_BYTES = 256 << 20


class _Part(pydantic.BaseModel):
    """Unknown keys are ignored."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False)


class Tally(_Part):
    """A label is one object in one picture."""

    labels: int
    drawn: int
    missed: int
    recall: float | None


class Figures(Tally):
    """A figure that is undefined or was not measured is None."""

    invented: int
    precision: float | None
    ap: float | None


class Overall(Figures):
    road_iou: float | None = None
    vehicle_iou: float | None = None


class ObjectTally(Tally):
    track: str
    name: str
    category: str


class Failure(_Part):
    frame: int
    camera: str
    kind: Literal["missed", "invented"]
    track: str | None
    name: str | None
    category: str
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in pixels at the file's `size`."""
    score: float | None
    """The detector's, of something invented."""


class Adherence(_Part):
    format_version: Literal[1] = 1
    detector: str
    segmenter: str | None = None
    size: tuple[int, int]
    every: int = 1
    """Frames 0, `every`, 2 `every` and so on were judged."""
    pictures: int = 0
    threshold: float | None
    score: float | None
    """The harmonic mean of recall and precision; None if there was nothing to judge."""
    flagged: bool
    """The score is below the threshold."""
    overall: Overall
    groups: dict[str, Figures] = {}
    left_out: dict[str, int] = {}
    """Labels in view that do not count, by cause."""
    objects: list[ObjectTally]
    failures: list[Failure]
    flagged_frames: list[int]
    """Those that exports can leave out."""

    def flags_all(self, frames: int) -> bool:
        """Whether none of the first so many frames is left."""
        return set(self.flagged_frames).issuperset(range(frames))


def read_adherence(folder: str | Path) -> Adherence | None:
    """None for an output that has not been judged."""
    file = Path(folder) / ADHERENCE_FILE
    return validate(Adherence, read_json(file, MAX_BYTES), file) if file.exists() else None


def write_adherence(folder: Path, adherence: Adherence) -> None:
    with atomic_file(folder / ADHERENCE_FILE) as staged:
        staged.write_text(adherence.model_dump_json(indent=1) + "\n", encoding="utf-8")
