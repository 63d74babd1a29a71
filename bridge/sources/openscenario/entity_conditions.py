"""Conditions on an entity, by tag. To add one, write its reader and list it at the end."""

import math
from collections.abc import Callable
from dataclasses import replace

from bridge.scene.vector_map import TRAFFIC_LANE_TYPES
from bridge.sources.opendrive.lanes import MAX_LANES_PER_SIDE
from bridge.sources.openscenario import motion_conditions
from bridge.sources.openscenario.bodies import read_object_type
from bridge.sources.openscenario.distances import Measure, Target, clearance
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.lane_travel import advance, lanes_between
from bridge.sources.openscenario.motion_conditions import EntityTest
from bridge.sources.openscenario.places import road_heading
from bridge.sources.openscenario.positions import read_position
from bridge.sources.openscenario.values import read_comparison
from bridge.sources.openscenario.world import SAME_TIME_S, Entity, State, World

_ALIGNED = 0.05
"""Radians."""
_STILL = 1e-3
"""Metres per second."""


def read_entity_condition(node: ScenarioNode, world: World) -> EntityTest:
    return node.attempt(lambda: node.pick(_CONDITIONS)(node, world), lambda entity: False)


def _distance_to(other: Entity, measure: Measure) -> Callable[[Entity], float | None]:
    return lambda entity: measure.distance(Target.of(entity), Target.of(other)) if other.present else None


def _relative_distance(node: ScenarioNode, world: World) -> EntityTest:
    distance, holds = _distance_to(world.entity(node), Measure.read(node, world.network.links)), read_comparison(node)
    return lambda entity: (metres := distance(entity)) is not None and holds(abs(metres))


def _distance(node: ScenarioNode, world: World) -> EntityTest:
    measure, holds = Measure.read(node, world.network.links), read_comparison(node)
    position = read_position(node.child("Position"), world)
    return lambda entity: (m := measure.distance(Target.of(entity), Target(position()))) is not None and holds(abs(m))


def _reach_position(node: ScenarioNode, world: World) -> EntityTest:
    position, tolerance = read_position(node.child("Position"), world), node.number("tolerance", least=0)
    must_align = node.find("Position/*/Orientation") is not None and not node.document.is_carla

    def test(entity: Entity) -> bool:
        place, goal = entity.state.place, position()
        turns = (abs(math.remainder(a - b, math.tau)) for a, b in zip(place[3:6], goal[3:6], strict=True))
        return math.dist(place[:2], goal[:2]) <= tolerance and (not must_align or max(turns) < _ALIGNED)

    return test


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
        metres = measure.distance(Target.of(entity), Target(theirs.place, other.body if other else None))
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
    goal = node.child().resolved("EntityRef", "ByType")
    if goal.tag == "EntityRef":
        others = world.members([goal])
    else:
        kind = read_object_type(goal)
        others = [entity for entity in world.entities.values() if entity.body.object_type == kind]

    def touch(entity: Entity, other: Entity) -> bool:
        reach = sum(math.hypot(*e.body.centre) + math.hypot(*e.body.size) / 2 for e in (entity, other))
        is_near = other.present and math.dist(entity.state.place[:3], other.state.place[:3]) <= reach
        return is_near and entity is not other and clearance(Target.of(entity), Target.of(other)) == 0

    return lambda entity: any(touch(entity, other) for other in others)


def _is_off_road(state: State) -> bool:
    spot = state.place.spot
    return spot is None or spot.off_road_m > 0 or spot.section.lanes[spot.retied().lane].type == "none"


def _relative_clearance(node: ScenarioNode, world: World) -> EntityTest:
    measure = Measure(world.network.links, "road", "longitudinal", node.flag("freeSpace"))
    ahead_m, behind_m = node.number("distanceForward", 0.0, least=0), node.number("distanceBackward", 0.0, least=0)
    with_opposite = node.flag("oppositeLanes")
    others = world.members(node.children("EntityRef")) or list(world.entities.values())
    most = 2 * MAX_LANES_PER_SIDE
    ranges = [(span.integer("from", -most), span.integer("to", most)) for span in node.children("RelativeLaneRange")]

    def test(entity: Entity) -> bool:
        if entity.state.place.spot is None:
            return False
        here = entity.state.place.spot.retied()
        lanes = {
            lane.id
            for lane in here.section.lanes.values()
            if lane.id and lane.type in TRAFFIC_LANE_TYPES and (with_opposite or lane.id * here.lane > 0)
            if any(
                low <= lanes_between(here.lane, lane.id) * here.facing <= high
                for low, high in ranges or [(-most, most)]
            )
        }

        def is_in_the_way(other: Entity) -> bool:
            there = other.state.place.spot
            metres = measure.distance(Target.of(entity), Target.of(other))
            if there is None or metres is None or not -behind_m <= metres <= ahead_m:
                return False
            spot = there.retied()
            if spot.section is not here.section:
                # Lanes are numbered anew in each section, so its lane is followed to where the entity is.
                spot = spot._replace(t=spot.t - spot.offset, facing=measure.facing_at(here, there))
                back_m = replace(measure, freespace=False).distance(Target.of(entity), Target.of(other)) or 0.0
                spot = advance(world.network.links, spot, -back_m, along_reference=True)[0]
            return spot.road is here.road and spot.lane in lanes

        return bool(lanes) and not any(
            other.present and other is not entity and is_in_the_way(other) for other in others
        )

    return test


_CONDITIONS: dict[str, Callable[[ScenarioNode, World], EntityTest]] = {
    "RelativeDistanceCondition": _relative_distance,
    "DistanceCondition": _distance,
    "ReachPositionCondition": _reach_position,
    "TimeHeadwayCondition": _time_headway,
    "TimeToCollisionCondition": _time_to_collision,
    "SpeedCondition": motion_conditions.read_speed,
    "AccelerationCondition": motion_conditions.read_acceleration,
    "RelativeSpeedCondition": motion_conditions.read_relative_speed,
    "AngleCondition": motion_conditions.read_angle,
    "RelativeAngleCondition": motion_conditions.read_angle,
    "OffroadCondition": _lasting(_is_off_road),
    "RelativeClearanceCondition": _relative_clearance,
    "TraveledDistanceCondition": _traveled_distance,
    "StandStillCondition": _lasting(lambda state: abs(state.speed) < _STILL),
    "EndOfRoadCondition": _lasting(lambda state: state.at_dead_end),
    "CollisionCondition": _collision,
}
