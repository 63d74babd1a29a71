"""The lanes of a vector map as lines to drive along, whatever source the map came from."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from bridge.loop.route import distances_along, points_at
from bridge.projection.styles import lane_sides
from bridge.scene import MapElement
from bridge.scene.poses import Floats

_STEP_M, _JOINT_M, _START_M, _MERGE_M = 1.0, 1.5, 3.0, 15.0
_SAME_WAY = math.cos(math.radians(50))
_TURN = math.radians(35)
_CHANGE_POINTS = 5


class Lanes:
    def __init__(self, elements: Sequence[MapElement]) -> None:
        drivable = (e for e in elements if e.is_traffic_lane or (e.kind, e.subtype) == ("lane", "connector"))
        self._lanes = [lane for lane in drivable if len(lane.points) > 3]
        self._shapes = shapely.STRtree([shapely.Polygon(lane.points[:, :2]) for lane in self._lanes])
        self._is_connector = np.array([lane.subtype == "connector" for lane in self._lanes], bool)

    def ahead(self, position: Floats, direction: Floats, length_m: float) -> Floats | None:
        """[N, 3] along the middle of the lane at a point, the straightest way on, until `length_m` or the lanes' end.

        None if no lane there runs along `direction` [2].
        """
        pieces, gone_m, end, reach_m = [], 0.0, position, _START_M
        while gone_m < length_m and (piece := self._onward(end, direction, reach_m)) is not None:
            pieces.append(piece[1:])
            gone_m += distances_along(piece)[-1]
            end, direction, reach_m = piece[-1], _unit(piece[-1] - piece[-2]), _JOINT_M
        if not pieces:
            return None
        points = np.concatenate(pieces)
        # An ego that is off the middle joins it gradually.
        onward = points[np.argmax(np.linalg.norm(points - position, axis=1) > _MERGE_M) :]
        return onward[distances_along(onward) <= length_m]

    def commands(self, points: Floats) -> NDArray[np.object_]:
        """[N]: what a driver does at each point of a path with steps of about a metre."""
        commands, steps = np.full(len(points), "follow", object), np.diff(points[:, :2], axis=0)
        on, rows = self._shapes.query(shapely.points(points[:, :2]), "intersects")
        low, high = np.array([(e.points[:, 2].min(), e.points[:, 2].max()) for e in self._lanes]).reshape(-1, 2).T
        level = (points[on, 2] > low[rows] - 2) & (points[on, 2] < high[rows] + 2)
        on, rows = on[level], rows[level]
        for index, command in self._changes(points, np.unique(rows[~self._is_connector[rows]])):
            commands[max(index - _CHANGE_POINTS, 0) : index + _CHANGE_POINTS] = command
        inside = np.zeros(len(points), bool)
        inside[on[self._is_connector[rows]]] = True
        # Connectors leave thin gaps among them, which must not split a junction in two.
        inside[1:-1] |= inside[:-2] & inside[2:]
        headings = np.unwrap(np.arctan2(steps[:, 1], steps[:, 0]))
        for first, stop in np.flatnonzero(np.diff(np.pad(inside, 1))).reshape(-1, 2).tolist():
            turn = headings[min(stop, len(headings) - 1)] - headings[max(first - 1, 0)]
            commands[first:stop] = "left" if turn > _TURN else "right" if turn < -_TURN else "straight"
        return commands

    def _changes(self, points: Floats, rows: NDArray[np.intp]) -> list[tuple[int, str]]:
        """Each step of the path that crosses a long side of one of these lanes."""
        sides = [side[:, :2] for row in rows for side in lane_sides(self._lanes[row]) if len(side) > 1]
        edges = np.concatenate([np.empty((0, 2, 2)), *(np.stack([side[:-1], side[1:]], axis=1) for side in sides)])
        steps = np.stack([points[:-1, :2], points[1:, :2]], axis=1)
        tree = shapely.STRtree(np.asarray(shapely.linestrings(edges)))
        changes = []
        for index, edge in tree.query(np.asarray(shapely.linestrings(steps)), "intersects").T.tolist():
            step, side = steps[index, 1] - steps[index, 0], edges[edge, 1] - edges[edge, 0]
            to_left = (side[0] * step[1] - side[1] * step[0]) * (side @ step) > 0
            changes.append((index, "change_left" if to_left else "change_right"))
        return changes

    def _onward(self, position: Floats, direction: Floats, reach_m: float) -> Floats | None:
        """The rest of the best lane from a point: the nearest, and of those the one that turns least."""
        options: list[tuple[int, float, int, Floats]] = []
        for row in sorted(self._shapes.query(shapely.Point(position[:2]), "dwithin", reach_m)):
            middle = _middle(self._lanes[row])
            for line in (middle, middle[::-1]):
                away = np.linalg.norm(line - position, axis=1)
                rest = line[int(away.argmin()) :]
                if len(rest) < 2 or away.min() > reach_m:
                    continue
                first, last = _unit(rest[1] - rest[0]), _unit(rest[-1] - rest[-2])
                if first @ direction > _SAME_WAY and (rest[1] - position)[:2] @ direction > 1e-3:
                    options.append((round(away.min() / _STEP_M), -float(last @ direction), len(options), rest))
        return min(options)[-1] if options else None


def _middle(lane: MapElement) -> Floats:
    one, other = lane_sides(lane)
    sides = [(side, distances_along(side)) for side in (one, other[::-1])]
    shares = np.linspace(0, 1, math.ceil(max(along[-1] for _, along in sides) / _STEP_M) + 1)
    return np.mean([points_at(side, along, shares * along[-1]) for side, along in sides], axis=0)


def _unit(step: Floats) -> Floats:
    return step[:2] / max(float(np.linalg.norm(step[:2])), 1e-9)
