"""The three layout styles: what the released weights saw drawn, in which colour and order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bridge.scene import Category, MapElement, Scene
from bridge.scene.poses import Floats
from bridge.scene.rig import LayoutStyle

Rgb = tuple[int, int, int]
Stroke = tuple[Rgb, Floats]
"""A colour and a polyline [N, 3]."""

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


@dataclass(frozen=True)
class Style:
    """How one data set's layout images were drawn."""

    canvas_px: int
    """The longer side of the data set's pictures, at which lines are drawn before they are resized."""
    pen_px: int
    box_colors: Mapping[Category, Rgb]
    """A category that is not here is not drawn."""
    map_strokes: Callable[[Sequence[MapElement]], list[Stroke]]
    """The lines of a map, in drawing order."""


def _traffic_lanes(elements: Sequence[MapElement]) -> list[MapElement]:
    return [element for element in elements if element.is_traffic_lane]


def _outlines(elements: Sequence[MapElement], kind: str, color: Rgb) -> list[Stroke]:
    return [(color, element.points) for element in elements if element.kind == kind]


def lane_sides(lane: MapElement) -> tuple[Floats, Floats]:
    """A lane's two long borders, without the cross edges at its ends."""
    ring = lane.points[:-1]
    if lane.second_side is not None:
        return ring[: lane.second_side], ring[lane.second_side :]
    # From the outline alone: a cross edge is short, and the outline turns back over it.
    edges = np.diff(lane.points[:, :2], axis=0)
    length = np.linalg.norm(edges, axis=1)
    direction = edges / np.maximum(length, 1e-9)[:, None]
    turns_back = (np.roll(direction, 1, axis=0) * np.roll(direction, -1, axis=0)).sum(axis=1) < -0.5
    ends = np.lexsort((length, ~turns_back))[:2]
    first, second = ends.min(), ends.max()
    return ring[first + 1 : second + 1], np.concatenate([ring[second + 1 :], ring[: first + 1]])


def _nuscenes_strokes(elements: Sequence[MapElement]) -> list[Stroke]:
    lanes = _outlines(_traffic_lanes(elements), "lane", GREEN)
    return lanes + _outlines(elements, "drivable_area", BLUE) + _outlines(elements, "crosswalk", RED)


def _av2_strokes(elements: Sequence[MapElement]) -> list[Stroke]:
    lanes = [lane for lane in elements if lane.is_traffic_lane or (lane.kind, lane.subtype) == ("lane", "biking")]
    sides: list[Stroke] = [(GREEN, side) for lane in lanes for side in lane_sides(lane)]
    return sides + _outlines(elements, "drivable_area", BLUE) + _outlines(elements, "crosswalk", RED)


def _waymo_strokes(elements: Sequence[MapElement]) -> list[Stroke]:
    lines = [element for element in elements if element.is_paint or element.kind == "road_edge"]
    strokes = _outlines(elements, "crosswalk", RED)
    for kind in dict.fromkeys(element.kind for element in lines):
        strokes += _outlines(lines, kind, GREEN if kind == "marking" else BLUE)
    return strokes


_NUSCENES_COLORS: dict[Category, Rgb] = {
    "pedestrian": RED,
    "car": BLUE,
    "truck": (255, 255, 0),
    "bus": (128, 0, 255),
    "trailer": (255, 255, 255),
    "bicycle": (128, 255, 0),
    "motorcycle": (0, 255, 128),
    "construction": (128, 128, 255),
    "emergency": (255, 128, 128),
}
# Waymo has one vehicle class, which includes motorcycles. Argoverse 2 has none for the last two kinds.
_WAYMO_COLORS: dict[Category, Rgb] = {**dict.fromkeys(_NUSCENES_COLORS, BLUE), "pedestrian": RED, "bicycle": GREEN}
_AV2_COLORS: dict[Category, Rgb] = {**_NUSCENES_COLORS, "construction": BLUE, "emergency": BLUE}

STYLES: dict[LayoutStyle, Style] = {
    "nuscenes": Style(1600, 8, _NUSCENES_COLORS, _nuscenes_strokes),
    "waymo": Style(1920, 8, _WAYMO_COLORS, _waymo_strokes),
    "av2": Style(2048, 10, _AV2_COLORS, _av2_strokes),
}


def undrawn_objects(scene: Scene) -> list[str]:
    """Names of the objects for whose category the scene's layout style has no colour."""
    boxes, palette = scene.boxes[~scene.boxes.is_ego], STYLES[scene.rig.style].box_colors
    rows = zip(boxes.name, boxes.track, boxes.category, strict=True)
    return list(dict.fromkeys(name or track for name, track, category in rows if category not in palette))
