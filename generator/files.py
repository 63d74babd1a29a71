"""Outputs that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from generator.errors import InputError


def _beside(path: Path, purpose: str) -> Path:
    return path.with_name(f".{path.name[:80]}.{purpose}-{uuid.uuid4().hex[:8]}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` if the block ends without an error."""
    staged = _beside(path, "partial")
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def check_output_folder(path: Path, marker: str, overwrite: bool) -> None:
    """Refuses unless `path` is new, empty, or an earlier result (it holds `marker`) that may be overwritten."""
    try:
        if not path.exists() or not any(path.iterdir()):
            return
    except OSError as error:
        raise InputError(f"cannot be used as the output folder: {error.strerror}", path) from error
    if not (path / marker).is_file():
        raise InputError(f"holds files but no {marker}, so it is not an earlier result; choose another folder", path)
    if not overwrite:
        raise InputError("holds an earlier result; pass --overwrite to replace it", path)


@contextmanager
def atomic_folder(path: Path, marker: str, overwrite: bool = False) -> Iterator[Path]:
    """Yields an empty folder, which takes the place of `path` if the block ends without an error.

    See `check_output_folder` for what may be replaced.
    """
    check_output_folder(path, marker, overwrite)
    target = path.resolve()
    if os.path.ismount(target) or Path.cwd().is_relative_to(target):
        raise InputError("is a mount point or holds the current folder, so it cannot be swapped; use a subfolder", path)
    staged = _beside(target, "partial")
    try:
        staged.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", path) from error
    try:
        yield staged
        check_output_folder(path, marker, overwrite)
        _swap(staged, target)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _swap(staged: Path, target: Path) -> None:
    replaced = _beside(target, "replaced")
    try:
        if target.exists():
            target.rename(replaced)
        staged.rename(target)
    finally:
        if replaced.exists() and not target.exists():
            replaced.rename(target)
    shutil.rmtree(replaced, ignore_errors=True)
