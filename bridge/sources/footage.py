"""Real pictures for a rig's cameras: first frames to continue, or videos to restyle."""

import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import imageio.v2 as imageio
import numpy as np
from imageio.core import Format
from numpy.typing import NDArray
from PIL import Image

from bridge.scene import FileBytes, ParquetCell, Reference, Rig, Scene, VideoFrame
from generator.errors import InputError

_IMAGE_TYPES, _VIDEO_TYPES = (".png", ".jpg", ".jpeg"), (".mp4", ".mov", ".mkv", ".avi", ".webm")
RECORDED = "recorded"
"""In place of a folder: the pictures that the scene itself refers to."""


def _resized(image: Image.Image, size: tuple[int, int]) -> NDArray[np.uint8]:
    """As the training photographs were: Pillow's bilinear filter, with no regard for the aspect ratio."""
    return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BILINEAR))


def _entry(folder: Path, camera: str, types: tuple[str, ...], or_else: Callable[[Path], bool] | None = None) -> Path:
    """The one file of those types that is named after the camera, in any letter case."""
    if not folder.is_dir():
        raise InputError("is not a folder", folder)
    names = {(camera + suffix).casefold() for suffix in types}
    found = [
        entry
        for entry in sorted(folder.iterdir())
        if entry.name.casefold() in names or (or_else and entry.name.casefold() == camera.casefold() and or_else(entry))
    ]
    if len(found) != 1:
        raise InputError(f"needs exactly one {camera}{' or '.join(types)}, but has {len(found)}", folder)
    return found[0]


def read_reference_frames(folder: Path, rig: Rig, size: tuple[int, int]) -> tuple[NDArray[np.uint8], list[Path]]:
    """[R, V, H, W, 3] and the files read: `<camera>.png` for one frame, or `<camera>/*.png` in order of name."""
    views: list[list[Path]] = []
    for camera in rig.cameras:
        entry = _entry(folder, camera.name, _IMAGE_TYPES, or_else=Path.is_dir)
        files = sorted(f for f in entry.iterdir() if f.suffix.lower() in _IMAGE_TYPES) if entry.is_dir() else [entry]
        if not files or len(files) != len(views[0] if views else files):
            raise InputError(f"has {len(files)} pictures, but every camera needs the same number, at least 1", entry)
        views.append(files)
    frames = np.array([[_read_image(FileBytes(file), size) for file in files] for files in zip(*views, strict=True)])
    return frames, [file for files in views for file in files]


def _read_image(picture: FileBytes | ParquetCell, size: tuple[int, int]) -> NDArray[np.uint8]:
    try:
        with Image.open(io.BytesIO(picture.read_bytes())) as image:
            return _resized(image, size)
    except (OSError, Image.DecompressionBombError) as error:
        cause = "its format is unknown" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"cannot be read as a picture: {cause}", picture.file, picture.place) from error


def read_pictures(pictures: Sequence[Reference], size: tuple[int, int]) -> NDArray[np.uint8]:
    """[N, H, W, 3], stretched to the width and height `size`."""
    pixels = np.empty((len(pictures), size[1], size[0], 3), np.uint8)
    videos: dict[Path, list[tuple[int, int]]] = {}
    for row, picture in enumerate(pictures):
        if isinstance(picture, VideoFrame):
            videos.setdefault(picture.file, []).append((row, picture.index))
        else:
            pixels[row] = _read_image(picture, size)
    for file, wanted in videos.items():
        from bridge.sources.datasets.videos.decoding import read_frames

        rows, indices = zip(*wanted, strict=True)
        pixels[list(rows)] = read_frames(file, indices, size)
    return pixels


def names_recorded(choice: str | Path) -> bool:
    """A folder that has the word for its name is still a folder."""
    return str(choice).lower() == RECORDED and not Path(choice).is_dir()


class RecordedFootage:
    """A data set's own pictures, for as many first frames as every camera has one."""

    def __init__(self, scene: Scene, size: tuple[int, int], frames: int, option: str) -> None:
        """Refuses if that is fewer than `frames`, in the name of `option`."""
        if scene.captures is None or not (there := scene.captures.has_picture).any():
            raise InputError("the scene refers to no real pictures; a data set's does, without --rig", place=option)
        self.frames = int(np.argmin(np.append(there.all(axis=1), False)))
        if self.frames < frames:
            camera, time_s = scene.rig.cameras[int(np.argmin(there[self.frames]))].name, scene.time_s[self.frames]
            advice = "; lower --fps or --seconds" if self.frames else ""
            raise InputError(f"{camera} has no real picture at {time_s:g} s{advice}", place=option)
        self._pictures, self._size = scene.captures.pictures, size

    def read(self, start: int, stop: int) -> NDArray[np.uint8]:
        """[stop - start, V, H, W, 3], cut to the frames that there are."""
        chosen = self._pictures[: self.frames][start:stop]
        return read_pictures(chosen.ravel().tolist(), self._size).reshape(*chosen.shape, *self._size[::-1], 3)


class RigFootage:
    """One video for each camera, starting at the scene's time 0, read at the scene's frame times."""

    def __init__(self, folder: Path, scene: Scene, size: tuple[int, int]) -> None:
        """`folder` holds `<camera>.mp4`, or is an output folder."""
        folder = folder / "video" if (folder / "video").is_dir() else folder
        self.files = [_entry(folder, camera.name, _VIDEO_TYPES) for camera in scene.rig.cameras]
        self._time_s, self._size = scene.time_s, size
        with ExitStack() as stack:
            self._readers = [stack.enter_context(self._open(file)) for file in self.files]
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def read(self, start: int, stop: int) -> NDArray[np.uint8]:
        """[stop - start, V, H, W, 3]."""
        return np.array([[self._picture(view, t) for view in range(len(self.files))] for t in self._time_s[start:stop]])

    def _open(self, file: Path) -> Format.Reader:
        try:
            reader = imageio.get_reader(file.absolute(), format="FFMPEG")
        except OSError as error:
            raise InputError("cannot be read as a video", file) from error
        if (duration := reader.get_meta_data()["duration"]) < self._time_s[-1]:
            reader.close()
            raise InputError(f"lasts {duration:g} s, less than the scene; shorten that with --seconds", file)
        return reader

    def _picture(self, view: int, time_s: float) -> NDArray[np.uint8]:
        reader = self._readers[view]
        try:
            picture = reader.get_data(int(time_s * reader.get_meta_data()["fps"] + 0.5 - 1e-6))
        except (IndexError, RuntimeError) as error:
            raise InputError(
                f"has no frame at {time_s:g} s; shorten the scene with --seconds", self.files[view]
            ) from error
        return _resized(Image.fromarray(picture), self._size)
