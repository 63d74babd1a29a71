"""The map mask: the drivable area at ten pixels a metre, with the world's origin at its bottom left corner."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.scene import MapElement, Scene
from bridge.scene.poses import Floats
from bridge.scene.vector_map import PAVED_LANE_TYPES

PIXELS_PER_M = 10
MARGIN_M = 100.0
"""Around the ego's path."""
UNMOVED_AREA_M2 = 4e6
"""The world stays where it is if a mask of no more than this reaches from its origin to beyond the path."""
MAX_SIDE_M = 4000.0
"""Of a mask whose area would be more than the square of this. The devkit holds it whole, at a byte for each pixel."""
_STRIP_PIXELS, _FRACTION_BITS = 1 << 22, 3


@dataclass(frozen=True, eq=False)
class Placement:
    offset: Floats
    """[3]: whole metres that are added to the scene's coordinates, since a mask has no negative ones."""
    extent_m: Floats
    """[2]."""
    is_cut: bool


def place(scene: Scene) -> Placement:
    path = scene.ego.position[:, :2]
    low, high = np.floor(path.min(axis=0) - MARGIN_M), np.ceil(path.max(axis=0) + MARGIN_M)
    offset = np.zeros(2) if low.min() >= 0 and high.prod() <= UNMOVED_AREA_M2 else 0 - low
    extent = high + offset
    is_cut = bool(extent.prod() > MAX_SIDE_M**2)
    return Placement(np.append(offset, 0), np.minimum(extent, MAX_SIDE_M) if is_cut else extent, is_cut)


def write_mask(file: Path, elements: Iterable[MapElement], placement: Placement) -> None:
    """A strip at a time, which no picture library does: whole, it can take gigabytes."""
    width, height = (placement.extent_m * PIXELS_PER_M).astype(int).tolist()
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    with file.open("wb") as png:

        def chunk(kind: bytes, data: bytes) -> None:
            png.write(struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)))

        png.write(b"\x89PNG\r\n\x1a\n")
        chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
        for strip in _strips(_rings(elements, placement.offset, height), width, height):
            chunk(b"IDAT", packer.compress(strip.data))
        chunk(b"IDAT", packer.flush())
        chunk(b"IEND", b"")


def _rings(elements: Iterable[MapElement], offset: Floats, height: int) -> list[tuple[Floats, int]]:
    """In pixels and with their shade, in the order of painting: areas from the largest down, then the lanes."""
    areas, lanes = [], []
    for element in elements:
        pixels = (element.points + offset)[:, :2] * [PIXELS_PER_M, -PIXELS_PER_M] + [0, height]
        if element.kind == "drivable_area":
            areas.append((pixels, 0 if element.subtype == "hole" else 255))
        elif element.is_traffic_lane or (element.kind == "lane" and element.subtype in PAVED_LANE_TYPES):
            lanes.append((pixels, 255))
    return sorted(areas, key=lambda ring: -np.ptp(ring[0], axis=0).prod()) + lanes


def _strips(rings: list[tuple[Floats, int]], width: int, height: int) -> Iterator[NDArray[np.uint8]]:
    """Rows of the picture, each after the zero that says that it is not filtered."""
    spans = np.array([(pixels[:, 1].min(), pixels[:, 1].max()) for pixels, _ in rings]).reshape(-1, 2)
    for top in range(0, height, rows := max(1, _STRIP_PIXELS // width)):
        strip = np.zeros((min(rows, height - top), width + 1), np.uint8)
        for number in np.flatnonzero((spans[:, 0] <= top + rows) & (spans[:, 1] >= top - 1)):
            pixels, shade = rings[number]
            corners = np.rint((pixels + np.array([1, -top])) * 2**_FRACTION_BITS).clip(-(2**30), 2**30)
            cv2.fillPoly(strip, [corners.astype(np.int32)], shade, shift=_FRACTION_BITS)
        strip[:, 0] = 0
        yield strip
