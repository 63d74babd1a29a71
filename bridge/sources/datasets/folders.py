"""Finding a data set's files by their names, and the split that their folder stands for."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from generator.errors import InputError

SPLITS = {"train": "train", "training": "train", "val": "val", "validation": "val", "test": "test", "testing": "test"}
"""Each spelling, with the short one."""


def walk(
    root: Path, depth: int, is_leaf: Callable[[list[str]], bool] | None = None
) -> Iterator[tuple[Path, list[str]]]:
    """Each folder down to `depth` levels below `root` with the names of its files, the shallowest first.

    Links are followed once, and hidden entries left out. Nothing is visited below a folder whose files `is_leaf` knows.
    """
    queue, seen = deque([(root, 0)] if root.is_dir() else []), set()
    while queue:
        folder, level = queue.popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".") and entry.name != "lost+found"]
        files = sorted(entry.name for entry in entries if not entry.is_dir())
        yield folder, files
        if level < depth and not (is_leaf and is_leaf(files)):
            queue.extend(sorted((Path(entry.path), level + 1) for entry in entries if entry.is_dir()))


def known_split(split: str) -> str:
    if split.lower() not in SPLITS:
        raise InputError(f"{split!r} is not one of train, val, test", place="split")
    return SPLITS[split.lower()]


def split_of_folder(folder: Path) -> str | None:
    """An unpacked archive such as `training_0003` counts as its split."""
    return SPLITS.get(re.sub(r"_\d+$", "", folder.name.lower()))


def scenes_in_split(splits: Mapping[str, str | None], split: str | None, root: Path) -> list[str]:
    """Of scenes given with the split of their folder, those in `split`, or all."""
    if split is None:
        return sorted(splits)
    wanted = known_split(split)
    if not any(splits.values()):
        raise InputError(f"has no folder named after a split, so which scenes are in {split!r} is unknown", root)
    return sorted(scene for scene, own in splits.items() if own == wanted)
