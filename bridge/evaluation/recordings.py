"""The pictures to be scored: a rendered folder's videos, or a source's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bridge.jobs.output import RUN_FILE, SCENE_FOLDER
from bridge.loading import is_scene_folder, load
from bridge.scene import Scene, VideoFrame
from bridge.scene.captures import References
from bridge.scene.folder import read_scene
from bridge.sources.datasets import Dataset, av2, nuscenes, open_dataset, waymo
from bridge.sources.datasets.folders import walk
from bridge.sources.datasets.videos import MAX_DEPTH
from bridge.sources.datasets.videos.decoding import probe
from bridge.sources.footage import read_pictures
from generator.errors import InputError
from generator.evaluation.backbones import Pictures

ALL_SPLITS = "all"


@dataclass(frozen=True, eq=False)
class Recording:
    scene: Scene
    pictures: References
    """[T, V]."""
    rendered: bool = False

    @property
    def whole_frames(self) -> list[int]:
        """Those of which every camera has a picture."""
        return np.flatnonzero(self.pictures.astype(bool).all(axis=1)).tolist()

    def read(self, frames: Sequence[int], size: tuple[int, int]) -> Pictures:
        """[N, V, H, W, 3] of whole frames."""
        chosen = self.pictures[list(frames)]
        return read_pictures(chosen.ravel().tolist(), size).reshape(*chosen.shape, *size[::-1], 3)


def open_recording(
    source: str | Path, scene: str | None = None, fps: float | None = None, seconds: float | None = None
) -> Recording:
    """An output folder gives its videos, even if its scene refers to real pictures too."""
    path = Path(source).expanduser()
    found = load(source, scene=scene, fps=fps, seconds=seconds)
    if _is_rendered(path):
        return Recording(found, _video_frames(path, found), rendered=True)
    if found.captures is None or not found.captures.has_picture.any():
        raise InputError("has no pictures to score: give a rendered folder, a video or a data set", source)
    return Recording(found, found.captures.pictures)


def rendered_recording(folder: Path) -> Recording:
    """The videos of an output folder, which need not be finished."""
    scene = read_scene(folder / SCENE_FOLDER)
    return Recording(scene, _video_frames(folder, scene), rendered=True)


def find_recordings(path: Path, split: str, fps: float, seconds: float | None) -> dict[str, Callable[[], Recording]]:
    """By name: each rendered folder at or below `path`, or else each scene in that split of the data set there."""
    if is_scene_folder(path) or is_scene_folder(path / SCENE_FOLDER):
        return {str(path): partial(open_recording, path, None, fps, seconds)}
    # Only a folder of videos is searched: a whole data set would list millions of pictures.
    labelled = any(reader.recognises(path) for reader in (nuscenes, waymo, av2)) if path.exists() else False
    places = () if labelled else walk(path, MAX_DEPTH, lambda files: RUN_FILE in files)
    folders = [folder for folder, _ in places if _is_rendered(folder)]
    if folders:
        return {str(folder): partial(open_recording, folder, None, fps, seconds) for folder in folders}
    dataset = open_dataset(path)
    return {name: partial(recorded, dataset, name, fps, seconds) for name in scenes_of(dataset, split, path)}


def scenes_of(dataset: Dataset, split: str, path: str | Path) -> Sequence[str]:
    names = dataset.scenes(None if split.lower() == ALL_SPLITS else split)
    if not names:
        raise InputError(f"has no scene in the split {split!r}; --split {ALL_SPLITS} takes every scene", path)
    return names


def recorded(dataset: Dataset, name: str, fps: float, seconds: float | None) -> Recording:
    scene = dataset.read(name, fps, seconds)
    none = np.full((scene.frames, len(scene.rig.cameras)), None, object)
    return Recording(scene, scene.captures.pictures if scene.captures else none)


def repeats_pictures(pictures: References) -> bool:
    """Whether frames were asked for faster than they were taken."""
    return bool(((pictures[1:] == pictures[:-1]) & pictures[1:].astype(bool)).any())


def _is_rendered(folder: Path) -> bool:
    return is_scene_folder(folder / SCENE_FOLDER) and (folder / "video").is_dir()


def _video_frames(folder: Path, scene: Scene) -> References:
    pictures = np.empty((scene.frames, len(scene.rig.cameras)), object)
    for view, camera in enumerate(scene.rig.cameras):
        info = probe(file := folder / "video" / f"{camera.name}.mp4")
        indices = np.floor(scene.time_s * info.fps + 0.5 - 1e-6).astype(int).tolist()
        if indices[-1] >= info.frames:
            raise InputError(f"has {info.frames} frames, too few for its scene of {scene.time_s[-1]:g} s", file)
        pictures[:, view] = [VideoFrame(file, index) for index in indices]
    return pictures
