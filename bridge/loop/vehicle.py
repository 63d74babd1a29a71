"""The ego as a kinematic bicycle."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from bridge.loop.control import Control

GRIP = 9.0
"""The most sideways acceleration, in m/s². A wheel that is turned further only makes the car run wide."""
_REVERSE_SPEED = 8.0
_LEAST_WHEELBASE_M = 0.5


class Move(NamedTuple):
    """Of the rear axle, in the ego frame at the start of the move."""

    forward_m: float
    left_m: float
    turn: float
    speed: float
    """At its end; negative when reversing."""


@dataclass(frozen=True)
class Vehicle:
    """The defaults are a mid-size car."""

    size: tuple[float, float, float] = (4.6, 1.85, 1.5)
    centre: tuple[float, float, float] = (1.35, 0.0, 0.75)
    """Of its box, in the ego frame."""
    wheelbase_m: float = 2.75
    max_steering: float = 0.6
    """The front wheels' angle at full steer."""
    max_acceleration: float = 5.0
    max_deceleration: float = 9.0
    max_speed: float = 70.0

    @property
    def front_m(self) -> float:
        """From the rear axle to the front bumper."""
        return self.centre[0] + self.size[0] / 2

    def move(self, speed: float, control: Control, seconds: float) -> Move:
        """Along an arc, under a steady control. There is no drag and no slope, and the brake never reverses."""
        distance, end_speed = self._travel(speed, control, seconds)
        tightest = GRIP / max(speed**2, end_speed**2, 1e-9)
        curvature = min(max(math.tan(-control.steer * self.max_steering) / self.wheelbase_m, -tightest), tightest)
        turn = curvature * distance
        chord = distance if abs(turn) < 1e-9 else 2 * math.sin(turn / 2) / curvature
        return Move(chord * math.cos(turn / 2), chord * math.sin(turn / 2), turn, end_speed)

    def control_for(self, acceleration: float, curvature: float) -> Control:
        """The nearest that the car can do, going forward. A positive curvature turns left."""
        return Control(
            throttle=acceleration / max(self.max_acceleration, 1e-9),
            steer=-math.atan(curvature * self.wheelbase_m) / self.max_steering,
            brake=-acceleration / max(self.max_deceleration, 1e-9),
        ).clipped()

    def _travel(self, speed: float, control: Control, seconds: float) -> tuple[float, float]:
        """The signed distance, and the speed then."""
        push = control.throttle * self.max_acceleration * (-1 if control.reverse else 1)
        hold = max(control.brake, control.hand_brake) * self.max_deceleration
        way = math.copysign(1, speed or push)
        acceleration, pace = way * push - hold, abs(speed)
        if acceleration < 0 and pace + acceleration * seconds <= 0:
            return way * pace**2 / (-2 * acceleration), 0.0
        limit = max(self.max_speed if way > 0 else _REVERSE_SPEED, pace)
        end = min(pace + acceleration * seconds, limit)
        return way * (pace + end) / 2 * seconds, way * end


def wheelbase_of(length_m: float, given_m: float = 0.0) -> float:
    """The one that the source gives, if a vehicle of that length can have it."""
    return given_m if _LEAST_WHEELBASE_M <= given_m < length_m else max(0.6 * length_m, _LEAST_WHEELBASE_M)
