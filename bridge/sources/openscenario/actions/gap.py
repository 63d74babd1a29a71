"""LongitudinalDistanceAction."""

import math
from dataclasses import dataclass

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.distances import Measure, Target
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.places import moved
from bridge.sources.openscenario.world import MAX_SPEED, Control, Entity, World

MAX_GAP_M = 10_000.0
_SIDES = {"trailingReferencedEntity": 1, "leadingReferencedEntity": -1, "any": 0}
_CLOSING_RATE = 1.5
"""Of the last of the error, per second."""
_CLOSE_ENOUGH = 0.05
"""In metres, and in metres per second."""


@dataclass(frozen=True)
class _Gap:
    node: ScenarioNode
    other: Entity
    measure: Measure
    distance_m: float
    time_s: float
    continuous: bool
    limits: tuple[float, float, float] | None
    """Acceleration, deceleration and speed; with none the gap is set at once and held rigidly."""

    def error(self, entity: Entity, side: int) -> float:
        """How far the entity has to go forward. `side` is 1 if it is to trail, -1 if to lead."""
        other = self.other
        extents = self.measure.extents(Target(entity.state.place, entity.body), Target(other.state.place, other.body))
        if extents is None:
            raise self.node.error(f"no road joins {entity.name!r} and {other.name!r}, so they have no distance")
        own, theirs = extents[0].ahead, extents[1].ahead
        follower = entity if side > 0 and self.limits else other
        wanted = self.distance_m + self.time_s * abs(follower.state.speed)
        return theirs[0] - own[1] - wanted if side > 0 else theirs[1] - own[0] + wanted


class _KeepGap(Control):
    longitudinal = True

    def __init__(self, world: World, entity: Entity, gap: _Gap, side: int) -> None:
        super().__init__(world, entity)
        self._gap, self._side = gap, side

    def travel(self, seconds: float) -> tuple[float, float]:
        gap, speed, step_s = self._gap, self.entity.state.speed, self.world.step_s
        error, pace = gap.error(self.entity, self._side), gap.other.state.speed
        if gap.limits is None:
            return min(max(pace + error / step_s, -MAX_SPEED), MAX_SPEED) * seconds, pace
        body, (up, down, fastest) = self.entity.body, gap.limits
        up, down = min(up, body.max_acceleration), min(down, body.max_deceleration)
        # No faster than can be shed again before arriving, with half the limit held in reserve.
        closing = min(_CLOSING_RATE * abs(error), math.sqrt(abs(error) * (down if error > 0 else up)))
        wanted = min(max(pace + math.copysign(closing, error), min(pace, 0.0)), fastest, body.max_speed)
        acceleration = min(max((wanted - speed) / (step_s * (1 + _CLOSING_RATE * gap.time_s)), -down), up)
        return (speed + acceleration * seconds / 2) * seconds, speed + acceleration * seconds

    def is_done(self) -> bool:
        gap = self._gap
        if gap.continuous or not gap.other.present:
            return not gap.other.present
        slip = self.entity.state.speed - gap.other.state.speed
        return gap.limits is None or max(abs(gap.error(self.entity, self._side)), abs(slip)) < _CLOSE_ENOUGH


def read_longitudinal_distance_action(node: ScenarioNode, world: World) -> PrivateAction:
    if node.has("distance") == node.has("timeGap"):
        raise node.error("<LongitudinalDistanceAction> needs either distance or timeGap")
    limits = None
    if constraints := node.find("DynamicConstraints"):
        names = ("maxAcceleration", "maxDeceleration", "maxSpeed")
        up, down, fastest = (min(constraints.number(name, MAX_SPEED, least=0), MAX_SPEED) for name in names)
        limits = (up, down, fastest)
    gap = _Gap(
        node,
        world.entity(node),
        Measure.read(node, world.network.links, "longitudinal"),
        node.number("distance", 0.0, least=0, most=MAX_GAP_M),
        node.number("timeGap", 0.0, least=0, most=100),
        node.flag("continuous"),
        limits,
    )
    stated_side = _SIDES[node.choice("displacement", _SIDES, "trailingReferencedEntity")]

    def start(entity: Entity) -> Control:
        world.state_of(gap.other, node)
        side = stated_side or (1 if gap.error(entity, 1) + gap.error(entity, -1) > 0 else -1)
        if gap.limits is None:
            _jump(world, entity, gap, side)
        return _KeepGap(world, entity, gap, side).begin()

    return start


def _jump(world: World, entity: Entity, gap: _Gap, side: int) -> None:
    """In several goes, since on a bend the lane is not the axis along which the gap is measured."""
    for _ in range(50):
        error = gap.error(entity, side)
        if abs(error) < 1e-4:
            return
        entity.put(moved(world.network, entity.state.place, min(max(error, -MAX_GAP_M), MAX_GAP_M))[0])
    raise gap.node.error(f"no place in {entity.name!r}'s lane is at that distance from {gap.other.name!r}")
