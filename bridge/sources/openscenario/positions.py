"""The standard's position types. Each is read into a function, since relative ones depend on when they are used."""

from collections.abc import Callable
from functools import partial

from bridge.sources.opendrive.plan_view import MAX_COORDINATE_M, MAX_ROAD_LENGTH_M, rotated
from bridge.sources.opendrive.road import Road
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.lane_travel import Spot, advance, lane_beside
from bridge.sources.openscenario.orientation import Orientation
from bridge.sources.openscenario.places import (
    Place,
    Position,
    lane_heading,
    place_in_world,
    place_on_road,
    road_heading,
    shifted,
)
from bridge.sources.openscenario.routes import read_route
from bridge.sources.openscenario.trajectories import Trajectory
from bridge.sources.openscenario.world import Entity, World

_ROAD_END_SLACK_M = 0.01
_HEIGHT_SLACK_M = 0.1
_ALOFT_M = 0.5


def read_position(node: ScenarioNode, world: World) -> Position:
    """From an element such as <Position>, which holds one position of any type."""
    typed = node.child()
    return typed.pick(_POSITIONS)(typed, world)


def spot_of(entity: Entity, node: ScenarioNode, world: World) -> Spot:
    """For an element that needs the entity to be at a road."""
    spot = world.state_of(entity, node).place.spot
    if spot is None:
        raise node.error(f"<{node.tag}> needs {entity.name!r} to be on a road, and at {world.time_s:g} s it is not")
    return spot


def in_lane(spot: Spot, lane: int, node: ScenarioNode) -> Spot:
    """The same point, tied to another lane."""
    if lane not in spot.section.lanes:
        raise node.error(f"road {spot.road.id!r} has no lane {lane} at s={spot.s:g}")
    return spot._replace(lane=lane)


def _metres(node: ScenarioNode, name: str, default: float | None = None, most: float = MAX_ROAD_LENGTH_M) -> float:
    return node.number(name, default, least=-most, most=most)


def _leftward(node: ScenarioNode, name: str, default: float | None = None, most: float = MAX_ROAD_LENGTH_M) -> float:
    """A y or a t, which CARLA's dialect counts the other way."""
    return _metres(node, name, default, most) * (-1 if node.document.is_carla else 1)


def offset_along_t(node: ScenarioNode, offset: float, spot: Spot) -> float:
    """A lane offset. CARLA's dialect counts it to the right of the lane's traffic."""
    return -offset * spot.road.traffic_direction(spot.lane) if node.document.is_carla else offset


def _world(node: ScenarioNode, world: World) -> Position:
    x, y = _metres(node, "x", None, MAX_COORDINATE_M), _leftward(node, "y", None, MAX_COORDINATE_M)
    z = _metres(node, "z", 0.0, MAX_COORDINATE_M)
    # The map's own coordinates are meant, so they move with it.
    orientation, offset = Orientation(node), world.network.offset
    x, y = rotated(x + offset.x, y + offset.y, offset.heading)
    place = place_in_world(world.network, x, y, z + offset.z, orientation.heading(0.0) + offset.heading)
    place = orientation.tilted(_at_height(place, z + offset.z if z else None, node, world))
    return lambda: place


def _at_height(place: Place, z: float | None, node: ScenarioNode, world: World) -> Place:
    """A height well above the road is meant, as for a gantry; so is any beside it. Others are guesses at the road's."""
    if place.spot is None:
        return place
    ground = place._replace(z=place_on_road(place.spot, place.heading).z)
    # In CARLA's dialect z is only the height from which an actor is dropped.
    if z is None or node.document.is_carla:
        return ground
    if z - ground.z > _ALOFT_M:
        return ground.raised(z - ground.z)
    if abs(z - place.z) > _HEIGHT_SLACK_M:
        world.repair("Positions under a road or just above it were put on its surface.")
    return place


