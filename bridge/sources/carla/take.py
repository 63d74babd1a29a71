"""A recording in progress, in a folder from which it can be recovered if the process is killed."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from bridge.scene import Origin, Scene
from bridge.scene.folder import read_scene
from bridge.scene.frames import Sampler, check_size
from bridge.scene.journal import MARKER, Journal, finish_journal
from bridge.sources.carla.hook import Hook
from bridge.sources.carla.observer import Tick
from bridge.sources.opendrive import RoadNetwork, read_road_network, vector_map
from generator.errors import InputError
from generator.files import SCRATCH_PREFIX, atomic_file

TAKE_PREFIX = f"{SCRATCH_PREFIX}recording-"
MAP_FILE, IMAGE_FOLDER = "map.xodr", "images"
_ORIGIN_FILE = "origin.json"


class Take:
    """A context manager that streams the ticks of a hook to `folder`."""

    def __init__(self, folder: Path, fps: float, seconds: float | None, whole_ticks: bool = False) -> None:
        self.folder, self.journal = folder, Journal(folder, fps)
        self.sampler = Sampler(fps, seconds, whole_ticks=whole_ticks)
        self.hook: Hook | None = None
        """The one that gave the frames."""
        self._changes = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.journal.__exit__()

    def add(self, hook: Hook, tick: Tick) -> int | None:
        """Returns the last frame of the scene that the tick gave, if it gave any."""
        observer, before = hook.observer, self.journal.frames
        if self.hook is None:
            (self.folder / MAP_FILE).write_bytes(observer.opendrive)
        for frame in self.sampler.push(tick):
            if (changes := observer.repairs.changes + observer.notes.changes) != self._changes:
                self._changes = changes
                with atomic_file(self.folder / _ORIGIN_FILE) as staged:
                    staged.write_text(json.dumps(vars(hook.origin)), encoding="utf-8")
            check_size(self.journal.frames + 1, 0)
            self.journal.append(frame, tick.rig)
            self.hook = hook
        return self.journal.frames - 1 if self.journal.frames > before else None


def write_take(take: Path, folder: Path, network: RoadNetwork) -> dict[str, Any]:
    """Writes the scene folder, and returns its `scene.json`."""
    return finish_journal(take, folder, lambda path: vector_map(network, path))


def unfinished_takes(folder: Path) -> list[Path]:
    """The recordings that killed processes left in an output folder, or that folder if it is one."""
    return [take for take in (folder, *sorted(folder.glob(f"{TAKE_PREFIX}*"))) if (take / MARKER).is_file()]


def recover(takes: list[Path]) -> Scene:
    """Every whole frame of the one unfinished recording."""
    take, *others = takes
    if others:
        names = ", ".join(one.name for one in takes)
        raise InputError(f"holds several unfinished recordings; give one of these as the source: {names}", take.parent)
    with tempfile.TemporaryDirectory() as scratch:
        write_take(take, Path(scratch, "scene"), read_road_network(take / MAP_FILE))
        scene = read_scene(Path(scratch, "scene"))
    stored = json.loads((take / _ORIGIN_FILE).read_bytes())
    notes = [*stored["notes"], f"Recovered {scene.frames} frames of a recording that was not finished."]
    if (take / IMAGE_FOLDER).is_dir():
        notes.append(f"Its images are in {take / IMAGE_FOLDER}.")
    files = tuple(sorted(file for file in take.iterdir() if file.is_file()))
    return replace(scene, origin=Origin(files, stored["ego"], tuple(stored["repairs"]), tuple(notes)))
