"""Which files make up each drive, from their names alone."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from bridge.sources.datasets.folders import split_of_folder
from bridge.sources.datasets.videos import video_files

FRONT = "front"
PICTURES, LAYOUTS = "videos", "control_input_hdmap_bbox"
_CONTROL_PREFIX = "control_input_"
_CHUNK = re.compile(r"(.+)_(\d{1,9})")

Chunk = dict[str, Path]
"""One stretch of time: each camera's file."""


@dataclass(frozen=True)
class Drive:
    chunks: tuple[Chunk, ...]
    home: Path | None
    """For a drive with layout videos, the folder that holds `videos/`."""
    split: str | None
    """Of the folder in which it lies."""
    key: str
    """Its name without folders or chunk numbers."""

    def layout_file(self, file: Path) -> Path | None:
        """The layout video that belongs to one of its videos, if it is there."""
        if self.home is None:
            return None
        paired = self.home / LAYOUTS / file.relative_to(self.home / PICTURES)
        return paired if paired.is_file() else None


def find_drives(path: Path) -> dict[str, Drive]:
    """By name: the path from the opened folder, without the suffix unless two files differ only in that."""
    root = path if path.is_dir() else path.parent
    plain: list[Path] = []
    paired: dict[tuple[Path, str], dict[int, Chunk]] = defaultdict(lambda: defaultdict(dict))
    for file in video_files(path):
        if any(part.startswith(_CONTROL_PREFIX) for part in file.relative_to(root).parent.parts):
            continue
        home = next((f.parent for f in file.parents[:2] if f.name == PICTURES and (f.parent / LAYOUTS).is_dir()), None)
        if home is None:
            plain.append(file)
            continue
        numbered = _CHUNK.fullmatch(file.stem)
        key, number = (numbered[1], int(numbered[2])) if numbered else (file.stem, -2)
        paired[home, key][number][FRONT if file.parent == home / PICTURES else file.parent.name] = file

    stems = Counter(file.with_suffix("") for file in plain)
    drives = {}
    for file in plain:
        named = file if stems[file.with_suffix("")] > 1 else file.with_suffix("")
        drives[named.relative_to(root).as_posix()] = Drive(({FRONT: file},), None, _split(file, root), file.stem)
    for (home, key), chunks in paired.items():
        runs = [[number for _, number in run] for _, run in groupby(enumerate(sorted(chunks)), lambda p: p[1] - p[0])]
        for run in runs:
            folder = home.relative_to(root) if home.is_relative_to(root) else Path()
            name = (folder / (key if len(runs) == 1 or run[0] < 0 else f"{key}_{run[0]}")).as_posix()
            drives[name] = Drive(tuple(chunks[number] for number in run), home, _split(home / PICTURES, root), key)
    return drives


def _split(entry: Path, root: Path) -> str | None:
    """Only folders below the opened one count: the user's own may be called anything."""
    folders = entry.relative_to(root).parents if entry.is_relative_to(root) else ()
    return next(filter(None, map(split_of_folder, folders)), None)
