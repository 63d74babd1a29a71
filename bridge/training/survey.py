"""What training must know of each scene before it starts, kept in the cache for a large data set."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bridge.projection import Projector
from bridge.scene import Scene
from bridge.sources.datasets.base import listed
from bridge.sources.datasets.folders import walk
from bridge.training import cache
from bridge.training.recordings import Recording, Recordings
from bridge.training.rigs import camera_summary
from generator.cache import cache_folder
from generator.config import Config
from generator.settings import TrainedCamera
from generator.training.datasets import OptionalPart
from generator.views import view_mask, view_order

SURVEY_FORMAT = 1
CACHED_FROM_SCENES = 8
"""Fewer are read at each start, and leave nothing behind."""
_REPEATED_SHARE = 0.25

log = logging.getLogger("simreal")


class Survey(Config):
    """Of one scene."""

    name: str
    frames: int
    runs: tuple[tuple[int, int], ...]
    """The start and stop of each stretch of frames that are whole in every camera."""
    lacks: tuple[OptionalPart, ...]
    blind: tuple[str, ...]
    """Cameras without any picture."""
    cameras: tuple[TrainedCamera, ...]
    order: tuple[int, ...]
    """The views, clockwise."""
    is_ring: bool
    repeats: bool
    """Whether many frames show the picture of the frame before."""
    repairs: tuple[str, ...]
    watched: tuple[str, ...]
    """The files that were read, and the folders of the pictures."""
    stamp: str
    """Changes with any of those."""

    def starts(self, frames: int) -> list[range]:
        return [range(start, stop - frames + 1) for start, stop in self.runs if stop - start >= frames]

    def view_groups(self, views: int | None) -> list[list[int]]:
        """Each set of so many neighbouring views. With None, the one set of them all."""
        count = len(self.order)
        if views is None or views >= count:
            return [list(self.order)] if views in (None, count) else []
        firsts = range(count if self.is_ring else count - views + 1)
        return [list(self.order * 2)[first : first + views] for first in firsts]


def survey_scenes(recordings: Recordings, progress: bool = False) -> list[Survey]:
    """Refuses a data set that cannot be trained on as the recipe says, and reports what is left out of it."""
    names, config, surveys = recordings.scene_names(), recordings.config, []
    is_cached = len(names) >= CACHED_FROM_SCENES
    # A part that is added later, such as a map, changes one of the upper folders.
    upper = _stamp(_upper_folders(recordings.path)) if is_cached else ""
    home = cache.digest(SURVEY_FORMAT, config.kind, recordings.path, config.fps, config.cameras)
    for name in tqdm(names, f"reading {recordings.name}", unit="scene", delay=2, disable=not progress):
        file = cache_folder() / "surveys" / home / f"{cache.digest(name)}.json"
        known = cache.load(Survey, file) if is_cached else None
        # No scene is refused on the word of the cache.
        is_usable = known and known.runs and set(known.lacks) <= set(config.allow_missing)
        if known is None or not is_usable or known.stamp != _stamp(known.watched, upper):
            known = _survey(recordings.read_unchecked(name), upper)
            if is_cached:
                cache.store(known, file)
        surveys.append(known)
    _check(recordings, surveys)
    return surveys


def _upper_folders(root: Path) -> list[str]:
    if not root.is_dir():
        return [str(root)]
    return [str(folder) for folder, _ in walk(root, 1)]


def _stamp(places: Iterable[str], *more: str) -> str:
    found: list[object] = list(more)
    for place in places:
        try:
            found.append((place, (stat := os.stat(place)).st_size, stat.st_mtime_ns))  # noqa: PTH116
        except OSError:
            found.append(place)
    return cache.digest(*found)


def _survey(recording: Recording, upper: str) -> Survey:
    scene, captures = recording.scene, recording.captures
    seen = np.asarray(captures.has_picture.any(axis=0)) if scene.captures else np.zeros(len(scene.rig.cameras), bool)
    files = {picture.file for picture in captures.pictures.ravel().tolist() if picture}
    folders = {os.path.dirname(file) for file in files}  # noqa: PTH120
    watched = (*map(str, scene.origin.files), *sorted(folders))
    cameras = Projector(Scene(scene.fps, scene.time_s, scene.ego, scene.boxes, scene.rig), (16, 16)).window(0, 0)
    order = view_order(cameras).tolist()
    repeated = (np.diff(captures.time_s, axis=0) == 0) & captures.has_picture[1:]
    return Survey(
        name=recording.name,
        frames=scene.frames,
        runs=tuple(recording.runs()) if seen.all() else (),
        lacks=recording.lacks,
        blind=tuple(camera.name for camera, sees in zip(scene.rig.cameras, seen, strict=True) if not sees),
        cameras=tuple(map(camera_summary, scene.rig.cameras)),
        order=tuple(order),
        is_ring=len(order) > 2 and bool(view_mask(cameras)[order[0], order[-1]]),
        repeats=bool(repeated.sum() > _REPEATED_SHARE * captures.has_picture.sum()),
        repairs=scene.origin.repairs,
        watched=watched,
        stamp=_stamp(watched, upper),
    )


def _check(recordings: Recordings, surveys: list[Survey]) -> None:
    config, blind = recordings.config, [survey for survey in surveys if survey.blind]
    seeing = [survey for survey in surveys if not survey.blind]
    if blind:
        fault = (
            f"no images of {listed(blind[0].blind)} in {listed([s.name for s in blind if s.blind == blind[0].blind])}"
        )
        if not seeing or "images" not in config.allow_missing:
            ways = ["add them"] + ["name the others in `cameras`"] * (len(blind[0].blind) < len(blind[0].cameras))
            ways += ["leave such scenes out with `allow_missing: [images]`"] * bool(seeing)
            raise recordings.refusal(f"{fault}; {', or '.join(ways)}")
    recordings.check_parts({survey.name: survey.lacks for survey in seeing})
    remarks = {
        "left out, since a camera has no images": blind,
        "used only where every camera has a picture": [s for s in seeing if s.runs != ((0, s.frames),)],
        f"slower than {config.fps:g} frames a second, so pictures repeat": [s for s in seeing if s.repeats],
        "repaired on reading, as `simreal check` tells": [s for s in seeing if s.repairs],
    }
    for remark, scenes in remarks.items():
        if scenes:
            log.warning(f"data.{recordings.name}: {remark}: {listed([survey.name for survey in scenes])}")
