"""LongitudinalDistanceAction."""

from dataclasses import dataclass

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.actions.limits import Limits
from bridge.sources.openscenario.distances import Measure, Target
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.places import moved
from bridge.sources.openscenario.world import MAX_SPEED, Control, Entity, World

MAX_GAP_M = 10_000.0
_SIDES = {"trailingReferencedEntity": 1, "leadingReferencedEntity": -1, "any": 0}
_CLOSE_ENOUGH_M = 0.1


@dataclass(frozen=True)
class _Gap:
    node: ScenarioNode
    other: Entity
    measure: Measure
    distance_m: float
    time_s: float
    continuous: bool
    limits: Limits

    @property
    def is_rigid(self) -> bool:
        """Set at once and held exactly."""
        return self.limits == Limits()

    def error(self, entity: Entity, side: int) -> float:
        """How far the entity has to go forward. `side` is 1 if it is to trail, -1 if to lead."""
        other = self.other
        extents = self.measure.extents(Target.of(entity), Target.of(other))
        if extents is None:
            raise self.node.error(f"no road joins {entity.name!r} and {other.name!r}, so they have no distance")
        own, theirs = extents[0].ahead, extents[1].ahead
        wanted = self.distance_m + self.time_s * abs(other.state.speed)
        return theirs[0] - own[1] - wanted if side > 0 else theirs[1] - own[0] + wanted


class _KeepGap(Control):
    longitudinal = True

    def __init__(self, world: World, entity: Entity, gap: _Gap, side: int) -> None:
        super().__init__(world, entity)
        self._gap, self._side = gap, side
        self._error_m = self._acceleration = 0.0

    def prepare(self) -> None:
        gap, speed, step_s = self._gap, self.entity.state.speed, self.world.step_s
        self._error_m, limits = gap.error(self.entity, self._side), gap.limits.within(self.entity.body)
        strength = limits.acceleration if self._error_m < 0 else limits.deceleration
        pull = limits.pull(self._error_m, speed - gap.other.state.speed, strength, self._acceleration, step_s)
        fastest = min(limits.speed, MAX_SPEED)
        self._acceleration = (min(max(speed + pull * step_s, -fastest), fastest) - speed) / step_s

    def travel(self, seconds: float) -> tuple[float, float]:
        pace = self._gap.other.state.speed
        if self._gap.is_rigid:
            return min(max(pace + self._error_m / self.world.step_s, -MAX_SPEED), MAX_SPEED) * seconds, pace
        return self.accelerated(self._acceleration, seconds)

    def is_done(self) -> bool:
        gap = self._gap
        if gap.continuous or not gap.other.present:
            return not gap.other.present
        return gap.is_rigid or abs(gap.error(self.entity, self._side)) < _CLOSE_ENOUGH_M


def read_longitudinal_distance_action(node: ScenarioNode, world: World) -> PrivateAction:
    if node.has("distance") == node.has("timeGap"):
        raise node.error("<LongitudinalDistanceAction> needs either distance or timeGap")
    gap = _Gap(
        node,
        world.entity(node),
        Measure.read(node, world.network.links, "longitudinal"),
        node.number("distance", 0.0, least=0, most=MAX_GAP_M),
        node.number("timeGap", 0.0, least=0, most=100),
        node.flag("continuous"),
        Limits.read(node),
    )
    stated_side = _SIDES[node.choice("displacement", _SIDES, "trailingReferencedEntity")]

    def start(entity: Entity) -> Control:
        world.state_of(gap.other, node)
        side = stated_side or (1 if gap.error(entity, 1) + gap.error(entity, -1) > 0 else -1)
        if gap.is_rigid:
            _jump(world, entity, gap, side)
            entity.state = entity.state._replace(speed=gap.other.state.speed)
        return _KeepGap(world, entity, gap, side).begin()

    return start


def _jump(world: World, entity: Entity, gap: _Gap, side: int) -> None:
    """In several goes, since on a bend the lane is not the axis along which the gap is measured."""
    if (spot := entity.state.place.spot) and gap.measure.system in ("road", "lane"):
        entity.put(entity.state.place._replace(spot=spot, keeps_lane=True))
    for _ in range(50):
        error = gap.error(entity, side)
        if abs(error) < 1e-4:
            return
        distance = min(max(error, -MAX_GAP_M), MAX_GAP_M)
        world.teleport(entity, moved(world.network, entity.state.place, distance, route=entity.route.entries)[0])
    raise gap.node.error(f"no place in {entity.name!r}'s lane is at that distance from {gap.other.name!r}")
