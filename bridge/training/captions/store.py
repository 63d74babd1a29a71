"""A model's captions in the user's cache: made once before training, and only read during it."""

import logging
from collections.abc import Sequence
from functools import cache as remembered
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from tqdm import tqdm

from bridge.projection.prompts import CAPTION_HZ
from bridge.training import cache
from bridge.training.captions.fields import Fields, with_shared_sky
from bridge.training.pictures import load_pictures, picture_name
from bridge.training.recordings import Recording, Recordings
from bridge.training.survey import Survey
from generator.cache import cache_folder
from generator.config import Config
from generator.training.data import UnreadablePicture

if TYPE_CHECKING:
    from bridge.training.captions.model import Captioner

CAPTION_FORMAT = 1
"""Goes up with the questions."""
PICTURE_SIZE = (512, 288)
_FILE_S = 10.0

log = logging.getLogger("simreal")


class CaptionFile(Config):
    """Ten seconds of one scene."""

    label: Literal["model-labelled"] = "model-labelled"
    model: str
    scene: str
    captions: dict[str, Fields]
    """By camera and picture, as the model gave them."""


class _Finished(Config):
    """Says that a scene had all its captions while its files were as `stamp` says."""

    stamp: str
    files: tuple[str, ...]


def captioned_frames(runs: Sequence[tuple[int, int]], fps: float) -> list[int]:
    """Two a second, and at least one in each stretch of pictures."""
    period = max(1, round(fps / CAPTION_HZ))
    return [frame for start, stop in runs for frame in range(-(-start // period) * period, stop, period) or [start]]


class CaptionStore:
    def __init__(self, recordings: Recordings) -> None:
        self._recordings, self._model = recordings, str(recordings.config.captioner)
        self._home = cache_folder() / "captions" / cache.digest(CAPTION_FORMAT, _identity(self._model))

    def fields(self, recording: Recording, frames: range, views: Sequence[int]) -> list[list[Fields]]:
        """[T][V]: for each frame the nearest captions, with the sky that most of all the cameras show."""
        run = next((start, stop) for start, stop in recording.runs() if start <= frames[0] < stop)
        captioned = np.array(captioned_frames([run], recording.scene.fps))
        nearest = captioned[np.searchsorted((captioned[:-1] + captioned[1:]) / 2, frames, side="right")].tolist()
        read, found = remembered(self._read), {}
        for frame in set(nearest):
            known, given = read(self._file(recording, frame)), {}
            for view in range(len(recording.scene.rig.cameras)):
                if (caption := known.get(_key(recording, frame, view))) is not None:
                    given[view] = caption
                elif view in views:
                    cause = "has no caption, since it could not be read when the captions were made"
                    raise UnreadablePicture(recording.captures.pictures[frame, view].file, cause)
            found[frame] = dict(zip(given, with_shared_sky(list(given.values())), strict=True))
        return [[found[frame][view] for view in views] for frame in nearest]

    def complete(self, surveys: Sequence[Survey], progress: bool) -> None:
        """Processes that start together share out the scenes. What one has made stays if it is stopped."""
        waiting, fps = [survey for survey in surveys if not self._is_finished(survey)], self._recordings.config.fps
        sizes = {survey.name: len(captioned_frames(survey.runs, fps)) * len(survey.order) for survey in waiting}
        title, hidden = f"captioning {self._recordings.name}", not progress or not waiting
        try:
            with tqdm(desc=title, total=sum(sizes.values()), unit="picture", disable=hidden) as bar:
                for wait in (False, True):
                    for survey in list(waiting):
                        with cache.claimed(self._folder(survey.name) / "lock", wait) as held:
                            if held:
                                self._caption_scene(survey, bar)
                                waiting.remove(survey)
        finally:
            _captioner.cache_clear()

    def _caption_scene(self, survey: Survey, bar: tqdm) -> None:
        recording, is_whole = self._recordings.read(survey.name), True
        files: dict[str, None] = {}
        for frame in captioned_frames(recording.runs(), recording.scene.fps):
            if (file := self._file(recording, frame)).name not in files:
                files[file.name], known = None, self._read(file)
            pictures = {}
            for view, picture in enumerate(recording.captures.pictures[frame]):
                try:
                    if (key := _key(recording, frame, view)) not in known:
                        pictures[key] = load_pictures([picture], PICTURE_SIZE)[0]
                except UnreadablePicture as fault:
                    log.warning(f"Not captioned: {fault}")
                    is_whole = False
            if pictures:
                known |= zip(pictures, _captioner(self._model).describe(list(pictures.values())), strict=True)
                cache.store(CaptionFile(model=self._model, scene=survey.name, captions=known), file)
            bar.update(len(survey.order))
        if is_whole:
            cache.store(_Finished(stamp=survey.stamp, files=tuple(files)), self._marker(survey))

    def _is_finished(self, survey: Survey) -> bool:
        mark, folder = cache.load(_Finished, self._marker(survey)), self._folder(survey.name)
        return mark is not None and mark.stamp == survey.stamp and all(self._read(folder / name) for name in mark.files)

    def _marker(self, survey: Survey) -> Path:
        config = self._recordings.config
        return self._folder(survey.name) / f"finished-{cache.digest(config.fps, config.cameras)}.json"

    def _folder(self, scene: str) -> Path:
        return self._home / cache.digest(self._recordings.config.kind, scene)

    def _file(self, recording: Recording, frame: int) -> Path:
        return self._folder(recording.name) / f"{int(frame / recording.scene.fps / _FILE_S):05}.json"

    def _read(self, file: Path) -> dict[str, Fields]:
        return dict(found.captions) if (found := cache.load(CaptionFile, file)) else {}


def _key(recording: Recording, frame: int, view: int) -> str:
    return f"{recording.scene.rig.cameras[view].name}|{picture_name(recording.captures.pictures[frame, view])}"


def _identity(model: str) -> object:
    """A folder's weights may be replaced under the same name."""
    if not Path(model).is_dir():
        return model
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(Path(model).glob("*.*"))]


@remembered
def _captioner(model: str) -> "Captioner":
    """Loaded only if a picture has no caption yet."""
    from bridge.training.captions.model import Captioner

    return Captioner(model)
