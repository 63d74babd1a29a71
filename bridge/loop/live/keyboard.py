"""The page's keys as an agent."""

from bridge.loop.control import Control
from bridge.loop.live.board import Board
from bridge.loop.observation import Briefing, Observation

_THROTTLE = 0.7
_SIDEWAYS = 5.0
"""In m/s²: a held key turns the wheel only this far, so that it is of use at any speed."""
_TURN_S, _CENTRE_S = 0.4, 0.15


class Keyboard:
    def __init__(self, board: Board) -> None:
        self._board = board

    def reset(self, briefing: Briefing) -> None:
        self._vehicle, self._wheel, self._time_s = briefing.vehicle, 0.0, -1 / briefing.fps

    def act(self, seen: Observation) -> Control:
        keys, step_s, self._time_s = self._board.take_keys(), seen.time_s - self._time_s, seen.time_s
        wanted = ("right" in keys) - ("left" in keys)
        most = step_s / (_TURN_S if wanted * self._wheel >= 0 and wanted else _CENTRE_S)
        self._wheel += min(max(wanted - self._wheel, -most), most)
        lock = self._vehicle.control_for(0.0, -_SIDEWAYS / max(seen.ego.speed**2, 1.0)).steer
        brakes, reverse = bool(keys & {"down", "hand_brake"}), "reverse" in keys
        throttle = _THROTTLE if ("up" in keys or reverse) and not brakes else 0.0
        return Control(throttle, self._wheel * lock, float("down" in keys), "hand_brake" in keys, reverse)
