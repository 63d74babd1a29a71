"""Records and their Gaussians from labelled scenes. A scene's file comes last, so a stopped build goes on."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from tqdm import tqdm

from bridge.labels import camera_labels
from bridge.sources.datasets import dataset_kind, open_dataset
from bridge.training.stored import StoredScenes
from bridge.understanding.gaussians import PICTURE_SIZE, Tables, point_tables
from bridge.understanding.previews import Previews
from bridge.understanding.questions import Question, about_the_drive, about_the_views
from bridge.understanding.recorded import Recorded
from bridge.understanding.records import MARKER
from generator.files import atomic_file, atomic_folder
from generator.understanding.config import AssistantConfig
from generator.understanding.recipe import PreviewQuestions, SceneQuestions, read_assistant_recipe
from generator.understanding.tables import write_table

_READ = {"gaussians", "sampling", "language_width"}
"""The settings that stored Gaussians depend on."""

Frame = tuple[int, Tables, list[Question]]
"""Its number, its Gaussians by camera, and the questions about it."""


def write_records(
    source: str | Path, out: str | Path, recipe: str | Path = "ask-draft", *, overwrite: bool = False
) -> None:
    """Fills `out` with the records of a data set or a tree of outputs, and Gaussians as `recipe` samples them."""
    data, config = (
        SceneQuestions(kind="scenes", path=Path(source).expanduser()),
        read_assistant_recipe(recipe).assistant,
    )
    folder = Path(out).expanduser()
    with atomic_folder(
        folder, _file(folder, 0).name, overwrite, [file.name for file in folder.glob("??????.jsonl")]
    ) as staged:
        _build(_FromScenes(data, config), staged, progress=False)


def built_records(data: PreviewQuestions | SceneQuestions, config: AssistantConfig, root: Path, progress: bool) -> Path:
    """A folder within `root`, named after the settings and scenes that it is made of. What it lacks is built now."""
    settings = data.model_dump_json(exclude={"weight"}) + config.model_dump_json(include=_READ)
    maker: _FromPreviews | _FromScenes
    if isinstance(data, PreviewQuestions):
        maker = _FromPreviews(data, config)
    else:
        maker = _FromScenes(data, config)
        settings += json.dumps(maker.names)
    folder = root / f"{data.kind}-{hashlib.sha256(settings.encode()).hexdigest()[:12]}"
    _build(maker, folder, progress)
    return folder


def _build(maker: "_FromPreviews | _FromScenes", folder: Path, progress: bool) -> None:
    missing = [(number, name) for number, name in enumerate(maker.names) if not _file(folder, number).exists()]
    for number, name in tqdm(missing, desc="records", unit="scene", disable=not (progress and missing)):
        _write_scene(folder, number, name, maker.frames(number))


class _FromPreviews:
    def __init__(self, data: PreviewQuestions, config: AssistantConfig) -> None:
        self._previews, self._config = Previews(data), config
        self.names = [f"preview-{seed}" for seed in self._previews.seeds]

    def frames(self, number: int) -> Iterator[Frame]:
        seed = self._previews.seeds[number]
        recording, questions = self._previews.asked(self._previews.scene(seed), seed)
        yield 0, point_tables(recording, 0, self._config), questions


class _FromScenes:
    def __init__(self, data: SceneQuestions, config: AssistantConfig) -> None:
        self._data, self._config, path = data, config, data.path
        self._dataset = StoredScenes(path) if dataset_kind(path) in (None, "videos") else open_dataset(path)
        self.names = list(self._dataset.scenes(data.split))

    def frames(self, number: int) -> Iterator[Frame]:
        name = self.names[number]
        recorded = Recorded(self._dataset.read(name), f"{self._data.path}: {name}")
        scene, random = recorded.scene, np.random.default_rng(number)
        labels = camera_labels(scene, PICTURE_SIZE)
        stretches = np.floor(scene.time_s[recorded.frames] / self._data.every_s + 1e-6)
        for frame in recorded.frames[np.unique(stretches, return_index=True)[1]].tolist():
            views = about_the_views(scene, frame, labels.filter(pc.field("frame") == frame), PICTURE_SIZE, random)
            yield frame, recorded.tables(frame, self._config), [*about_the_drive(scene, frame), *views]


def _file(folder: Path, number: int) -> Path:
    return folder / f"{number:06d}.jsonl"


def _write_scene(folder: Path, number: int, name: str, frames: Iterable[Frame]) -> None:
    lines = []
    for frame, tables, questions in frames:
        files = {camera: f"gauss/{number:06d}/{frame:06d}_{camera}.safetensors" for camera in tables}
        for camera, file in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            write_table(tables[camera], folder / file)
        for rank, one in enumerate(questions):
            views = [one.camera] if one.camera else list(files)
            turns = [{"from": "human", "value": MARKER + one.question}, {"from": "gpt", "value": one.answer}]
            where = {"token": f"{number}-{frame}-{rank}", "scene_token": name, "scene_idx": number, "frame_idx": frame}
            what = {"category": one.category, "task": one.task, "conversations": turns}
            lines.append(json.dumps(where | what | {"views": views, "gauss": [files[view] for view in views]}) + "\n")
    with atomic_file(_file(folder, number)) as staged:
        staged.write_text("".join(lines), encoding="utf-8")
