"""Reads <Entities>: the objects, their trailers, and selections of them."""

from dataclasses import replace
from functools import partial

from bridge.sources.openscenario.actions.instant import couple, note_controller
from bridge.sources.openscenario.bodies import MIN_SIZE_M, Body, body_node, read_body, read_object_type
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.world import Entity, World

MAX_ENTITIES = 10_000
_STAND_IN = Body("other", (0.0, 0.0, 0.0), (1.0, 1.0, 1.0))


def read_entities(node: ScenarioNode, world: World) -> None:
    nodes = [child.resolved("ScenarioObject", "EntitySelection") for child in node.children()]
    objects = [source for source in nodes if source.tag == "ScenarioObject"]
    if not 0 < len(objects) <= MAX_ENTITIES:
        raise node.error(f"a scenario needs from 1 to {MAX_ENTITIES} entities, and this has {len(objects)}")
    couplings: list[tuple[ScenarioNode, Entity, str]] = []
    for source in objects:
        _add(source, source.text("name"), world, couplings)
    for source, tractor, name in couplings:
        trailer = world.entities[name] if name in world.entities else world.entity(source)
        source.attempt(partial(couple, source, tractor, trailer), None)
    for source in nodes:
        if source.tag == "EntitySelection":
            types = {read_object_type(kind) for kind in source.children("Members/ByType")}
            by_type = [entity for entity in world.entities.values() if entity.body.object_type in types]
            world.selections[source.text("name")] = world.members(source.children("Members/EntityRef")) + by_type


def _add(source: ScenarioNode, name: str, world: World, couplings: list[tuple[ScenarioNode, Entity, str]]) -> None:
    if name in world.entities:
        raise source.error(f"two entities are named {name!r}")
    if len(world.entities) >= MAX_ENTITIES:
        raise source.error(f"with their trailers, the entities are over the limit of {MAX_ENTITIES}")
    node = source.attempt(partial(body_node, source), None)
    body = source.attempt(partial(read_body, node), _STAND_IN) if node else _STAND_IN
    if min(body.size) < MIN_SIZE_M:
        world.repair(f"{name}'s box was flat, and was made {MIN_SIZE_M:g} m thick.")
        length, width, height = (max(side, MIN_SIZE_M) for side in body.size)
        body = replace(body, size=(length, width, height))
    entity = world.entities[name] = Entity(name, body)
    for controller in source.children("ObjectController"):
        note_controller(controller, entity, world)
    for trailer in node.children("Trailer/*") if node else ():
        if trailer.tag != "TrailerRef":
            # One catalog entry may give many vehicles their trailers, so each is named after its tractor.
            couplings.append((trailer, entity, f"{name}+"))
            _add(trailer.resolved("Trailer"), f"{name}+", world, couplings)
            world.aliases.setdefault(trailer.text("name", f"{name}+"), world.entities[f"{name}+"])
        elif trailer.text("entityRef"):
            couplings.append((trailer, entity, trailer.text("entityRef")))
