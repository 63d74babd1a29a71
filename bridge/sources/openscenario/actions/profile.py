"""SpeedProfileAction."""

import math
from itertools import pairwise

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.actions.limits import Limits
from bridge.sources.openscenario.actions.pace import Pace
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.world import MAX_SPEED, SAME_TIME_S, Control, Entity, World

Corner = tuple[float, float]
"""A time from the action's start, and the speed then."""
_LEAST_LIMIT, _GREATEST_LIMIT = 1e-6, 1e9


class _Profile(Control):
    longitudinal = True

    def __init__(self, world: World, entity: Entity, pace: Pace) -> None:
        super().__init__(world, entity)
        self._pace = pace

    def travel(self, seconds: float) -> tuple[float, float]:
        distance_m, speed = self._pace.at(self.elapsed_s + seconds)
        return distance_m - self._pace.at(self.elapsed_s)[0], speed

    def is_done(self) -> bool:
        return self.elapsed_s >= self._pace.end_s - SAME_TIME_S


def _bounded(limit: float) -> float:
    return min(max(limit, _LEAST_LIMIT), _GREATEST_LIMIT)


def _corners(speed: float, entries: list[tuple[float, float]], limits: Limits) -> list[Corner]:
    """Each entry's time counts from the one before, and is stretched if the limits ask for that."""
    corners = [(0.0, speed)]
    for seconds, target in entries:
        time_s, speed = corners[-1]
        target = min(max(target, -limits.speed), limits.speed)
        least_s = abs(target - speed) / max(
            limits.acceleration if target > speed else limits.deceleration, _LEAST_LIMIT
        )
        if max(seconds, least_s) or target != speed:
            corners.append((time_s + max(seconds, least_s), target))
    return corners


def _bend(first: float, last: float, limits: Limits) -> tuple[float, float, float]:
    """The seconds, first acceleration and jerk of the quickest change between two accelerations."""
    jerk = _bounded(limits.rising_jerk) if last > first else -_bounded(limits.falling_jerk)
    return (last - first) / jerk, first, jerk


def _to_one_target(speed: float, acceleration: float, goal: Corner, limits: Limits) -> Pace:
    """Bends to a steady acceleration and out of it: the gentlest that arrives in time, else the quickest allowed."""

    def with_steady(steady: float) -> tuple[float, Pace]:
        into, out = _bend(acceleration, steady, limits), _bend(steady, 0.0, limits)
        left = goal[1] - speed - into[0] * (acceleration + steady) / 2 - out[0] * steady / 2
        return left / steady, Pace(speed).add(*into).add(left / steady, steady).add(*out)

    sign = math.copysign(1, goal[1] - speed - _bend(acceleration, 0.0, limits)[0] * acceleration / 2)
    low, high = _LEAST_LIMIT / 2, _bounded(limits.acceleration if sign > 0 else limits.deceleration)
    for _ in range(80):
        middle = (low + high) / 2
        steady_s, pace = with_steady(sign * middle)
        low, high = (low, middle) if steady_s < 0 or pace.end_s < goal[0] else (middle, high)
    return with_steady(sign * low)[1].ramp(0.0, goal[1])


def _rounded(acceleration: float, corners: list[Corner], limits: Limits) -> Pace | None:
    """Keeps to the straight lines between the corners, and bends from each to the next. None if there is no room."""
    lines: list[tuple[float, Corner]] = []
    for (first_s, first), (last_s, last) in pairwise([*corners, (corners[-1][0] + 1, corners[-1][1])]):
        slope = (last - first) / max(last_s - first_s, 1 / _GREATEST_LIMIT)
        if not lines or abs(slope - lines[-1][0]) > 1e-9:
            lines.append((slope, (first_s, first)))
    pace = Pace(corners[0][1]).add(*_bend(acceleration, lines[0][0], limits))
    for (slope, _), (next_slope, (time_s, speed)) in pairwise(lines):
        meeting_s = (speed + next_slope * (pace.end_s - time_s) - pace.final_speed) / (slope - next_slope)
        bend = _bend(slope, next_slope, limits)
        if meeting_s < bend[0] / 2 - 1e-6:
            return None
        pace.add(meeting_s - bend[0] / 2, slope).add(*bend)
    return pace.ramp(corners[-1][0] - pace.end_s, corners[-1][1])


def read_speed_profile_action(node: ScenarioNode, world: World) -> PrivateAction:
    follows, stated = node.choice("followingMode", ("position", "follow")) == "follow", Limits.read(node)
    other = world.entity(node) if node.has("entityRef") else None
    entries = [
        (entry.number("time", 0.0, least=0), entry.number("speed", least=-MAX_SPEED, most=MAX_SPEED))
        for entry in node.children("SpeedProfileEntry")
    ]
    if not entries:
        raise node.error("<SpeedProfileAction> has no <SpeedProfileEntry>")
    opens_at_zero = node.children("SpeedProfileEntry")[0].has("time") and not entries[0][0]

    def start(entity: Entity) -> Control:
        state, base = entity.state, world.state_of(other, node).speed if other else 0.0
        limits = stated.within(entity.body)
        targets, speed = [(seconds, base + target) for seconds, target in entries], state.speed
        if opens_at_zero and not follows:
            speed = targets[0][1]
        corners, pace = _corners(speed, targets[opens_at_zero and len(targets) > 1 :], limits), None
        if follows and len(corners) > 1 and min(limits.rising_jerk, limits.falling_jerk) < math.inf:
            if len(corners) == 2:
                pace = _to_one_target(speed, state.acceleration, corners[1], limits)
            elif (pace := _rounded(state.acceleration, corners, limits)) is None:
                node.repair("the entries are too close together for the limits on jerk, which were not kept")
        if pace is None:
            pace = Pace(speed)
            for time_s, target in corners[1:]:
                pace.ramp(time_s - pace.end_s, target)
        entity.state = state._replace(speed=pace.at(0.0)[1])
        return _Profile(world, entity, pace).begin()

    return start
