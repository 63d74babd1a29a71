"""The layers in which pages draw a map from above."""

from bridge.scene import MapElement
from bridge.scene.vector_map import PAVED_LANE_TYPES


def layer_of(element: MapElement) -> str:
    """Empty for what is not drawn."""
    if element.kind == "lane":
        is_paved = not element.subtype or element.subtype in PAVED_LANE_TYPES
        return "lane" if is_paved else "pavement" if element.subtype == "sidewalk" else ""
    if element.kind == "marking":
        colour = "yellow" if "yellow" in element.subtype else "white"
        return f"{colour}_{'broken' if 'solid' not in element.subtype else 'solid'}" if element.is_paint else ""
    return "island" if element.subtype == "hole" else element.kind
