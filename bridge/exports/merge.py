"""Joins the exports of a batch's jobs into one data set."""

from collections.abc import Sequence
from pathlib import Path

from bridge.jobs.formats import Format

MERGED = (Format.NUSCENES,)
"""The formats in which one data set holds several scenes."""


def merge_exports(to: str, job_folders: Sequence[Path], target: Path, progress: bool = False) -> None:
    """Makes the folder `target` one data set of the finished jobs' exports, replacing an earlier merge."""
    from bridge.exports.nuscenes.merge import merge_data_sets

    merge_data_sets([folder / Format(to) for folder in job_folders], target, progress)
