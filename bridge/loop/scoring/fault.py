"""Whether a collision is the ego's doing. Scripted and replayed traffic gives way to nobody."""

from collections import deque
from typing import NamedTuple

import numpy as np
import shapely

from bridge.loop.state import STANDING_SPEED, State
from bridge.scene.poses import rotation_matrices

MEMORY_S = 3.0
"""How long the ego answers for having pulled into another's way."""
_SIDEWAYS_M, _ONWARD_M = 0.5, 200.0


class _Moment(NamedTuple):
    state: State
    left_m: float
    is_turning: bool


class Referee:
    def __init__(self) -> None:
        self._recent: deque[_Moment] = deque()

    def update(self, state: State, left_m: float, is_turning: bool) -> None:
        """`left_m` is the ego's place beside the route, and `is_turning` whether that turns or changes lane there."""
        self._recent.append(_Moment(state, left_m, is_turning))
        while len(self._recent) > 1 and self._recent[1].state.time_s <= state.time_s - MEMORY_S:
            self._recent.popleft()

    def blames_ego(self, row: int, side: str, speed: float) -> bool:
        """For a collision with the box `row` of the latest state, on this side of an ego that has this speed."""
        state = self._recent[-1].state
        if len(self._recent) == 1:
            return False
        if abs(speed) > STANDING_SPEED and side != ("rear" if speed > 0 else "front"):
            return True
        if np.linalg.norm(state.velocity[row]) <= STANDING_SPEED:
            # What stands can only be run into, unless it has just been put there.
            was = self._recent[-2].state
            return was.ego.speed != 0 and state.frame.boxes.track[row] in was.frame.boxes.track
        return state.frame.boxes.category[row] != "pedestrian" and self._has_cut_in(row)

    def _has_cut_in(self, row: int) -> bool:
        """The ego has left its line, and was clear of the other's path before."""
        sideways_m = np.ptp([moment.left_m for moment in self._recent])
        if sideways_m < _SIDEWAYS_M and not any(moment.is_turning for moment in self._recent):
            return False
        tables = [moment.state.frame.boxes for moment in self._recent]
        now = tables[-1]
        theirs = [found for boxes in tables if len(found := boxes[boxes.track == now.track[row]])]
        before, onward = (_ONWARD_M * rotation_matrices(theirs[end].pose.rotation)[0, :2, 0] for end in (0, -1))
        trail = [one.pose.position[0, :2] for one in theirs]
        path = shapely.LineString([trail[0] - before, *trail, trail[-1] + onward])
        own = shapely.points([boxes.pose.position[boxes.is_ego.argmax(), :2] for boxes in tables])
        return bool(shapely.distance(own, path).max() > (now.size[row, 1] + now.size[now.is_ego.argmax(), 1]) / 2)
