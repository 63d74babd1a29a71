"""A batch's folder. Each result says in its own `run.json` which job made it, so no other record can disagree."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bridge.batch.job import Job
from bridge.batch.merge import MERGED
from bridge.batch.report import BATCH_FILE, FORMAT_VERSION, holds_report
from bridge.exports.report.names import INDEX_FILE
from bridge.jobs.formats import Format
from bridge.jobs.output import RUN_FILE, file_hash, write_run
from bridge.jobs.ownership import SCENE_FOLDER, make_way, owned_entries
from bridge.sources.carla.take import TAKE_PREFIX
from generator.errors import InputError
from generator.files import SCRATCH_PREFIX, atomic_folder

LOCK_FILE = ".batch.lock"
_STAMP = "batch"

Run = dict[str, Any]
"""The content of a `run.json`."""


class BatchFolder:
    """Only the process that holds the lock moves results into place, so a stray worker can spoil none."""

    def __init__(self, path: Path, scratch: Path, settings: dict[str, Any]) -> None:
        """`settings` are those that all jobs share."""
        self.path, self.scratch, self._settings = path, scratch, settings
        self._hash = lru_cache(4096)(file_hash)
        self._stored: dict[str, str] = {}
        """Folder names by job."""
        self._taken = {BATCH_FILE, INDEX_FILE, *MERGED}
        self._tries: Counter[str] = Counter()
        for entry in sorted(path.iterdir()):
            if isinstance(stamp := (_read_run(entry) or {}).get(_STAMP), dict) and "job" in stamp:
                self._stored.setdefault(_key(stamp["job"]), entry.name)
                _sweep(entry)
            elif entry.name in MERGED and entry.is_dir():
                _sweep(entry)
            if not _is_remnant(entry):
                self._taken.add(entry.name.casefold())

    def name_of(self, job: Job) -> str:
        """The folder of its earlier result, else a new one. To be asked once for each job."""
        if name := self._stored.pop(_key(job.identity()), None):
            return name
        name = preferred = job.preferred_name()
        while name.casefold() in self._taken:
            self._tries[preferred.casefold()] += 1
            name = f"{preferred}-{self._tries[preferred.casefold()] + 1}"
        self._taken.add(name.casefold())
        return name

    def unclaimed(self) -> list[str]:
        """Results of earlier runs whose jobs `name_of` was not asked for."""
        return list(self._stored.values())

    def current_run(self, job: Job, name: str) -> Run | None:
        """The stored result, if it is whole and nothing that went into it has changed."""
        run = _read_run(self.path / name)
        try:
            is_current = (
                run is not None
                and not run.get("agent_error")
                and run[_STAMP]["settings"] == self._settings | job.settings()
                and all((self.path / name / entry).exists() for entry in run[_STAMP]["entries"])
                and all(self._hash(Path(file)) == digest for file, digest in run["inputs"].items())
            )
        except (OSError, KeyError):
            return None
        return run if is_current else None

    def publish(self, job: Job, name: str, made: Path) -> Run:
        """Moves a worker's output folder into place."""
        run, target = _read_run(made), self.path / name
        if run is None:
            raise OSError(f"the worker's result is not in {self.path}; every node must see the same folder there")
        entries = sorted(path.relative_to(made).as_posix() for depth in ("*", "*/*") for path in made.glob(depth))
        settings = self._settings | job.settings()
        run[_STAMP] = {"format_version": FORMAT_VERSION, "job": job.identity(), "settings": settings}
        run[_STAMP]["entries"] = entries
        if _is_remnant(target):
            shutil.rmtree(target)
        with atomic_folder(target, RUN_FILE, overwrite=True, owned=(owned := owned_entries(target))) as staged:
            run["warnings"] += make_way(made, target, owned)
            write_run(made, run)
            for entry in list(made.iterdir()):
                entry.rename(staged / entry.name)
        return run


@contextmanager
def opened(path: Path, settings: dict[str, Any]) -> Iterator[BatchFolder]:
    """Locks the folder and clears away what a killed batch left. The system ends the lock with its process."""
    lock = FileLock(path / LOCK_FILE, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        names = {entry.name for entry in path.iterdir() if not _is_scratch(entry)}
        if not holds_report(path) and names and LOCK_FILE not in names:
            raise InputError(f"holds files but no {BATCH_FILE} of simreal's; choose another folder", path)
        lock.acquire()
    except Timeout:
        raise InputError("another batch is running in this folder; wait for it or choose another", path) from None
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"the output folder cannot be written: {cause}", path) from error
    try:
        _sweep(path)
        yield BatchFolder(path, Path(tempfile.mkdtemp(prefix=f"{SCRATCH_PREFIX}batch-", dir=path)), settings)
    finally:
        _sweep(path)
        lock.release()


def _key(identity: dict[str, Any]) -> str:
    return json.dumps(identity, sort_keys=True)


def _read_run(folder: Path) -> Run | None:
    try:
        run = json.loads((folder / RUN_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return run if isinstance(run, dict) else None


def _is_remnant(path: Path) -> bool:
    """Whether it is a result that has lost its `run.json`, with nothing of the user's in it."""
    try:
        names = [entry.name for entry in path.iterdir() if not _is_scratch(entry)]
    except OSError:
        return False
    own = owned_entries(path) | ({"labels", *Format} if SCENE_FOLDER in names else set())
    return not path.is_symlink() and set(names) <= own and _read_run(path) is None


def _is_scratch(path: Path) -> bool:
    """An unfinished recording is not: it cannot be made again."""
    return path.name.startswith(SCRATCH_PREFIX) and not path.name.startswith(TAKE_PREFIX)


def _sweep(folder: Path) -> None:
    for entry in list(filter(_is_scratch, folder.iterdir())):
        if entry.is_dir():
            shutil.rmtree(entry, ignore_errors=True)
        else:
            entry.unlink(missing_ok=True)
