"""Recorded pictures at the model's size, quickly, and names that tell them apart."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from bridge.scene import FileBytes, ParquetCell, Reference, VideoFrame
from bridge.sources.footage import read_pictures
from bridge.training.recycling import recycled
from bridge.training.shrinking import shrink
from generator.errors import InputError
from generator.training.data import UnreadablePicture

_JPEG_START = b"\xff\xd8"
_MAX_SIDE_PX = 8192
_HEADROOM = {8: 2.0, 4: 2.0, 2: 1.5}
"""A JPEG is decoded at 1/n of its size if that leaves so many times the wanted size. Any nearer, and detail aliases."""


def load_pictures(pictures: Sequence[Reference], size: tuple[int, int]) -> NDArray[np.uint8]:
    """[N, H, W, 3], stretched to the width and height `size`. Raises `UnreadablePicture`."""
    pixels, others = recycled((len(pictures), size[1], size[0], 3)), []
    with as_unreadable():
        for row, picture in enumerate(pictures):
            if not isinstance(picture, VideoFrame) and (data := picture.read_bytes()).startswith(_JPEG_START):
                _shrink_jpeg(data, picture, pixels[row])
            else:
                others.append(row)
        pixels[others] = read_pictures([pictures[row] for row in others], size)
    return pixels


@contextmanager
def as_unreadable() -> Iterator[None]:
    """Around the reading of pictures: a fault in one does not end a run."""
    try:
        yield
    except InputError as error:
        raise UnreadablePicture(error.file or "", str(InputError(error.cause, place=error.place))) from error


def _shrink_jpeg(data: bytes, picture: FileBytes | ParquetCell, out: NDArray[np.uint8]) -> None:
    """The decoder does most of the shrinking, by leaving out each block's high frequencies.

    It is strict: damage inside the data is a fault, where most decoders would paint the rest of the picture grey.
    """
    try:
        height, width = map(int, simplejpeg.decode_jpeg_header(data)[:2])
        if max(width, height) > _MAX_SIDE_PX:
            raise ValueError(f"it is larger than the limit of {_MAX_SIDE_PX} pixels a side")
        part = next(
            (n for n, room in _HEADROOM.items() if min(width / out.shape[1], height / out.shape[0]) >= n * room), 1
        )
        decoded = simplejpeg.decode_jpeg(data, "RGBX", min_width=-(-width // part), min_height=-(-height // part))
    except ValueError as error:
        raise InputError(f"cannot be read as a picture: {error}", picture.file, picture.place) from error
    shrink(decoded, (width, height), part, out)


def picture_id(picture: Reference, size: tuple[int, int]) -> str:
    """It changes whenever the pixels may have."""
    length, modified_ns = _stat(picture)
    return f"{picture.file}|{picture.place or ''}|{length}|{modified_ns}|{size[0]}x{size[1]}"


def picture_name(picture: Reference) -> str:
    """Tells apart the pictures of one camera in one scene, and stays when the data set is moved or copied."""
    return f"{picture.file.name}|{picture.place or ''}|{_stat(picture)[0]}"


def _stat(picture: Reference) -> tuple[int, int]:
    try:
        stat = picture.file.stat()
    except OSError as error:
        raise UnreadablePicture(picture.file, f"cannot be read: {error.strerror}") from error
    return stat.st_size, stat.st_mtime_ns
