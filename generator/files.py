"""Outputs that appear whole or not at all."""

import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from generator.errors import InputError

SCRATCH_PREFIX = ".simreal-"
"""Starts the name of everything unfinished. Such a file or folder outlives its process only after `kill -9`."""


def _scratch_in(folder: Path, purpose: str) -> Path:
    return folder / f"{SCRATCH_PREFIX}{purpose}-{uuid.uuid4().hex[:12]}"


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` if the block ends without an error."""
    staged = _scratch_in(path.parent, "partial")
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def check_output_folder(path: Path, marker: str, overwrite: bool) -> None:
    """Refuses unless `path` is new, empty, or an earlier result (it holds `marker`) that may be overwritten."""
    try:
        if not path.exists() or all(entry.name.startswith(SCRATCH_PREFIX) for entry in path.iterdir()):
            return
    except OSError as error:
        raise InputError(f"cannot be used as the output folder: {error.strerror}", path) from error
    if not (path / marker).is_file():
        raise InputError(f"holds files but no {marker}, so it is not an earlier result; choose another folder", path)
    if not overwrite:
        raise InputError("holds an earlier result; pass --overwrite to replace it", path)


@contextmanager
def atomic_folder(path: Path, marker: str, overwrite: bool = False, owned: Collection[str] = ()) -> Iterator[Path]:
    """Yields an empty folder, whose content moves to `path` if the block ends without an error.

    `marker` names the file that makes a folder a finished result. Of an earlier result, the entries that are written
    again or named in `owned` go; whatever else the user keeps there stays.
    """
    check_output_folder(path, marker, overwrite)
    # Inside an existing folder, because that may be a mount point, a link or the current folder.
    staged = _scratch_in(path if path.is_dir() else path.parent, "partial")
    try:
        staged.mkdir(parents=True)
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"the output folder cannot be written: {cause}", path) from error
    try:
        yield staged
        check_output_folder(path, marker, overwrite)
        if path.exists():
            _exchange(staged, path, marker, owned)
        else:
            staged.rename(path)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _exchange(staged: Path, path: Path, marker: str, owned: Collection[str]) -> None:
    """All that is old leaves before anything new arrives; the marker leaves first and arrives last."""
    new = sorted((entry.name for entry in staged.iterdir()), key=lambda name: name == marker)
    old = sorted((e.name for e in path.iterdir() if e.name in (*new, *owned)), key=lambda name: name != marker)
    replaced = _scratch_in(path, "replaced")
    replaced.mkdir()
    moves = [(path / name, replaced / name) for name in old] + [(staged / name, path / name) for name in new]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        replaced.rmdir()
        raise
    shutil.rmtree(replaced, ignore_errors=True)
