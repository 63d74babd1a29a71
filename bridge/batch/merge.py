"""Joins the exports of a batch's jobs into one data set."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel

from bridge.exports.links import share_files
from bridge.jobs.formats import Format
from bridge.jobs.output import file_hash, log
from bridge.jobs.ownership import RUN_FILE, make_way
from bridge.scene.digests import digest
from bridge.scene.folder import read_json
from generator.config import validate
from generator.errors import InputError
from generator.files import SCRATCH_PREFIX, atomic_folder

MERGED = (Format.NUSCENES, Format.CLIPGT, Format.OPENDWM)
"""The formats whose tools take a data set of several scenes."""
MERGE_FILE = "merged.json"
_MAX_BYTES = 256 << 20


class _Merge(BaseModel):
    format: str
    scenes: dict[str, str]
    """By job."""
    notes: list[str]
    entries: list[str]
    """Those of the data set's folder that are simreal's."""
    jobs_hash: str = ""


def check_target(target: Path, sources: Iterable[Path]) -> None:
    """Refuses, before any job has run, a folder that the merge could not replace."""
    is_free = not target.exists() or (
        target.is_dir() and all(entry.name.startswith(SCRATCH_PREFIX) for entry in target.iterdir())
    )
    if not is_free and _earlier(target) is None:
        cause = f"is where the data set goes, but has no {MERGE_FILE} of simreal's; move it or choose another folder"
        raise InputError(cause, target)
    place = target.resolve()
    if any(source.is_relative_to(place) for source in sources):
        raise InputError("holds a source, which the new data set would replace; choose another folder", target)


def merge_exports(to: str, job_folders: Sequence[Path], target: Path, progress: bool = False) -> None:
    """Makes the folder `target` one data set of the finished jobs' exports, unless it is that of just these results.

    nuScenes has one set of tables for all scenes, and the others have a folder for each.
    """
    earlier = _earlier(target)
    owned = frozenset([MERGE_FILE, *(earlier.entries if earlier else ())])
    jobs_hash = digest(*((folder.name, file_hash(folder / RUN_FILE)) for folder in job_folders))
    if earlier and earlier.jobs_hash == jobs_hash and all((target / name).exists() for name in owned):
        return
    with atomic_folder(target, MERGE_FILE, overwrite=True, owned=owned) as staged:
        scenes, notes = _join(to, job_folders, staged, progress)
        jobs = {folder.name: scene for folder, scene in zip(job_folders, scenes, strict=True)}
        entries = sorted(entry.name for entry in staged.iterdir())
        merge = _Merge(format=to, scenes=jobs, notes=notes, entries=entries, jobs_hash=jobs_hash)
        (staged / MERGE_FILE).write_text(merge.model_dump_json(indent=1) + "\n", encoding="utf-8")
        for message in make_way(staged, target, owned):
            log.warning(message)
    for note in notes:
        log.info(note)


def _earlier(target: Path) -> _Merge | None:
    file = target / MERGE_FILE
    return validate(_Merge, read_json(file, _MAX_BYTES), file) if file.is_file() else None


def _join(to: str, job_folders: Sequence[Path], target: Path, progress: bool) -> tuple[list[str], list[str]]:
    """Gives each job's name in the data set, and notes for the user."""
    if to == Format.NUSCENES:
        # Imported here because it is slow to load, and every batch imports this module.
        from bridge.exports.nuscenes.merge import merge_data_sets

        return merge_data_sets([folder / to for folder in job_folders], target, progress)
    for folder in job_folders:
        share_files(folder / to, target / folder.name)
    return [folder.name for folder in job_folders], []
