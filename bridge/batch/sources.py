"""From files, folders, globs and library names to the cases that a batch plays."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bridge.batch.merge import MERGE_FILE
from bridge.batch.report import BATCH_FILE
from bridge.jobs.output import SCENE_FOLDER
from bridge.loading import (
    LOG_SUFFIXES,
    SCENARIO_SUFFIXES,
    find_source,
    holds_other_sources,
    is_dataset_source,
    is_scenario_file,
)
from bridge.scene.adherence_file import read_adherence
from bridge.scene.folder import HEADER, read_scene
from bridge.sources.carla.log_format import is_log_file
from bridge.sources.datasets import open_dataset
from bridge.sources.datasets.base import choose_scene
from bridge.sources.openscenario.variations import Case, read_variations
from bridge.sources.xml import read_xml
from generator.errors import InputError

ALL_FLAGGED = "a clip of which every frame is flagged"


@dataclass(frozen=True, slots=True)
class Source:
    """One thing to play."""

    path: Path
    played: Path
    """The scenario that a variation file of several cases names; else `path`."""
    parameters: Case
    case: int | None = None
    """Its number among several, from 1."""
    fault: str | None = None
    """Why it cannot be played, if that is known already."""
    scene: str | None = None
    """Its name in a data set."""


def absolute(path: str | Path) -> Path:
    """One spelling for each file. A link to a file stays one, since a scenario's references start where it lies."""
    path = Path(path).expanduser()
    return path.resolve() if os.path.isdir(path) else path.parent.resolve() / path.name  # noqa: PTH112 (never raises)


@dataclass
class Search:
    """Gives each source once, however often it is named."""

    out: Path
    """The batch's own folder, whose results are not searched."""
    parameters: Case
    scene: str | None = None
    """Of each data set, this scene alone."""
    split: str | None = None
    """Of each data set, the scenes of this split."""
    skip_flagged: bool = False
    """Whether a clip of which every frame is flagged is no job."""
    skipped: dict[str, str] = field(default_factory=dict)
    """What might have been taken for a job, and why it is none."""
    _seen: set[Path] = field(default_factory=set)
    _met: int = 0
    """Counts a source that was named before too, so that a second mention is not taken for an empty one."""

    def sources(self, arguments: Iterable[str | Path]) -> Iterator[Source]:
        for argument in arguments:
            before, pattern = self._met, os.path.expanduser(argument)  # noqa: PTH111 (keeps a glob's last slash)
            try:
                if glob.has_magic(pattern) and not os.path.lexists(pattern):
                    for match in sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207 (it may be absolute)
                        if not os.path.isdir(match) and is_dataset_source(Path(match)):  # noqa: PTH112
                            yield from self._dataset(absolute(match))
                        else:
                            yield from self._found(absolute(match), set(), take_scenes=True)
                else:
                    yield from self._named(argument)
                if self._met == before:
                    raise InputError("no scenario or CARLA log was found there", argument)
            except InputError as error:
                yield from self._faulty(absolute(argument), error)

    def _named(self, argument: str | Path) -> Iterator[Source]:
        try:
            path = absolute(find_source(argument))
        except InputError:
            if not os.path.isdir(path := absolute(argument)):  # noqa: PTH112
                raise
            yield from self._folder(path, set())
        else:
            if not is_dataset_source(path):
                yield from self._source(path)
            elif path.is_dir() and holds_other_sources(path):
                self.skipped[str(path)] = "the data set in it, which is read only if it is named apart from scenarios"
                yield from self._folder(path, set())
            else:
                yield from self._dataset(path)

    def _dataset(self, path: Path) -> Iterator[Source]:
        dataset = open_dataset(path)
        names = dataset.scenes(self.split) if self.scene is None else [choose_scene(dataset, self.scene, path)]
        if not names:
            raise InputError(f"holds no scene of the split {self.split!r}" if self.split else "holds no scene", path)
        if self._is_new(path):
            yield from (Source(path, path, self.parameters, scene=name) for name in names)

    def _folder(self, folder: Path, visited: set[Path]) -> Iterator[Source]:
        if folder in visited:
            return
        visited.add(folder)
        # The results of another batch are its sources; elsewhere, results lie about beside the scenarios they show.
        take_scenes = len(visited) == 1 and os.path.isfile(folder / BATCH_FILE)  # noqa: PTH113
        try:
            entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        except OSError as error:
            yield from self._faulty(folder, InputError(f"cannot be read: {error.strerror}", folder))
        else:
            for entry in entries:
                yield from self._found(entry, visited, take_scenes)

    def _found(self, path: Path, visited: set[Path], take_scenes: bool) -> Iterator[Source]:
        """Something that a search or a glob came upon, which need not be a source."""
        suffix = path.suffix.lower()
        try:
            if path.is_dir():
                path = path.resolve()
                is_scene = any((place / HEADER).is_file() for place in (path, path / SCENE_FOLDER))
                if path == self.out or (is_scene and path.is_relative_to(self.out)) or (path / MERGE_FILE).is_file():
                    return
                if not is_scene:
                    yield from self._folder(path, visited)
                elif take_scenes:
                    yield from self._source(find_source(path))
                else:
                    self.skipped[str(path)] = "a stored scene, which is a job only if it is named"
            elif suffix in LOG_SUFFIXES and not is_log_file(path):
                self.skipped[str(path)] = "not a CARLA recorder log"
            elif suffix == ".xml" and not _is_openscenario(path):
                self.skipped[str(path)] = "not readable as OpenSCENARIO"
            elif suffix in (*SCENARIO_SUFFIXES, *LOG_SUFFIXES):
                yield from self._source(path)
        except OSError as error:
            yield from self._faulty(path, InputError(f"cannot be read: {error.strerror}", path))

    def _source(self, path: Path) -> Iterator[Source]:
        try:
            root = read_xml(path, "OpenSCENARIO") if is_scenario_file(path) else None
            if root and root.children("Catalog"):
                self.skipped[str(path)] = "a catalog"
                return
            variations = read_variations(root) if root else None
            if self.skip_flagged and _is_all_flagged(path):
                self._met += 1
                self.skipped[str(path.parent)] = ALL_FLAGGED
                return
        except InputError as error:
            yield from self._faulty(path, error)
            return
        if not self._is_new(path):
            return
        if variations is None or variations.count == 1:
            yield Source(path, path, self.parameters)
            return
        scenario, distinct = absolute(variations.scenario), set()
        for number, case in enumerate(variations.cases(), 1):
            values = case | self.parameters
            if case.keys() & self.parameters.keys():
                if (key := frozenset(values.items())) in distinct:
                    self.skipped[str(path)] = "the cases that --set makes equal to an earlier one"
                    continue
                distinct.add(key)
            yield Source(path, scenario, values, number)

    def _faulty(self, path: Path, error: InputError) -> Iterator[Source]:
        if self._is_new(path):
            yield Source(path, path, self.parameters, fault=str(error))

    def _is_new(self, path: Path) -> bool:
        self._met += 1
        is_new = path not in self._seen
        self._seen.add(path)
        return is_new


def _is_all_flagged(scene: Path) -> bool:
    adherence = read_adherence(scene.parent) if scene.name == SCENE_FOLDER else None
    return adherence is not None and bool(adherence.flagged_frames) and adherence.flags_all(read_scene(scene).frames)


def _is_openscenario(path: Path) -> bool:
    try:
        read_xml(path, "OpenSCENARIO")
    except InputError:
        return False
    return True
