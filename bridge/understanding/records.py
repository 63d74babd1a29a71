"""Question and answer records in GaussianDWM's format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from generator.config import validate
from generator.errors import InputError
from generator.understanding.config import Task
from generator.understanding.poses import read_poses

MAX_FILE_BYTES = 4 << 30
MAX_TEXT = 20_000
MARKER = "based on <gauss>, "
_MARKERS = re.compile(r"(based on )?<gauss>,? ?|<image>\n?", re.IGNORECASE)
_SUFFIXES = (".json", ".jsonl")


def _task_name(name: Any) -> Any:
    return re.sub(r"[^a-z0-9]", "", name.lower()) if isinstance(name, str) else name


class Turn(BaseModel):
    speaker: Literal["human", "gpt"] = Field(alias="from")
    value: str = Field(min_length=1, max_length=MAX_TEXT)


class Record(BaseModel):
    """Other keys, such as the paper's `image`, are allowed and not read."""

    token: str | None = None
    scene_token: str | None = None
    scene_idx: int | None = None
    frame_idx: int | None = None
    category: str | None = None
    task: Annotated[Task | None, BeforeValidator(_task_name)] = None
    conversations: list[Turn] = Field(min_length=2, max_length=200)
    views: list[str] = []
    gauss: list[str] = Field([], max_length=64)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        turns = self.conversations
        if [turn.speaker for turn in turns] != ["human", "gpt"] * (len(turns) // 2):
            raise ValueError("conversations must go from human to gpt in turn, and end with gpt")
        has_poses = all(len(read_poses(turn.value)) for turn in turns)
        if self.task is None and not has_poses:
            raise ValueError("has no task, which only a trajectory may go without")
        if self.task == "trajectory" and not has_poses:
            raise ValueError("each turn of a trajectory needs [PT, [x, y, z, qx, qy, qz, qw], ...]")
        if self.task not in (None, "trajectory") and not self.gauss:
            raise ValueError("names no gauss file, which only a trajectory may go without")
        if self.views and len(self.views) != len(self.gauss):
            raise ValueError(f"has {len(self.views)} views but {len(self.gauss)} gauss files")
        return self


@dataclass(frozen=True, slots=True)
class Pair:
    """One question of a record, after any earlier turns, and its answer."""

    task: Task
    category: str
    scene: str
    question: str
    answer: str
    views: tuple[str, ...]
    files: tuple[Path, ...]
    """Of the Gaussians, as safetensors."""


def read_pairs(path: str | Path) -> list[Pair]:
    """Of a JSON or JSONL file, or of those in a folder. Their Gaussians' files are checked to exist."""
    path, pairs = Path(path).expanduser(), []
    files = sorted(file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES) if path.is_dir() else [path]
    for file in files:
        found: dict[str, Path] = {}
        for place, data in _entries(file):
            try:
                record = validate(Record, data, None)
                found |= {name: _gaussians_file(name, file.parent) for name in record.gauss if name not in found}
            except InputError as error:
                raise InputError(str(error), file, place) from None
            pairs += pairs_of(record, tuple(found[name] for name in record.gauss))
    if not pairs:
        raise InputError("holds no record", path)
    return pairs


def pairs_of(record: Record, files: tuple[Path, ...] = ()) -> list[Pair]:
    texts = [without_markers(turn.value) for turn in record.conversations]
    scene = record.scene_token or str(record.scene_idx if record.scene_idx is not None else record.gauss or texts[0])
    head = record.task or "trajectory", record.category or "", scene
    views = tuple(record.views or [""] * len(files))
    return [Pair(*head, "\n".join(texts[:turn]), texts[turn], views, files) for turn in range(1, len(texts), 2)]


def without_markers(text: str) -> str:
    """The Gaussian tokens always come first, so the word that stands for them is not needed."""
    return _MARKERS.sub("", text).strip()


def _entries(file: Path) -> Iterator[tuple[str, Any]]:
    """Each with its place. The file holds a list of records, or records one after another."""
    text, decoder = _text(file), json.JSONDecoder()
    start, line, gap = 0, 1, re.compile(r"\s*")
    while (first := gap.match(text, start).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", start, first)
        try:
            data, start = decoder.raw_decode(text, first)
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error.msg}", file, error.lineno) from None
        except (RecursionError, ValueError):
            raise InputError("nested too deeply, or holds too long a number", file, line) from None
        if isinstance(data, list):
            yield from ((f"record {number}", entry) for number, entry in enumerate(data, 1))
        else:
            yield f"line {line}", data
        line += text.count("\n", first, start)


def _text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB; split it into a folder", file)
        data = file.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file) from error
    except UnicodeDecodeError as error:
        raise InputError(f"not UTF-8 or UTF-16 text ({error.reason})", file, f"byte {error.start}") from error


def _gaussians_file(name: str, folder: Path) -> Path:
    """Whatever the name's suffix, the safetensors file beside it."""
    try:
        if (path := (folder / name).with_suffix(".safetensors")).is_file():
            return path
    except (OSError, ValueError):
        raise InputError(f"{name[:200]!r} is not a file's name", place="gauss") from None
    if name.endswith(".safetensors"):
        raise InputError(f"{path} does not exist", place="gauss")
    raise InputError(f"{name} is a pickle, which is never loaded; store its tensors as {path}", place="gauss")
