"""Files that are in two folders and take room once."""

import os
import shutil
from pathlib import Path


def share_files(source: Path, target: Path) -> None:
    """Adds the files below `source` to `target` as hard links, or as copies on a file system that has none."""
    shutil.copytree(source, target, copy_function=_link, dirs_exist_ok=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
