"""Box and map images, drawn as the released weights were trained on them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bridge.projection.lines import LineCanvas, Segments
from bridge.projection.nearby import Cell, NearbyIndex, cell_of
from bridge.projection.styles import STYLES, Style
from bridge.scene import Boxes, Camera, MapElement, Rig
from bridge.scene.frames import joined
from bridge.scene.poses import Floats

MAP_FAR_M = 65.0
BOX_FAR_M = 512.0

# The 12 edges, then the two diagonals from the front-left-bottom corner that show which way a box faces.
_BOX_LINES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit] + [(6, 3), (6, 5)])


def box_segments(boxes: Boxes, style: Style) -> Segments:
    return _segments_of_each([boxes], style)[0]


def _segments_of_each(tables: Sequence[Boxes], style: Style) -> list[Segments]:
    """All at once, since a call to NumPy costs more than a view's boxes do."""
    boxes, palette = joined(tables) if len(tables) > 1 else tables[0], style.box_colors
    categories = boxes.category.tolist()
    drawn = np.flatnonzero(~boxes.is_ego & np.array([category in palette for category in categories], dtype=bool))
    numbers = {category: number for number, category in enumerate(palette)}
    colors = np.array(list(palette.values()), np.uint8)[[numbers[categories[row]] for row in drawn.tolist()]]
    ends = boxes.corners()[drawn].take(_BOX_LINES, axis=1).reshape(-1, 2, 3)
    colors = np.repeat(colors, len(_BOX_LINES), axis=0)
    bounds = np.searchsorted(drawn, np.cumsum([0, *map(len, tables)])) * len(_BOX_LINES)
    return [Segments(ends[start:stop], colors[start:stop]) for start, stop in pairwise(bounds)]


def map_segments(elements: tuple[MapElement, ...], style: Style) -> Segments:
    strokes = style.map_strokes(elements)
    ends = [np.stack([points[:-1], points[1:]], axis=1) for _, points in strokes]
    colors = np.array([color for color, _ in strokes], np.uint8).reshape(-1, 3)
    return Segments(np.concatenate([np.empty((0, 2, 3)), *ends]), np.repeat(colors, [len(e) for e in ends], axis=0))


def _reach_m(camera: Camera) -> float:
    """How far from the ego a drawn piece of map can be: the limit is on depth, so the picture's corners see further."""
    corners = np.array([[0, 0, 1], [camera.width, camera.height, 1]]) @ np.linalg.inv(camera.intrinsics).T
    return float(
        1.02 * MAP_FAR_M * np.linalg.norm(np.abs(corners).max(axis=0)) + np.linalg.norm(camera.ego_from_camera[:3, 3])
    )


class LayoutPainter:
    """Draws one frame at a time, for a fixed rig and map."""

    def __init__(self, rig: Rig, elements: tuple[MapElement, ...], size: tuple[int, int]) -> None:
        """`size` is the images' width and height."""
        self.shape = (len(rig.cameras), 6, size[1], size[0])
        self._rig, self._style = rig, STYLES[rig.style]
        self._canvases = [LineCanvas(camera, size, self._style.canvas_px, self._style.pen_px) for camera in rig.cameras]
        self._map = map_segments(elements, self._style)
        self._index = NearbyIndex(self._map.ends)
        self._reach_m = max(map(_reach_m, rig.cameras))
        self._map_near = lru_cache(maxsize=2)(self._select_map)

    def paint(
        self, world_from_ego: Floats, boxes: Boxes | Sequence[Boxes], out: NDArray[np.uint8] | None = None
    ) -> NDArray[np.uint8]:
        """[V, 6, H, W]: the box image's RGB, then the map image's.

        The pose and the boxes are those of all cameras, or one for each. `out` must be black.
        """
        out = np.zeros(self.shape, np.uint8) if out is None else out
        seen = [boxes] * len(out) if isinstance(boxes, Boxes) else boxes
        tables = list(dict.fromkeys(seen))
        box_lines = dict(zip(tables, _segments_of_each(tables, self._style), strict=True))
        places = np.broadcast_to(world_from_ego, (len(out), 4, 4))[:, :3, 3]
        views = zip(self._canvases, self._rig.cameras_from_world(world_from_ego), seen, places, out, strict=True)
        for canvas, camera_from_world, table, place, images in views:
            canvas.draw(box_lines[table], camera_from_world, BOX_FAR_M, images[:3])
            canvas.draw(self._map_near(cell_of(place)), camera_from_world, MAP_FAR_M, images[3:])
        return out

    def _select_map(self, cell: Cell) -> Segments:
        rows = self._index.around(cell, self._reach_m)
        return Segments(self._map.ends[rows], self._map.colors[rows])