def _relative_to_entity(node: ScenarioNode, world: World) -> Position:
    entity, orientation = world.entity(node), Orientation(node)
    dx, dy, dz = _metres(node, "dx"), _leftward(node, "dy"), _metres(node, "dz", 0.0)

    def position() -> Place:
        base = world.state_of(entity, node).place
        x, y, z = dx, dy, dz
        if node.tag == "RelativeObjectPosition" and not node.document.is_carla:
            y, z = rotated(y, z, base.roll)
            z, x = rotated(z, x, base.pitch)
            x, y = rotated(x, y, base.heading)
        place = place_in_world(world.network, base.x + x, base.y + y, base.z + z, orientation.heading(base.heading))
        place = _at_height(place, base.z + z if dz else None, node, world)
        return orientation.tilted(place.raised(0.0, *base.extra[1:]) if orientation.is_relative else place)

    return position


def _road_and_s(node: ScenarioNode, world: World) -> tuple[Road, float]:
    road, s = node.lookup("roadId", world.network.roads, "road"), node.number("s")
    # Waypoints and targets only say where to head for.
    is_rough = (
        next(node.element.iterancestors("Waypoint", "AcquirePositionAction", "SynchronizeAction", "Condition"), None)
        is not None
    )
    if not -_ROAD_END_SLACK_M <= s <= road.length + _ROAD_END_SLACK_M:
        cause = f"s={s:g} is not on road {road.id!r}, which is {road.length:g} m long"
        if not is_rough:
            raise node.error(cause)
        node.repair(f"{cause}, so it was put at its end")
    return road, min(max(s, 0.0), road.length)


def _road(node: ScenarioNode, world: World) -> Position:
    spot = Spot.at(*_road_and_s(node, world), _leftward(node, "t"), 1)
    place = Orientation(node).on_road(spot, road_heading(spot))
    return lambda: place


def _beside_middle(spot: Spot, offset: float, orientation: Orientation, facing: int) -> Place:
    """A relative heading counts from `facing`."""
    spot = spot._replace(t=spot.section.centre(spot.lane, spot.s) + offset, facing=facing)
    return orientation.on_road(spot, lane_heading(spot))


def _lane(node: ScenarioNode, world: World) -> Position:
    spot = in_lane(Spot.at(*_road_and_s(node, world), 0.0, 1), node.integer("laneId"), node)
    offset, orientation = _metres(node, "offset", 0.0), Orientation(node)
    place = _beside_middle(
        spot, offset_along_t(node, offset, spot), orientation, spot.road.traffic_direction(spot.lane)
    )
    return lambda: place


def _ahead(
    entity: Entity, spot: Spot, ds: float, node: ScenarioNode, world: World, *, along_reference: bool = True
) -> Spot:
    """`ds` in the direction of s. The result faces the way that this direction goes on."""
    route = world.route_of_placed.entries or entity.route.entries
    spot, went_on = advance(world.network.links, spot._replace(facing=1), ds, route, along_reference=along_reference)
    if not went_on:
        world.repair(f"The position on line {node.line} lay beyond the end of road {spot.road.id}, and was put there.")
    return spot


def _relative_road(node: ScenarioNode, world: World) -> Position:
    entity, orientation = world.entity(node), Orientation(node)
    ds, dt = _metres(node, "ds"), _metres(node, "dt")

    def position() -> Place:
        base = spot_of(entity, node, world)
        spot = _ahead(entity, base, ds, node, world)
        if node.document.is_carla:
            spot = spot._replace(t=spot.t + offset_along_t(node, dt, spot)).retied()
            return orientation.on_road(spot, entity.state.place.heading)
        spot = spot._replace(t=spot.t + dt, facing=1).retied()
        return orientation.on_road(spot, road_heading(spot))

    return position


