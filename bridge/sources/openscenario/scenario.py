"""Reads a whole scenario, ready to be played."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bridge.sources.opendrive import RoadNetwork, read_road_network
from bridge.sources.openscenario.actions.instant import note_controller
from bridge.sources.openscenario.bodies import MIN_SIZE_M, Body, read_body
from bridge.sources.openscenario.document import ScenarioNode, read_document
from bridge.sources.openscenario.initial import read_init
from bridge.sources.openscenario.stories import read_storyboard
from bridge.sources.openscenario.storyboard import Element
from bridge.sources.openscenario.values import VALUE_TYPES, read_value
from bridge.sources.openscenario.world import STEP_S, Entity, Variable, World
from generator.errors import InputError

MAX_ENTITIES = 10_000
_STAND_IN = Body("other", (0.0, 0.0, 0.0), (1.0, 1.0, 1.0))


@dataclass(frozen=True)
class Scenario:
    world: World
    perform_init: Callable[[], None]
    storyboard: Element


def unsupported_elements(
    path: str | Path, *, map_file: str | Path | None = None, parameters: Mapping[str, str] | None = None
) -> list[InputError]:
    """Every element that keeps a scenario from loading, by file and line; empty if there is none.

    A fault that leaves the rest unreadable, such as broken XML or a missing map, ends the search and is listed too.
    """
    problems: list[InputError] = []
    try:
        root = read_document(Path(path), parameters)
        problems = root.document.problems
        assemble(root, map_file, STEP_S)
    except InputError as error:
        problems.append(error)
    return sorted({str(error): error for error in problems}.values(), key=lambda e: (str(e.file), e.place or 0))


def assemble(root: ScenarioNode, map_file: str | Path | None, step_s: float) -> Scenario:
    """The result may be played only if the document has no `problems` afterwards."""
    storyboard = root.child("Storyboard")
    world = World(_read_network(root, map_file), {}, step_s)
    _read_entities(root.child("Entities"), world)
    for node in root.children("VariableDeclarations/VariableDeclaration"):
        value_type = node.choice("variableType", VALUE_TYPES)
        world.variables[node.text("name")] = Variable(value_type, read_value(node, value_type))
    if root.children("RoadNetwork/TrafficSignals/*"):
        world.note("Traffic signal controllers were not run.")
    scenario = Scenario(world, read_init(storyboard.child("Init"), world), read_storyboard(storyboard, world))
    for node in (storyboard, *root.document.entries_used):
        node.list_unread()
    return scenario


def _read_network(root: ScenarioNode, map_file: str | Path | None) -> RoadNetwork:
    if map_file is None:
        node = root.find("RoadNetwork/LogicFile")
        if node is None or not node.text("filepath"):
            return RoadNetwork()
        map_file = node.path("filepath")
        if not map_file.is_file():
            raise node.error(f"the map {map_file} does not exist; name another with --map")
    root.document.files.append(Path(map_file))
    return read_road_network(map_file)


def _read_entities(node: ScenarioNode, world: World) -> None:
    objects = [child.resolved("ScenarioObject") for child in node.children()]
    if not 0 < len(objects) <= MAX_ENTITIES:
        raise node.error(f"a scenario needs from 1 to {MAX_ENTITIES} entities, and this has {len(objects)}")
    for source in objects:
        name, body = source.text("name"), source.attempt(partial(read_body, source), _STAND_IN)
        if name in world.entities:
            raise source.error(f"two entities are named {name!r}")
        if min(body.size) < MIN_SIZE_M:
            world.repair(f"{name}'s box was flat, and was made {MIN_SIZE_M:g} m thick.")
            length, width, height = (max(side, MIN_SIZE_M) for side in body.size)
            body = replace(body, size=(length, width, height))
        entity = world.entities[name] = Entity(name, body)
        for controller in source.children("ObjectController"):
            note_controller(controller, entity, world)
