"""The actions that choose an entity's way through junctions. Each is over at once; the route stays with the entity."""

from functools import partial

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.positions import read_position, spot_of
from bridge.sources.openscenario.routes import Route, plan_route, random_route, read_route
from bridge.sources.openscenario.world import Entity, World


def _assign(entity: Entity, route: Route) -> None:
    spot = entity.state.place.spot
    entity.route = route.from_road(spot.road) if spot else route


def read_assign_route_action(node: ScenarioNode, world: World) -> PrivateAction:
    route = read_route(node.child(), world.network.links, partial(read_position, world=world))
    return lambda entity: _assign(entity, route().joined_from(entity.state.place.spot, world.network.links))


def read_acquire_position_action(node: ScenarioNode, world: World) -> PrivateAction:
    goal, links = read_position(node.child("Position"), world), world.network.links
    return lambda entity: _assign(entity, plan_route(node, links, [spot_of(entity, node, world), goal().spot]))


def read_random_route_action(node: ScenarioNode, world: World) -> PrivateAction:
    # Seeded by who and when, so that one file always gives one scene.
    return lambda entity: _assign(
        entity, random_route(world.network.links, spot_of(entity, node, world), f"{entity.name} {world.time_s}")
    )
