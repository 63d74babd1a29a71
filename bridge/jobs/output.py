"""The output folder and its `run.json`."""

import hashlib
import json
import logging
import platform
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bridge.exports.report import write_report
from bridge.exports.report.names import REPORT_FILE
from bridge.jobs.ownership import RUN_FILE as RUN_FILE
from bridge.jobs.ownership import SCENE_FOLDER as SCENE_FOLDER
from bridge.jobs.ownership import SURROUND_FILE, make_way, owned_entries
from bridge.scene import Origin, Scene
from bridge.scene.folder import read_json, write_scene
from generator.errors import InputError
from generator.files import atomic_file, atomic_folder

MAX_HASHED_BYTES = 64 << 20
"""A data set's files can be gigabytes, of which a scene reads a small part."""
MAX_RUN_BYTES = 256 << 20
_LIBRARIES = ("numpy", "numba", "shapely", "torch", "diffusers", "transformers", "carla", "gsplat")

log = logging.getLogger("simreal")


@dataclass
class Output:
    """A result in the making."""

    folder: Path
    """Where its files go until it is finished."""
    record: dict[str, Any]
    """The content of `run.json`."""
    timings: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timings[name] = round(self.timings.get(name, 0.0) + time.perf_counter() - start, 3)

    def warn(self, message: str) -> None:
        log.warning(message)
        self.record["warnings"].append(message)

    def add_inputs(self, files: Iterable[Path]) -> None:
        for path in files:
            self.record["inputs"][str(path)] = file_hash(path)

    def describe(self, scene: Scene) -> None:
        """Records what a scene is and how it came about."""
        self.record |= {"fps": scene.fps, "frames": scene.frames}
        self.report(scene.origin)

    def report(self, origin: Origin) -> None:
        self.record |= {"ego": origin.ego, "repairs": list(origin.repairs), "notes": list(origin.notes)}
        self.record["absent"] = list(origin.absent)
        self.add_inputs(origin.files)
        for line in (*origin.repairs, *origin.notes):
            log.info(line)

    def label(self, scene: Scene, size: tuple[int, int], scenery: bool = False) -> None:
        """Writes the labels of pictures of `size`."""
        # Imported here because the drawing code takes longer to load than most scenes take to convert.
        from bridge.labels import write_labels

        with self.timed("labels"):
            write_labels(scene, self.folder, size, scenery)

    def add_report(self) -> None:
        """Hours of generation are not thrown away for want of a page."""
        try:
            with self.timed("report"):
                write_report(self.folder, self.record)
        except InputError as error:
            self.warn(f"there is no {REPORT_FILE}: {error}")

    def store(self, scene: Scene) -> None:
        self.describe(scene)
        write_scene(scene, self.folder / SCENE_FOLDER)


@contextmanager
def output_folder(
    path: str | Path, command: str, settings: dict[str, Any], overwrite: bool, owned: Iterable[str] = ()
) -> Iterator[Output]:
    """The files written to the yielded output, and `run.json`, arrive in `path` together or not at all.

    A result with video gets a report. `owned` names entries that only this command replaces, such as recorded images.
    """
    target = Path(path).expanduser()
    _check_not_foreign(target)
    replaced = owned_entries(target).union(owned)
    with atomic_folder(target, RUN_FILE, overwrite, replaced) as staged:
        record: dict[str, Any] = {"command": command, "model": None, "seed": None, "settings": settings}
        record |= {"inputs": {}, "warnings": []}
        output = Output(staged, record)
        with output.timed("total"):
            yield output
        libraries = {name: version(name) for name in ("simreal", *(name for name in _LIBRARIES if name in sys.modules))}
        record |= {"versions": {"python": platform.python_version(), **libraries}, "timings_s": output.timings}
        has_report = (staged / SURROUND_FILE).exists()
        for message in make_way(staged, target, replaced, [REPORT_FILE] * has_report):
            output.warn(message)
        if has_report:
            output.add_report()
        record["files"] = sorted({entry.name for entry in staged.iterdir()}.difference(owned))
        write_run(staged, record)


@contextmanager
def added_to(folder: Path, overwrite: bool = True) -> Iterator[Output]:
    """The files written to the yielded output join a finished result, whose `run.json` it continues, or none do."""
    _check_not_foreign(folder)
    with atomic_folder(folder, RUN_FILE, overwrite) as staged:
        yield (output := Output(staged, record := read_json(folder / RUN_FILE, MAX_RUN_BYTES)))
        has_report = (staged / SURROUND_FILE).exists()
        for message in make_way(staged, folder, owned_entries(folder), [REPORT_FILE] * has_report):
            output.warn(message)
        record["files"] = sorted({*record.get("files", ()), *(entry.name for entry in staged.iterdir())})
        write_run(staged, record)
    if has_report:
        write_report(folder, record)


def write_run(folder: Path, record: dict[str, Any]) -> None:
    with atomic_file(folder / RUN_FILE) as staged:
        staged.write_text(json.dumps(record, indent=1, default=str) + "\n", encoding="utf-8")


def file_hash(path: Path) -> str:
    """The SHA-256, or of a large file its size and time of change."""
    if (stat := path.stat()).st_size > MAX_HASHED_BYTES:
        return f"bytes:{stat.st_size},modified_ns:{stat.st_mtime_ns}"
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def _check_not_foreign(folder: Path) -> None:
    try:
        is_own = "simreal" in json.loads((folder / RUN_FILE).read_bytes())["versions"]
    except (ValueError, KeyError, TypeError):
        is_own = False
    except OSError:
        # There is none, or the folder cannot be used at all, which `atomic_folder` reports.
        return
    if not is_own:
        raise InputError(f"its {RUN_FILE} was not written by simreal; choose another folder", folder)
