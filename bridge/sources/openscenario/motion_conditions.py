"""Conditions on how an entity moves and is turned."""

import math
from collections.abc import Callable

from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.opendrive.road import Point
from bridge.sources.openscenario.distances import SYSTEMS
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.places import Place, lane_heading, place_on_road, road_heading
from bridge.sources.openscenario.values import read_comparison
from bridge.sources.openscenario.world import Entity, World

EntityTest = Callable[[Entity], bool]
_DIRECTIONS = ("longitudinal", "lateral", "vertical")
_ANGLES = ("heading", "pitch", "roll")


def _direction(node: ScenarioNode) -> int | None:
    return _DIRECTIONS.index(node.choice("direction", _DIRECTIONS)) if node.has("direction") else None


def _seen_by(entity: Entity, vector: list[float]) -> Point:
    return *rotated(vector[0], vector[1], -entity.state.place.heading), vector[2]


def _velocity(entity: Entity, step_s: float) -> list[float]:
    """In the world: its speed, the way that it went in the last step."""
    place, speed = entity.state.place, entity.state.speed
    if entity.earlier and (gone_m := math.dist(place[:2], entity.earlier[0][:2])) > 1e-9:
        return [
            (now - before) / gone_m * abs(speed) for now, before in zip(place[:3], entity.earlier[0][:3], strict=True)
        ]
    climb = (place.z - entity.earlier[0].z) / step_s if entity.earlier else 0.0
    return [*rotated(speed, 0.0, place.heading), climb]


def read_speed(node: ScenarioNode, world: World) -> EntityTest:
    holds, axis = read_comparison(node), _direction(node)
    if not axis:
        return lambda entity: holds(entity.state.speed)
    return lambda entity: holds(_seen_by(entity, _velocity(entity, world.step_s))[axis])


def read_relative_speed(node: ScenarioNode, world: World) -> EntityTest:
    other, holds, axis = world.entity(node), read_comparison(node), _direction(node)

    def test(entity: Entity) -> bool:
        if axis is None:
            return holds(entity.state.speed - other.state.speed)
        own, theirs = (_seen_by(entity, _velocity(one, world.step_s)) for one in (entity, other))
        return holds(own[axis] - theirs[axis])

    return lambda entity: other.present and test(entity)


def read_acceleration(node: ScenarioNode, world: World) -> EntityTest:
    holds, axis = read_comparison(node), _direction(node)
    # From version 1.2 no direction means the total. That is never negative, so a negative value can only mean braking.
    if axis == 0 or (axis is None and (node.document.minor_version < 2 or node.number("value") < 0)):
        return lambda entity: holds(entity.state.acceleration)

    def test(entity: Entity) -> bool:
        left = up = 0.0
        if len(entity.earlier) == 2:
            tracks = zip(entity.state.place[:3], *(place[:3] for place in entity.earlier), strict=True)
            _, left, up = _seen_by(entity, [(now - 2 * last + first) / world.step_s**2 for now, last, first in tracks])
        parts = (entity.state.acceleration, round(left, 6), round(up, 6))
        return holds(math.hypot(*parts) if axis is None else parts[axis])

    return test


def _frame(entity: Entity, system: str) -> Place | None:
    """What an entity's angles count from; None if it has no such system just now."""
    place, control = entity.state.place, entity.on_path
    if system in ("road", "lane"):
        if place.spot is None:
            return None
        spot = place.spot._replace(facing=1 if system == "road" else place.spot.road.traffic_direction(place.spot.lane))
        return place_on_road(spot, road_heading(spot) if system == "road" else lane_heading(spot))
    if system == "trajectory":
        if control is None or control.path is None:
            return None
        return Place(0.0, 0.0, 0.0, control.path.courses[control.path.segment(control.run_m())[0]])
    return place if system == "entity" else Place(0.0, 0.0, 0.0, 0.0)


def read_angle(node: ScenarioNode, world: World) -> EntityTest:
    """An AngleCondition, or a RelativeAngleCondition, which takes the other entity's angle away."""
    axis = _ANGLES.index(node.choice("angleType", _ANGLES))
    wanted, tolerance = node.number("angle"), node.number("angleTolerance", least=0)
    other = world.entity(node) if node.tag == "RelativeAngleCondition" else None
    system = node.choice("coordinateSystem", SYSTEMS, "entity" if other else "world")

    def angle(entity: Entity) -> float:
        frame = _frame(entity, "world" if other and system == "entity" else system)
        return entity.state.place[3:6][axis] - frame[3:6][axis] if frame and entity.present else math.nan

    def test(entity: Entity) -> bool:
        return (
            abs(math.remainder(angle(entity) - (angle(other) if other else 0.0) - wanted, math.tau)) <= tolerance + 1e-9
        )

    return test
