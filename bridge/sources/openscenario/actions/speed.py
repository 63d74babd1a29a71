"""SpeedAction."""

import math
from collections.abc import Callable

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.actions.shapes import Dynamics, Shape, span_at_rate
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.world import MAX_SPEED, SAME_TIME_S, Control, Entity, World


class _SpeedChange(Control):
    longitudinal = True

    def __init__(self, world: World, entity: Entity, shape: Shape, span_s: float, target: float) -> None:
        super().__init__(world, entity)
        self._shape, self._span_s, self._initial, self._target = shape, span_s, entity.state.speed, target

    def travel(self, seconds: float) -> tuple[float, float]:
        if math.isinf(self._span_s):
            return super().travel(seconds)
        if self.elapsed_s >= self._span_s:
            return self._target * seconds, self._target
        before, after = self.elapsed_s / self._span_s, (self.elapsed_s + seconds) / self._span_s
        change = self._target - self._initial
        gained = change * self._span_s * (self._shape.area(after) - self._shape.area(before))
        return self._initial * seconds + gained, self._initial + change * self._shape.value(after + 1e-12)

    def is_done(self) -> bool:
        return self.elapsed_s >= self._span_s - SAME_TIME_S


class _SpeedHold(Control):
    """CARLA's dialect reads a step's value as how long or how far the action lasts, and its stories wait on that."""

    longitudinal = True

    def __init__(self, world: World, entity: Entity, dimension: str, value: float) -> None:
        super().__init__(world, entity)
        self._by_distance, self._value, self._start_m = dimension == "distance", value, entity.state.odometer_m

    def is_done(self) -> bool:
        spent = self.entity.state.odometer_m - self._start_m if self._by_distance else self.elapsed_s
        return spent >= self._value - SAME_TIME_S


class _SpeedChase(Control):
    """Towards another entity's speed as that changes, and then with it for good."""

    longitudinal = True

    def __init__(
        self, world: World, entity: Entity, shape: Shape, span_s: float, other: Entity, target: Callable[[float], float]
    ) -> None:
        super().__init__(world, entity)
        self._shape, self._span_s, self._other, self._target = shape, span_s, other, target
        self._initial, self._spent_s, self._acceleration = entity.state.speed, 0.0, 0.0

    def prepare(self) -> None:
        step_s, body, speed = self.world.step_s, self.entity.body, self.entity.state.speed
        # Aiming at the speed that the other is about to have avoids a lag of one step.
        paces = [control for control in self._other.controls if isinstance(control, _SpeedChange | _SpeedChase)]
        target = self._target(paces[0].travel(step_s)[1] if paces else self._other.state.speed)
        share = self._shape.value((self._spent_s + step_s) / self._span_s) if self._span_s else 1.0
        wanted = self._initial + (target - self._initial) * share
        most = body.max_acceleration if abs(wanted) > abs(speed) else body.max_deceleration
        needed = (wanted - speed) / step_s
        self._acceleration = min(max(needed, -most), most)
        # A transition that asks for more than the vehicle can do is stretched.
        self._spent_s += step_s * (self._acceleration / needed if needed else 1.0)

    def travel(self, seconds: float) -> tuple[float, float]:
        return self.accelerated(self._acceleration, seconds)


def read_speed_action(node: ScenarioNode, world: World) -> PrivateAction:
    stated = node.child("SpeedActionDynamics")
    dynamics, dimension = Dynamics.read(stated), stated.text("dynamicsDimension")
    is_held = node.document.is_carla and stated.text("dynamicsShape") == "step" and dimension != "rate"
    goal = node.child("SpeedActionTarget/*").resolved("AbsoluteTargetSpeed", "RelativeTargetSpeed")
    value = goal.number("value", least=-MAX_SPEED, most=MAX_SPEED)
    other = world.entity(goal) if goal.tag == "RelativeTargetSpeed" else None
    continuous = other is not None and goal.flag("continuous")
    is_factor = other is not None and goal.choice("speedTargetValueType", ("delta", "factor")) == "factor"

    def start(entity: Entity) -> Control:
        body, initial = entity.body, entity.state.speed
        if other is not None:
            world.state_of(other, goal)

        def target(theirs: float) -> float:
            speed = value if other is None else theirs * value if is_factor else theirs + value
            if abs(speed) > (most := min(body.max_speed, MAX_SPEED)):
                world.repair(f"{entity.name}'s speed was held to its limit of {most:g} m/s (line {node.line}).")
                return math.copysign(most, speed)
            return speed

        final = target(other.state.speed if other else 0.0)
        span_s = dynamics.span(final - initial)
        if dynamics.dimension == "distance" and span_s:
            span_s = span_s / mean if (mean := _mean_speed(initial, final)) else 0.0
        limit = body.max_acceleration if abs(final) > abs(initial) else body.max_deceleration
        if 0 < span_s < (least_s := span_at_rate(dynamics.shape, final - initial, limit)) - SAME_TIME_S:
            world.repair(f"{entity.name}'s change of speed was held to its limit of {limit:g} m/s2 (line {node.line}).")
            span_s = least_s
        control: Control = _SpeedChange(world, entity, dynamics.shape, span_s, final)
        if other is not None and continuous:
            control = _SpeedChase(world, entity, dynamics.shape, span_s, other, target)
        elif is_held:
            control = _SpeedHold(world, entity, dimension, stated.number("value"))
        control.begin()
        if not span_s:
            entity.state = entity.state._replace(speed=final)
        return control

    return start


def _mean_speed(initial: float, final: float) -> float:
    """Exact for every shape unless the direction reverses; then, that of a straight ramp."""
    if initial * final >= 0:
        return abs(initial + final) / 2
    return (initial**2 + final**2) / (2 * abs(final - initial))
