"""A nuScenes folder with one or more versions of the tables."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from bridge.scene import Scene
from bridge.scene.timing import DEFAULT_FPS
from bridge.sources.datasets.base import unknown_scene
from bridge.sources.datasets.nuscenes.index import open_index
from bridge.sources.datasets.nuscenes.json_tables import read_table
from bridge.sources.datasets.nuscenes.labels import split_scenes
from bridge.sources.datasets.nuscenes.scenes import build_scene
from generator.errors import InputError


class NuScenes:
    """A `Dataset`. Of versions that hold the same scene, the first is read."""

    name = "nuscenes"

    def __init__(self, versions: list[Path]) -> None:
        self._homes: dict[str, list[Path]] = {}
        for folder in versions:
            table = read_table(folder, "scene")
            for record, name in enumerate(table["name"].to_pylist()):
                if folder in (homes := self._homes.setdefault(name, [])):
                    raise InputError(f"a second scene is named {name!r}", table.file, f"record {record}")
                homes.append(folder)
        self._root = versions[0].parent

    def scenes(self, split: str | None = None) -> list[str]:
        return sorted(self._homes if split is None else self._homes.keys() & split_scenes(split))

    def seconds(self, scene: str) -> float:
        index = open_index(self._versions(scene)[0])
        sample_us = index.scenes["sample_us"][index.numbers[scene]].as_py() or [0]
        return float(sample_us[-1] - sample_us[0]) / 1e6

    def read(self, scene: str, fps: float = DEFAULT_FPS, seconds: float | None = None) -> Scene:
        folder, *others = self._versions(scene)
        found = build_scene(open_index(folder), folder, scene, fps, seconds)
        if not others:
            return found
        also = " and ".join(other.name for other in others)
        return found.noted(f"{scene} was read from {folder.name}. It is also in {also}; give that folder to read it.")

    def annotations(self, scene: str) -> pa.Table:
        """What a `Scene` has no place for: each annotation's attributes, visibility and counts of points."""
        index = open_index(self._versions(scene)[0])
        number = index.numbers[scene]
        table = pa.table(index.boxes(number)).drop_columns(["pose", "size"])
        elapsed_us = pc.subtract(table["sample_us"], pc.min(index.scenes["sample_us"][number].values))
        return table.drop_columns("sample_us").add_column(0, "time_s", pc.divide(elapsed_us, 1e6))

    def _versions(self, scene: str) -> list[Path]:
        if scene not in self._homes:
            raise unknown_scene(scene, self.scenes(), self._root)
        return self._homes[scene]
