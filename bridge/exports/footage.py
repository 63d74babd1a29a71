"""The pictures that go into an export, read a frame at a time."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Reference, Scene, VideoFrame
from bridge.scene.captures import References
from bridge.sources.datasets.videos.decoding import probe, stream_frames
from bridge.sources.footage import read_pictures

JPEG_QUALITY = 95

Size = tuple[int, int]
Pixels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Footage:
    """Nothing is opened until it is asked for."""

    scene: Scene
    kind: Literal["video", "recorded", "preview"]
    about: str
    """What they are, in words."""
    references: References | None = None
    """[T, V], unless they are the preview."""

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        """[T, V]."""
        if self.references is None:
            return np.ones((self.scene.frames, len(self.scene.rig.cameras)), bool)
        return self.references.astype(bool)

    @cached_property
    def sizes(self) -> tuple[Size, ...]:
        """The width and height of each camera's first picture, to which its others are stretched."""
        if self.references is None:
            return (DEFAULT_SIZE,) * len(self.scene.rig.cameras)
        return tuple(
            _size_of(next(filter(None, references), None)) or (camera.width, camera.height)
            for camera, references in zip(self.scene.rig.cameras, self.references.T, strict=True)
        )

    @cached_property
    def first_files(self) -> list[Path]:
        """Those that hold each camera's first picture."""
        firsts = () if self.references is None else (next(filter(None, own), None) for own in self.references.T)
        return list(dict.fromkeys(picture.file for picture in firsts if picture))

    def pixels(self, wanted: NDArray[np.bool_], size: Size) -> Iterator[Sequence[Pixels | None]]:
        """For each of T frames, each view in RGB, or None where `wanted` [T, V] is false or there is no picture."""
        if self.references is None:
            return self._previews(wanted, size)
        return zip(*(_decoded(references, size) for references in _by_camera(self.references, wanted)), strict=True)

    def jpegs(self, wanted: NDArray[np.bool_]) -> Iterator[Sequence[bytes | None]]:
        """As `pixels`, at `sizes`. A picture that is such a JPEG file already is passed on as it is."""
        if self.references is None:
            return ([_encoded(view) for view in views] for views in self._previews(wanted, DEFAULT_SIZE))
        return zip(*map(_as_jpegs, _by_camera(self.references, wanted), self.sizes), strict=True)

    def _previews(self, wanted: NDArray[np.bool_], size: Size) -> Iterator[Sequence[Pixels | None]]:
        # Imported here because the rasteriser is slow to load.
        from bridge.projection.preview import Preview

        preview = Preview(self.scene, size)
        for frame, asked in enumerate(wanted):
            views = preview.color(frame) if asked.any() else ()
            yield [views[view] if is_asked else None for view, is_asked in enumerate(asked)]


def _by_camera(references: References, wanted: NDArray[np.bool_]) -> References:
    """[V, T], with None for what is not wanted."""
    return np.where(wanted, references, np.array(None)).T


def _size_of(picture: Reference | None) -> Size | None:
    """None for a damaged picture too, which is reported when it is read."""
    if isinstance(picture, VideoFrame):
        return (info := probe(picture.file)).width, info.height
    if picture:
        with suppress(OSError, Image.DecompressionBombError), Image.open(io.BytesIO(picture.read_bytes())) as image:
            return image.size
    return None


def _decoded(references: References, size: Size) -> Iterator[Pixels | None]:
    """A video stays open from one of its frames to the next."""

    def there() -> Iterator[Pixels]:
        for video, run in groupby(filter(None, references), lambda one: isinstance(one, VideoFrame) and one.file):
            if video:
                yield from stream_frames(video, (one.index for one in run), size)
            else:
                yield from (read_pictures([one], size)[0] for one in run)

    pictures = there()
    return (next(pictures) if reference else None for reference in references)


def _as_jpegs(references: References, size: Size) -> Iterator[bytes | None]:
    if any(isinstance(one, VideoFrame) for one in references):
        return map(_encoded, _decoded(references, size))
    return (one and _stored_jpeg(one, size) for one in references)


def _stored_jpeg(picture: Reference, size: Size) -> bytes | None:
    assert not isinstance(picture, VideoFrame)
    data = picture.read_bytes()
    with suppress(ValueError):
        if simplejpeg.decode_jpeg_header(data)[:2] == size[::-1]:
            return data
    return _encoded(read_pictures([picture], size)[0])


def _encoded(pixels: Pixels | None) -> bytes | None:
    return None if pixels is None else simplejpeg.encode_jpeg(pixels, JPEG_QUALITY, colorsubsampling="420")
