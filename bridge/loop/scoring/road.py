"""Keeping to the road, to the lights and to the route."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from bridge.loop.route import Route
from bridge.loop.state import State
from bridge.loop.stop_lines import StopLine
from bridge.scene import MapElement
from bridge.scene.poses import Floats
from bridge.scene.vector_map import PAVED_LANE_TYPES

OFF_ROUTE_M = 10.0
_SEAM_M = 0.1
_SAME_LIGHT_M, _HEADROOM_M = 30.0, 3.0


class Paving:
    """The drivable area and the paved lanes, in plan."""

    def __init__(self, elements: Sequence[MapElement]) -> None:
        outlines = [element for element in elements if element.is_outline and len(element.points) > 3]
        lanes = [e for e in outlines if e.kind == "lane" and (e.subtype in PAVED_LANE_TYPES or not e.subtype)]
        rings = [element for element in outlines if element.kind == "drivable_area"]
        self.is_known = bool(lanes or rings)
        self._lanes = shapely.STRtree([shapely.Polygon(lane.points[:, :2]) for lane in lanes])
        self._rings = shapely.STRtree([shapely.Polygon(ring.points[:, :2]) for ring in rings])
        self._signs = np.array([-1 if ring.subtype == "hole" else 1 for ring in rings])

    def holds(self, position: Floats) -> bool:
        point = shapely.Point(position[:2])
        if len(self._lanes.query(point, "dwithin", _SEAM_M)):
            return True
        return bool(self._signs[self._rings.query(point, "intersects")].sum() > 0)


class RedLights:
    def __init__(self, lines: Sequence[StopLine]) -> None:
        self.runs: list[dict[str, Any]] = []
        self._lines = lines
        self._tree = shapely.STRtree([shapely.LineString(line.ends[:, :2]) for line in lines])
        self._passed_m: dict[str, float] = {}

    def update(self, before: State, state: State, front_m: float, odometer_m: float) -> list[dict[str, Any]]:
        """The stop lines that the middle of the front bumper crossed in the last step while their light was red."""
        if not self._lines:
            return []
        start, end = (one.ego.position + front_m * one.ego.world_from_ego[:3, 0] for one in (before, state))
        lights, found = before.frame.lights, list[dict[str, Any]]()
        for row in sorted(self._tree.query(shapely.LineString([start[:2], end[:2]]), "intersects")):
            line = self._lines[row]
            was, now = ((point - line.ends[0])[:2] @ line.direction for point in (start, end))
            if not was <= 0 < now or abs(end[2] - line.ends[:, 2].mean()) > _HEADROOM_M:
                continue
            # One light often has a line on each way through its junction; the first that is crossed decides.
            is_first = odometer_m - self._passed_m.get(line.signal, -math.inf) > _SAME_LIGHT_M
            self._passed_m[line.signal] = odometer_m
            if is_first and "red" in lights.state[lights.signal == line.signal] and not found:
                time_s = before.time_s + float(was / (was - now)) * (state.time_s - before.time_s)
                found.append({"time_s": time_s, "signal": line.signal, "ego_speed": state.ego.speed})
        self.runs += found
        return found


class Progress:
    def __init__(self, route: Route) -> None:
        self.along_m, self.best_m, self.is_off, self._route = 0.0, 0.0, False, route
        self.left_m = 0.0

    @property
    def completion(self) -> float:
        return 1.0 if self.best_m > self._route.goal_m - 1e-3 else self.best_m / self._route.goal_m

    def update(self, position: Floats, moved_m: float) -> None:
        self.along_m, self.left_m = self._route.locate(position, self.along_m, moved_m)
        self.is_off = abs(self.left_m) > OFF_ROUTE_M
        if not self.is_off:
            self.best_m = max(self.best_m, self.along_m)
