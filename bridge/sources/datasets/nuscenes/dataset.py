"""A nuScenes folder with one or more versions of the tables."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import RootModel

from bridge.scene import Scene
from bridge.scene.folder import read_json
from bridge.scene.timing import DEFAULT_FPS
from bridge.sources.datasets.base import retimed, unknown_scene
from bridge.sources.datasets.nuscenes.index import open_index
from bridge.sources.datasets.nuscenes.json_tables import read_table
from bridge.sources.datasets.nuscenes.labels import SPLITS_FILE, split_scenes
from bridge.sources.datasets.nuscenes.scenes import build_scene
from bridge.sources.datasets.nuscenes.supplement import exported_scene, matches, read_supplement
from generator.config import validate
from generator.errors import InputError

_Splits = RootModel[dict[str, list[str]]]


class NuScenes:
    """A `Dataset`. Of versions that hold the same scene, the first is read."""

    name = "nuscenes"

    def __init__(self, versions: list[Path]) -> None:
        self._homes: dict[str, list[Path]] = {}
        self._tokens: dict[str, str] = {}
        for folder in versions:
            table = read_table(folder, "scene")
            for record, name in enumerate(table["name"].to_pylist()):
                if folder in (homes := self._homes.setdefault(name, [])):
                    raise InputError(f"a second scene is named {name!r}", table.file, f"record {record}")
                homes.append(folder)
                self._tokens.setdefault(name, table.table["token"][record].as_py() or "")
        self._root, self._split_files = versions[0].parent, [folder / SPLITS_FILE for folder in versions]

    def scenes(self, split: str | None = None) -> list[str]:
        if split is None:
            return sorted(self._homes)
        own = (validate(_Splits, read_json(file), file).root for file in self._split_files if file.is_file())
        listed = next((splits[split] for splits in own if split in splits), None)
        return sorted(self._homes.keys() & (split_scenes(split) if listed is None else listed))

    def seconds(self, scene: str) -> float:
        index = open_index(self._versions(scene)[0])
        sample_us = index.scenes["sample_us"][index.numbers[scene]].as_py() or [0]
        return float(sample_us[-1] - sample_us[0]) / 1e6

    def read(self, scene: str, fps: float | None = None, seconds: float | None = None) -> Scene:
        """Without `fps`, a scene that simreal exported keeps its own rate."""
        folder, *others = self._versions(scene)
        index, token = open_index(folder), self._tokens[scene]
        if (supplement := read_supplement(folder, token)) and matches(supplement, index, index.numbers[scene]):
            found = retimed(exported_scene(folder, token, supplement, index, index.numbers[scene]), fps, seconds)
        else:
            found = build_scene(index, folder, scene, fps or DEFAULT_FPS, seconds)
            if supplement:
                found = found.noted("The annotations were changed after the export, so the tables alone were read.")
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
