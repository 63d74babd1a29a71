"""The standard's position types. Each is read into a function, since relative ones depend on when they are used."""

from collections.abc import Callable

from bridge.sources.opendrive.plan_view import MAX_COORDINATE_M, MAX_ROAD_LENGTH_M, rotated
from bridge.sources.opendrive.road import Road
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.lane_travel import Spot, advance, lane_beside
from bridge.sources.openscenario.places import Place, lane_heading, place_in_world, place_on_road, road_heading
from bridge.sources.openscenario.world import Entity, World

Position = Callable[[], Place]
_ROAD_END_SLACK_M = 0.01
_HEIGHT_SLACK_M = 0.1
_ALOFT_M = 0.5


def read_position(node: ScenarioNode, world: World) -> Position:
    """From an element such as <Position>, which holds one position of any type."""
    typed = node.child()
    return typed.pick(_POSITIONS)(typed, world)


def states_heading(node: ScenarioNode) -> bool:
    typed = node.child()
    return typed.has("h") or typed.find("Orientation") is not None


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


class _Orientation:
    """An optional <Orientation>, or a <WorldPosition>'s own angles."""

    def __init__(self, node: ScenarioNode | None) -> None:
        self._heading, self._pitch, self._roll = (node.number(name, 0.0) if node else 0.0 for name in "hpr")
        self.is_stated = node is not None
        self.is_relative = node is None
        if node is not None and node.tag == "Orientation":
            default = "relative" if node.document.minor_version >= 3 else "absolute"
            self.is_relative = node.choice("type", ("absolute", "relative"), default) == "relative"

    def heading(self, reference: float) -> float:
        return self._heading + reference * self.is_relative

    def tilted(self, place: Place) -> Place:
        """An angle of 0 is taken as not stated, and leaves the body lying on the road."""
        pitch = self._pitch + place.pitch * (self.is_relative or not self._pitch)
        return place._replace(pitch=pitch, roll=self._roll + place.roll * (self.is_relative or not self._roll))

    def on_road(self, spot: Spot, reference: float) -> Place:
        return self.tilted(place_on_road(spot, self.heading(reference)))


def _metres(node: ScenarioNode, name: str, default: float | None = None, most: float = MAX_ROAD_LENGTH_M) -> float:
    return node.number(name, default, least=-most, most=most)


def _world(node: ScenarioNode, world: World) -> Position:
    x, y, z = (_metres(node, name, 0.0 if name == "z" else None, MAX_COORDINATE_M) for name in "xyz")
    orientation = _Orientation(node)
    place = orientation.tilted(place_in_world(world.network, x, y, z, orientation.heading(0.0)))
    place = _at_height(place, z, world) if z else place
    return lambda: place


def _at_height(place: Place, z: float, world: World) -> Place:
    """A height well above the road is meant, as for a gantry. Any other is a rough guess at the road's."""
    if z - place.z > _ALOFT_M:
        return place._replace(z=z)
    if abs(z - place.z) > _HEIGHT_SLACK_M:
        world.repair("Positions under a road or just above it were put on its surface.")
    return place


def _relative_to_entity(node: ScenarioNode, world: World) -> Position:
    entity, orientation = world.entity(node), _Orientation(node.find("Orientation"))
    dx, dy, dz = _metres(node, "dx"), _metres(node, "dy"), _metres(node, "dz", 0.0)

    def position() -> Place:
        base = world.state_of(entity, node).place
        x, y = rotated(dx, dy, base.heading if node.tag == "RelativeObjectPosition" else 0.0)
        place = place_in_world(world.network, base.x + x, base.y + y, base.z + dz, orientation.heading(base.heading))
        return orientation.tilted(_at_height(place, base.z + dz, world) if dz else place)

    return position


def _road_and_s(node: ScenarioNode, world: World) -> tuple[Road, float]:
    road, s = node.lookup("roadId", world.network.roads, "road"), node.number("s")
    if not -_ROAD_END_SLACK_M <= s <= road.length + _ROAD_END_SLACK_M:
        raise node.error(f"s={s:g} is not on road {road.id!r}, which is {road.length:g} m long")
    return road, min(max(s, 0.0), road.length)


def _road(node: ScenarioNode, world: World) -> Position:
    spot = Spot.at(*_road_and_s(node, world), _metres(node, "t"), 1)
    place = _Orientation(node.find("Orientation")).on_road(spot, road_heading(spot))
    return lambda: place


def _beside_middle(spot: Spot, offset: float, orientation: _Orientation, facing: int) -> Place:
    """A relative heading counts from `facing`."""
    spot = spot._replace(t=spot.section.centre(spot.lane, spot.s) + offset, facing=facing)
    return orientation.on_road(spot, lane_heading(spot))


def _lane(node: ScenarioNode, world: World) -> Position:
    spot = in_lane(Spot.at(*_road_and_s(node, world), 0.0, 1), node.integer("laneId"), node)
    offset, orientation = _metres(node, "offset", 0.0), _Orientation(node.find("Orientation"))
    place = _beside_middle(spot, offset, orientation, spot.road.traffic_direction(spot.lane))
    return lambda: place


def _ahead(spot: Spot, ds: float, node: ScenarioNode, world: World, *, along_reference: bool = True) -> Spot:
    """`ds` in the direction of s. The result faces the way that this direction goes on."""
    spot, went_on = advance(world.network.links, spot._replace(facing=1), ds, along_reference=along_reference)
    if not went_on:
        world.repair(f"The position on line {node.line} lay beyond the end of road {spot.road.id}, and was put there.")
    return spot


def _relative_road(node: ScenarioNode, world: World) -> Position:
    entity, orientation = world.entity(node), _Orientation(node.find("Orientation"))
    ds, dt = _metres(node, "ds"), _metres(node, "dt")

    def position() -> Place:
        spot = _ahead(spot_of(entity, node, world), ds, node, world)
        spot = spot._replace(t=spot.t + spot.facing * dt).retied()
        return orientation.on_road(spot, road_heading(spot))

    return position


def _relative_lane(node: ScenarioNode, world: World) -> Position:
    entity, orientation = world.entity(node), _Orientation(node.find("Orientation"))
    lanes, offset, by_lane = node.integer("dLane"), _metres(node, "offset", 0.0), node.has("dsLane")
    ds = _metres(node, "dsLane" if by_lane else "ds", 0.0)

    def position() -> Place:
        base = spot_of(entity, node, world).retied()
        base = base._replace(t=base.t - base.offset)
        spot = _ahead(base, ds * base.facing if by_lane else ds, node, world, along_reference=not by_lane)
        spot = in_lane(spot, lane_beside(spot.lane, spot.facing * lanes), node)
        # With no orientation it goes with its lane's traffic if the reference does, and against it if not.
        facing = spot.road.traffic_direction(spot.lane) * base.road.traffic_direction(base.lane) * base.facing
        return _beside_middle(spot, spot.facing * offset, orientation, spot.facing if orientation.is_stated else facing)

    return position


_POSITIONS: dict[str, Callable[[ScenarioNode, World], Position]] = {
    "WorldPosition": _world,
    "RelativeWorldPosition": _relative_to_entity,
    "RelativeObjectPosition": _relative_to_entity,
    "RoadPosition": _road,
    "RelativeRoadPosition": _relative_road,
    "LanePosition": _lane,
    "RelativeLanePosition": _relative_lane,
}
