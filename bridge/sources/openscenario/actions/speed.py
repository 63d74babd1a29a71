"""SpeedAction."""

import math
from collections.abc import Callable

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.actions.shapes import Dynamics, Shape, span_at_rate
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.world import MAX_SPEED, SAME_TIME_S, Control, Entity, World


class _SpeedChange(Control):
    longitudinal = True

    def __init__(
        self, world: World, entity: Entity, shape: Shape, span_s: float, target: Callable[[], float], continuous: bool
    ) -> None:
        super().__init__(world, entity)
        self._shape, self._span_s, self._continuous = shape, span_s, continuous
        self._initial, fixed = entity.state.speed, target()
        self._target = target if continuous else lambda: fixed

    def travel(self, seconds: float) -> tuple[float, float]:
        if math.isinf(self._span_s):
            return super().travel(seconds)
        distance, speed = self._ideal(seconds)
        body, now = self.entity.body, self.entity.state.speed
        most = (body.max_acceleration if abs(speed) > abs(now) else body.max_deceleration) * seconds
        if self._continuous and abs(speed - now) > most:
            # A moving target can ask for more than was checked at the start.
            speed = now + math.copysign(most, speed - now)
            distance = (now + speed) / 2 * seconds
        return distance, speed

    def _ideal(self, seconds: float) -> tuple[float, float]:
        target = self._target()
        if self.elapsed_s >= self._span_s:
            return target * seconds, target
        before, after = self.elapsed_s / self._span_s, (self.elapsed_s + seconds) / self._span_s
        change = target - self._initial
        gained = change * self._span_s * (self._shape.area(after) - self._shape.area(before))
        return self._initial * seconds + gained, self._initial + change * self._shape.value(after + 1e-12)

    def is_done(self) -> bool:
        return not self._continuous and self.elapsed_s >= self._span_s - SAME_TIME_S


def read_speed_action(node: ScenarioNode, world: World) -> PrivateAction:
    dynamics = Dynamics.read(node.child("SpeedActionDynamics"))
    goal = node.child("SpeedActionTarget/*").resolved("AbsoluteTargetSpeed", "RelativeTargetSpeed")
    value = goal.number("value", least=-MAX_SPEED, most=MAX_SPEED)
    other = world.entity(goal) if goal.tag == "RelativeTargetSpeed" else None
    continuous = other is not None and goal.flag("continuous")
    is_factor = other is not None and goal.choice("speedTargetValueType", ("delta", "factor")) == "factor"

    def start(entity: Entity) -> Control:
        body, initial = entity.body, entity.state.speed
        if other is not None:
            world.state_of(other, goal)

        def target() -> float:
            speed = value if other is None else other.state.speed * value if is_factor else other.state.speed + value
            if abs(speed) > (most := min(body.max_speed, MAX_SPEED)):
                world.repair(f"{entity.name}'s speed was held to its limit of {most:g} m/s (line {node.line}).")
                return math.copysign(most, speed)
            return speed

        final = target()
        span_s = dynamics.span(final - initial)
        if dynamics.dimension == "distance" and span_s:
            span_s = span_s / mean if (mean := _mean_speed(initial, final)) else 0.0
        limit = body.max_acceleration if abs(final) > abs(initial) else body.max_deceleration
        if 0 < span_s < (least_s := span_at_rate(dynamics.shape, final - initial, limit)) - SAME_TIME_S:
            world.repair(f"{entity.name}'s change of speed was held to its limit of {limit:g} m/s2 (line {node.line}).")
            span_s = least_s
        control = _SpeedChange(world, entity, dynamics.shape, span_s, target, continuous).begin()
        if not span_s:
            entity.state = entity.state._replace(speed=final)
        return control

    return start


def _mean_speed(initial: float, final: float) -> float:
    """Exact for every shape unless the direction reverses; then, that of a straight ramp."""
    if initial * final >= 0:
        return abs(initial + final) / 2
    return (initial**2 + final**2) / (2 * abs(final - initial))
