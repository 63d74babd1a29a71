"""A tree of scene folders as a data set."""

from pathlib import Path

from bridge.scene import Scene, resample, trim
from bridge.scene.folder import EGO_FILE, HEADER, read_scene
from bridge.scene.timing import DEFAULT_FPS
from bridge.sources.datasets.folders import scenes_in_split, split_of_folder, walk
from generator.errors import InputError

_MAX_DEPTH = 6


def _is_scene(files: list[str]) -> bool:
    return HEADER in files and EGO_FILE in files


class StoredScenes:
    """A `Dataset`. A scene is named by its path below the root, and is in the split that a folder above it names."""

    name = "scenes"

    def __init__(self, root: Path) -> None:
        try:
            found = [folder for folder, files in walk(root, _MAX_DEPTH, _is_scene) if _is_scene(files)]
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", error.filename or root) from error
        if not found:
            raise InputError("holds no scene folder" if root.exists() else "no such file or folder", root)
        self._root = root
        self._places = {
            (folder.relative_to(root).as_posix() if folder != root else root.name): folder for folder in found
        }

    def scenes(self, split: str | None = None) -> list[str]:
        splits = {}
        for name, folder in self._places.items():
            above = (place for place in folder.parents if place.is_relative_to(self._root))
            splits[name] = next(filter(None, map(split_of_folder, above)), None)
        return scenes_in_split(splits, split, self._root)

    def seconds(self, scene: str) -> None:
        return None

    def read(self, scene: str, fps: float = DEFAULT_FPS, seconds: float | None = None) -> Scene:
        found = read_scene(self._places[scene])
        found = found if found.fps == fps else resample(found, fps)
        return found if seconds is None else trim(found, seconds)
