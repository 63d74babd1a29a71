"""A speed over time, made of stretches of constant jerk."""

from bisect import bisect_right
from typing import NamedTuple


class _Stretch(NamedTuple):
    start_s: float
    distance_m: float
    speed: float
    acceleration: float
    jerk: float

    def at(self, time_s: float) -> tuple[float, float]:
        t = time_s - self.start_s
        distance_m = self.distance_m + t * (self.speed + t * (self.acceleration / 2 + t * self.jerk / 6))
        return distance_m, self.speed + t * (self.acceleration + t * self.jerk / 2)


class Pace:
    """It begins at time 0, and keeps its last speed after its end."""

    def __init__(self, speed: float) -> None:
        self._stretches = [_Stretch(0.0, 0.0, speed, 0.0, 0.0)]

    @property
    def end_s(self) -> float:
        return self._stretches[-1].start_s

    @property
    def final_speed(self) -> float:
        return self._stretches[-1].speed

    def add(self, seconds: float, acceleration: float, jerk: float = 0.0) -> "Pace":
        if seconds > 0:
            self._stretches[-1] = stretch = self._stretches[-1]._replace(acceleration=acceleration, jerk=jerk)
            self._stretches.append(
                _Stretch(stretch.start_s + seconds, *stretch.at(stretch.start_s + seconds), 0.0, 0.0)
            )
        return self

    def ramp(self, seconds: float, speed: float) -> "Pace":
        """Straight to a speed; at once if there is no time."""
        if seconds > 1e-9:
            self.add(seconds, (speed - self.final_speed) / seconds)
        self._stretches[-1] = self._stretches[-1]._replace(speed=speed)
        return self

    def at(self, time_s: float) -> tuple[float, float]:
        """The distance covered, and the speed."""
        return self._stretches[bisect_right(self._stretches, time_s + 1e-9, key=lambda s: s.start_s) - 1].at(time_s)
