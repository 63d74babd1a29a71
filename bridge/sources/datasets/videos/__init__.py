"""Driving videos without labels: one file or a tree of them, plain or paired with ready-made layout videos."""

from collections.abc import Iterator
from pathlib import Path

from bridge.sources.datasets.base import Dataset
from bridge.sources.datasets.folders import walk

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".flv")
MAX_DEPTH = 8


def video_files(path: Path) -> Iterator[Path]:
    places = walk(path, MAX_DEPTH) if path.is_dir() else [(path.parent, [path.name])]
    return (folder / name for folder, names in places for name in names if name.lower().endswith(SUFFIXES))


def recognises(path: Path) -> bool:
    return any(video_files(path))


def open_at(path: Path) -> Dataset:
    from bridge.sources.datasets.videos.dataset import Videos

    return Videos(path)
