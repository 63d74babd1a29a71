"""Finds a scene's pictures and prompts: a rendered folder's, else a data set's own, else the preview."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from bridge.exports.clip import Clip
from bridge.exports.footage import Footage, Size
from bridge.jobs.ownership import RUN_FILE, VIDEO_FOLDER
from bridge.projection.projector import DEFAULT_SIZE
from bridge.projection.prompts import PromptWriter
from bridge.scene import Scene, VideoFrame
from bridge.scene.adherence_file import ADHERENCE_FILE, read_adherence
from bridge.scene.folder import read_json
from bridge.scene.rig import Pixels
from bridge.sources.datasets.videos.decoding import probe
from generator.config import validate
from generator.errors import InputError


class _Change(BaseModel):
    frame: int
    text: str


class _Settings(BaseModel):
    scene: str | None = None


class _Run(BaseModel):
    """What is needed of `run.json`."""

    command: str = ""
    model: str | None = None
    size: tuple[Pixels, Pixels] | None = None
    settings: _Settings = _Settings()
    prompts: dict[str, Annotated[list[_Change], Field(min_length=1)]] | None = None
    missing_images: dict[str, list[int]] = {}


def clip_of_scene(scene: Scene, name: str, drive: str | None = None) -> Clip:
    """With its real pictures if it has any, and else the preview."""
    if scene.captures and scene.captures.has_picture.any():
        footage = Footage(scene, "recorded", "the source's own pictures", scene.captures.pictures)
    else:
        footage = Footage(scene, "preview", "the shaded preview, made by no model")
    labels, kept = partial(_drawn_labels, scene, footage.kind == "preview"), np.ones(scene.frames, bool)
    return Clip(name, scene, footage, DEFAULT_SIZE, PromptWriter(scene).prompts, labels, kept, drive=drive)


@dataclass(frozen=True)
class Rendered:
    """An output folder with video."""

    folder: Path

    def videos(self, scene: Scene) -> list[Path]:
        return [self.folder / VIDEO_FOLDER / f"{camera.name}.mp4" for camera in scene.rig.cameras]

    def clip(self, scene: Scene, skip_flagged: bool) -> Clip:
        """`scene` is the folder's own, or its first part."""
        file = self.folder / RUN_FILE
        run = validate(_Run, read_json(file), file) if file.exists() else _Run()
        generated, size = run.model not in (None, "preview"), run.size or DEFAULT_SIZE
        maker = f"the model {run.model}" if generated else "CARLA" if run.command == "record" else "no model"
        clip = replace(
            clip_of_scene(scene, self.folder.name, run.settings.scene),
            footage=Footage(scene, "video", f"the folder's video, made by {maker}", self._frames(scene, run)),
            layout_size=size,
            labels=partial(_stored_labels, self.folder, scene, size),
            generated=generated,
        )
        if run.prompts:
            clip = replace(clip, prompts=_used_prompts(run.prompts, scene, file))
        return replace(clip, kept=self._unflagged(scene.frames)) if skip_flagged else clip

    def _frames(self, scene: Scene, run: _Run) -> NDArray[np.object_]:
        references = np.full((scene.frames, len(scene.rig.cameras)), None, object)
        for view, (camera, file) in enumerate(zip(scene.rig.cameras, self.videos(scene), strict=True)):
            if (count := probe(file).frames) < scene.frames:
                raise InputError(f"has {count} frames, but the scene has {scene.frames}", file)
            black = set(run.missing_images.get(camera.name, ()))
            references[:, view] = [None if frame in black else VideoFrame(file, frame) for frame in range(scene.frames)]
        return references

    def _unflagged(self, frames: int) -> NDArray[np.bool_]:
        if (adherence := read_adherence(self.folder)) is None:
            cause = f"has no {ADHERENCE_FILE}, which --skip-flagged needs; run `simreal eval adherence` on it first"
            raise InputError(cause, self.folder)
        if not (kept := ~np.isin(np.arange(frames), adherence.flagged_frames)).any():
            raise InputError("flags every frame, so --skip-flagged leaves none", self.folder / ADHERENCE_FILE)
        return kept


def _used_prompts(changes: dict[str, list[_Change]], scene: Scene, file: Path) -> Callable[[int], tuple[str, ...]]:
    if lacking := [camera.name for camera in scene.rig.cameras if camera.name not in changes]:
        raise InputError(f"has none for the scene's camera {lacking[0]}", file, "prompts")
    views = [changes[camera.name] for camera in scene.rig.cameras]
    return lambda frame: tuple(own[max(bisect_right(own, frame, key=lambda c: c.frame) - 1, 0)].text for own in views)


# Imported late in these two because the rasteriser is slow to load, and most formats need no labels.
def _drawn_labels(scene: Scene, scenery: bool) -> Iterable[pa.RecordBatch]:
    from bridge.labels.boxes_2d import label_batches

    return label_batches(scene, DEFAULT_SIZE, scenery)


def _stored_labels(folder: Path, scene: Scene, size: Size) -> Iterable[pa.RecordBatch]:
    from bridge.labels import read_labels

    return read_labels(folder, scene, size).to_batches()