def _relative_lane(node: ScenarioNode, world: World) -> Position:
    entity, orientation = world.entity(node), Orientation(node)
    lanes, offset, by_lane = node.integer("dLane"), _metres(node, "offset", 0.0), node.has("dsLane")
    ds = _metres(node, "dsLane" if by_lane else "ds", 0.0)

    def position() -> Place:
        base = spot_of(entity, node, world).retied()
        base = base._replace(t=base.t - base.offset)
        sense = base.road.traffic_direction(base.lane) if node.document.is_carla else base.facing if by_lane else 1
        spot = _ahead(entity, base, ds * sense, node, world, along_reference=not by_lane)
        # With dsLane, the sides are the reference entity's too.
        side = spot.facing * (base.facing if by_lane else 1)
        spot = in_lane(spot, lane_beside(spot.lane, side * lanes), node)
        if node.document.is_carla:
            spot = spot._replace(t=spot.section.centre(spot.lane, spot.s) + offset_along_t(node, offset, spot))
            return orientation.on_road(spot, entity.state.place.heading)
        # With no orientation it goes with its lane's traffic if the reference does, and against it if not.
        facing = spot.road.traffic_direction(spot.lane) * base.road.traffic_direction(base.lane) * base.facing
        if orientation.is_stated:
            facing = spot.road.traffic_direction(spot.lane) if by_lane else side
        return _beside_middle(spot, side * offset, orientation, facing)

    return position


def _on_route(node: ScenarioNode, world: World) -> Position:
    route = read_route(node.child("RouteRef/*"), world.network.links, partial(read_position, world=world))
    kinds = ("FromCurrentEntity", "FromRoadCoordinates", "FromLaneCoordinates")
    orientation, inner = Orientation(node), node.child("InRoutePosition/*").resolved(*kinds)
    if inner.tag == "FromCurrentEntity":
        entity = world.entity(inner)

        def where_it_is() -> Place:
            spot = spot_of(entity, inner, world)
            if not any(end.road is spot.road for end in route().entries):
                raise inner.error(f"at {world.time_s:g} s {entity.name!r} is not on the route")
            return orientation.on_road(spot, entity.state.place.heading)

        return where_it_is
    path_s, lane = inner.number("pathS"), inner.integer("laneId") if inner.tag == "FromLaneCoordinates" else None
    left = _metres(inner, "t") if lane is None else _metres(inner, "laneOffset", 0.0)

    def position() -> Place:
        found = route().at(path_s)
        if found is None:
            raise inner.error(f"pathS={path_s:g} is not on the route")
        spot = Spot.at(*found, left, 1)
        if lane is None:
            return orientation.on_road(spot, road_heading(spot))
        return _beside_middle(in_lane(spot, lane, inner), left, orientation, spot.road.traffic_direction(lane))

    return position


def _on_trajectory(node: ScenarioNode, world: World) -> Position:
    trajectory = Trajectory(node.child("TrajectoryRef/*"), partial(read_position, world=world))
    orientation, s, t = Orientation(node), node.number("s"), _metres(node, "t", 0.0)

    def position() -> Place:
        path = trajectory.path()
        if not -_ROAD_END_SLACK_M <= s <= path.length_m + _ROAD_END_SLACK_M:
            node.repair(f"s={s:g} lay beyond the end of a trajectory of {path.length_m:g} m, and was put there")
        place = path.place(world.network, *path.segment(s), left_m=t)
        return orientation.tilted(shifted(world.network, place, 0.0, 0.0, orientation.heading(place.heading)))

    return position


_POSITIONS: dict[str, Callable[[ScenarioNode, World], Position]] = {
    "WorldPosition": _world,
    "RelativeWorldPosition": _relative_to_entity,
    "RelativeObjectPosition": _relative_to_entity,
    "RoadPosition": _road,
    "RelativeRoadPosition": _relative_road,
    "LanePosition": _lane,
    "RelativeLanePosition": _relative_lane,
    "RoutePosition": _on_route,
    "TrajectoryPosition": _on_trajectory,
}
