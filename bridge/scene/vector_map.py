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

UNPAINTED_MARKS = ("none", "curb", "grass", "edge")
"""OpenDRIVE also lists kerbs and verges as marks."""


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
    second_side: int | None = None
    """For a lane, if known: `points[:second_side]` run along one side and `points[second_side:-1]` back along the
    other. Layout styles that leave out a lane's cross edges use it."""

    @property
    def is_outline(self) -> bool:
        return self.kind in OUTLINE_KINDS

    @property
    def is_traffic_lane(self) -> bool:
        """Whether it is a lane for through traffic outside a junction. A lane of no stated type counts as one."""
        return self.kind == "lane" and (not self.subtype or self.subtype in TRAFFIC_LANE_TYPES)

    @property
    def is_paint(self) -> bool:
        """Whether it is a painted line."""
        return self.kind == "marking" and not self.subtype.startswith(UNPAINTED_MARKS)
