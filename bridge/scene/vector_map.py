"""The HD map: outlines and lines in the world frame."""

from dataclasses import dataclass
from typing import Literal, get_args

from bridge.scene.poses import Floats

MapKind = Literal["lane", "drivable_area", "crosswalk", "marking", "road_edge"]
MAP_KINDS: tuple[MapKind, ...] = get_args(MapKind)
OUTLINE_KINDS: frozenset[MapKind] = frozenset({"lane", "drivable_area", "crosswalk"})

TRAFFIC_LANE_TYPES = frozenset(
    {"driving", "entry", "exit", "onRamp", "offRamp", "connectingRamp", "slipLane", "bidirectional"}
    | {"mwyEntry", "mwyExit", "bus", "taxi", "HOV"}
)
"""OpenDRIVE lane types in which traffic flows: what the data sets call a lane."""

PAVED_LANE_TYPES = TRAFFIC_LANE_TYPES | {
    "connector",
    "shoulder",
    "stop",
    "parking",
    "biking",
    "restricted",
    "roadWorks",
}
"""Lane subtypes that make up the drivable area."""


@dataclass(frozen=True, eq=False)
class MapElement:
    """One outline or line.

    | kind | subtype |
    |---|---|
    | `lane` | its OpenDRIVE type, or `connector` for a traffic lane inside a junction |
    | `drivable_area` | empty for an outer ring, `hole` for an island in one |
    | `marking` | OpenDRIVE's type, then its colour unless white: `solid`, `broken`, `solid solid yellow` |
    | `crosswalk`, `road_edge` | empty |
    """

    kind: MapKind
    subtype: str
    points: Floats
    """[N, 3]; an outline repeats its first point."""
