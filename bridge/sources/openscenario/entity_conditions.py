"""Conditions on an entity, by tag. To add one, write its reader and list it at the end."""

import math
from collections.abc import Callable

from bridge.sources.openscenario.distances import Measure, Target, clearance
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.places import road_heading
from bridge.sources.openscenario.positions import read_position
from bridge.sources.openscenario.values import read_comparison
from bridge.sources.openscenario.world import SAME_TIME_S, Entity, State, World

EntityTest = Callable[[Entity], bool]
_STILL = 1e-3
"""Metres per second."""


def read_entity_condition(node: ScenarioNode, world: World) -> EntityTest:
    return node.attempt(lambda: node.pick(_CONDITIONS)(node, world), lambda entity: False)


def _target(entity: Entity) -> Target:
    return Target(entity.state.place, entity.body)


def _distance_to(other: Entity, measure: Measure) -> Callable[[Entity], float | None]:
    return lambda entity: measure.distance(_target(entity), _target(other)) if other.present else None


def _relative_distance(node: ScenarioNode, world: World) -> EntityTest:
    distance, holds = _distance_to(world.entity(node), Measure.read(node, world.network.links)), read_comparison(node)
    return lambda entity: (metres := distance(entity)) is not None and holds(abs(metres))


def _distance(node: ScenarioNode, world: World) -> EntityTest:
    measure, holds = Measure.read(node, world.network.links), read_comparison(node)
    position = read_position(node.child("Position"), world)
    return lambda entity: (m := measure.distance(_target(entity), Target(position()))) is not None and holds(abs(m))


def _reach_position(node: ScenarioNode, world: World) -> EntityTest:
    position, tolerance = read_position(node.child("Position"), world), node.number("tolerance", least=0)
    if node.find("Position/*/Orientation"):
        world.note(f"The orientation in the condition on line {node.line} plays no part in reaching the position.")
    return lambda entity: math.dist(entity.state.place[:2], position()[:2]) <= tolerance


def _time_headway(node: ScenarioNode, world: World) -> EntityTest:
    distance, holds = _distance_to(world.entity(node), Measure.read(node, world.network.links)), read_comparison(node)

    def test(entity: Entity) -> bool:
        metres, speed = distance(entity), entity.state.speed
        if metres is None or metres < 0:
            return False
        return holds(metres / speed if speed > _STILL else math.inf)

    return test


def _time_to_collision(node: ScenarioNode, world: World) -> EntityTest:
    measure, holds = Measure.read(node, world.network.links), read_comparison(node)
    goal = node.child("TimeToCollisionConditionTarget/*").resolved("EntityRef", "Position")
    other = world.entity(goal) if goal.tag == "EntityRef" else None
    position = read_position(goal, world) if other is None else lambda: other.state.place

    def test(entity: Entity) -> bool:
        if other is not None and not other.present:
            return False
        own, theirs = entity.state, other.state if other else State(position())
        metres = measure.distance(_target(entity), Target(theirs.place, other.body if other else None))
        if metres is None:
            return False
        if metres == 0:
            return holds(0.0)
        closing = _closing_speed(own, theirs, measure, metres)
        return closing > _STILL and holds(abs(metres) / closing)

    return test


def _closing_speed(own: State, theirs: State, measure: Measure, metres: float) -> float:
    a, b = own.place, theirs.place
    if measure.type in ("longitudinal", "lateral"):
        turn = (math.pi / 2 if measure.type == "lateral" else 0.0) + (math.pi if metres < 0 else 0.0)
        axis = other_axis = a.heading + turn
        if measure.system != "entity" and a.spot and b.spot:
            axis, other_axis = road_heading(a.spot) + turn, road_heading(b.spot._replace(facing=1)) + turn
            other_axis += math.pi * (measure.facing_at(a.spot, b.spot) < 0)
    else:
        axis = other_axis = math.atan2(b.y - a.y, b.x - a.x)
    return own.speed * math.cos(a.heading - axis) - theirs.speed * math.cos(b.heading - other_axis)


def _is_longitudinal(node: ScenarioNode) -> bool:
    return node.has("direction") and bool(node.choice("direction", ("longitudinal",)))


def _own_quantity(node: ScenarioNode, world: World) -> EntityTest:
    holds, name = read_comparison(node), "speed" if node.tag == "SpeedCondition" else "acceleration"
    _is_longitudinal(node)
    return lambda entity: holds(getattr(entity.state, name))


def _relative_speed(node: ScenarioNode, world: World) -> EntityTest:
    other, holds, along_heading = world.entity(node), read_comparison(node), _is_longitudinal(node)

    def test(entity: Entity) -> bool:
        share = math.cos(other.state.place.heading - entity.state.place.heading) if along_heading else 1.0
        return other.present and holds(entity.state.speed - share * other.state.speed)

    return test


def _traveled_distance(node: ScenarioNode, world: World) -> EntityTest:
    metres = node.number("value", least=0)
    return lambda entity: entity.state.odometer_m >= metres - 1e-9


def _lasting(holds: Callable[[State], bool]) -> Callable[[ScenarioNode, World], EntityTest]:
    """A condition that has to hold for `duration`, counted while its trigger is being checked."""

    def read(node: ScenarioNode, world: World) -> EntityTest:
        duration_s = node.number("duration", least=0)
        spells: dict[Entity, tuple[float, float]] = {}

        def test(entity: Entity) -> bool:
            if not holds(entity.state):
                return False
            first_s, last_s = spells.get(entity, (0.0, -math.inf))
            first_s = first_s if world.time_s - last_s <= world.step_s + SAME_TIME_S else world.time_s
            spells[entity] = (first_s, world.time_s)
            return world.time_s - first_s >= duration_s - SAME_TIME_S

        return test

    return read


def _collision(node: ScenarioNode, world: World) -> EntityTest:
    other = world.entity(node.child().resolved("EntityRef"))

    def test(entity: Entity) -> bool:
        reach = sum(math.hypot(*e.body.centre) + math.hypot(*e.body.size) / 2 for e in (entity, other))
        is_near = other.present and math.dist(entity.state.place[:3], other.state.place[:3]) <= reach
        return is_near and entity is not other and clearance(_target(entity), _target(other)) == 0

    return test


_CONDITIONS: dict[str, Callable[[ScenarioNode, World], EntityTest]] = {
    "RelativeDistanceCondition": _relative_distance,
    "DistanceCondition": _distance,
    "ReachPositionCondition": _reach_position,
    "TimeHeadwayCondition": _time_headway,
    "TimeToCollisionCondition": _time_to_collision,
    "SpeedCondition": _own_quantity,
    "AccelerationCondition": _own_quantity,
    "RelativeSpeedCondition": _relative_speed,
    "TraveledDistanceCondition": _traveled_distance,
    "StandStillCondition": _lasting(lambda state: abs(state.speed) < _STILL),
    "EndOfRoadCondition": _lasting(lambda state: state.at_dead_end),
    "CollisionCondition": _collision,
}
