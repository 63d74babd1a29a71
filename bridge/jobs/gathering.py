"""Finds a scene's pictures and prompts: a rendered folder's, else a data set's own, else the preview."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from bridge.exports.clip import Clip
from bridge.exports.footage import Footage, Size
from bridge.jobs.output import MAX_RUN_BYTES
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
    # A file's name need not be valid text.
    name = name.encode(errors="replace").decode()
    return Clip(name, scene, footage, PromptWriter(scene).prompts, labels, kept, drive=drive)


def clip_of_folder(scene: Scene, folder: Path, with_video: bool, skip_flagged: bool) -> Clip:
    """`scene` is that of an output folder with video, or its first part. Only `with_video` is the video opened."""
    file = folder / RUN_FILE
    run = validate(_Run, read_json(file, MAX_RUN_BYTES), file) if file.exists() else _Run()
    clip = clip_of_scene(scene, folder.name, run.settings.scene)
    if run.prompts:
        clip = replace(clip, prompts=_used_prompts(run.prompts, scene, file))
    if skip_flagged:
        clip = replace(clip, kept=_unflagged(folder, scene.frames))
    if not with_video:
        return clip
    videos = [folder / VIDEO_FOLDER / f"{camera.name}.mp4" for camera in scene.rig.cameras]
    references = np.array([_frames(video, scene.frames, run.missing_images.get(video.stem, [])) for video in videos]).T
    generated = run.model not in (None, "preview")
    maker = f"the model {run.model}" if generated else "CARLA" if run.command == "record" else "no model"
    return replace(
        clip,
        footage=Footage(scene, "video", f"the folder's video, made by {maker}", references),
        labels=partial(_stored_labels, folder, scene, run.size or DEFAULT_SIZE),
        generated=generated,
    )


def _frames(video: Path, frames: int, black: list[int]) -> list[VideoFrame | None]:
    if (count := probe(video).frames) < frames:
        raise InputError(f"has {count} frames, but the scene has {frames}", video)
    lost = set(black)
    return [None if frame in lost else VideoFrame(video, frame) for frame in range(frames)]


def _unflagged(folder: Path, frames: int) -> NDArray[np.bool_]:
    if (adherence := read_adherence(folder)) is None:
        cause = f"has no {ADHERENCE_FILE}, which --skip-flagged needs; run `simreal eval adherence` on it first"
        raise InputError(cause, folder)
    if adherence.flags_all(frames):
        raise InputError("flags every frame, so --skip-flagged leaves none", folder / ADHERENCE_FILE)
    return ~np.isin(np.arange(frames), adherence.flagged_frames)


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
