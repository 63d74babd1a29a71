"""Reads a whole scenario, ready to be played."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bridge.sources.opendrive import RoadNetwork, read_road_network
from bridge.sources.opendrive.towns import find_town
from bridge.sources.openscenario.document import ScenarioNode, read_document
from bridge.sources.openscenario.entities import read_entities
from bridge.sources.openscenario.initial import read_init
from bridge.sources.openscenario.signals import read_signals
from bridge.sources.openscenario.stories import read_storyboard
from bridge.sources.openscenario.storyboard import Element
from bridge.sources.openscenario.values import VALUE_TYPES, Variable, read_value
from bridge.sources.openscenario.world import STEP_S, World
from generator.errors import InputError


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
    world = World(_read_network(root, map_file), {}, step_s, repairs=root.document.repairs)
    read_entities(root.child("Entities"), world)
    for node in root.children("VariableDeclarations/VariableDeclaration"):
        value_type = node.choice("variableType", VALUE_TYPES)
        world.variables[node.text("name")] = Variable(value_type, read_value(node, value_type))
    world.signals = read_signals(root, world.network)
    if root.document.is_carla:
        world.note(
            "Read in CARLA's dialect: left-handed, and with no condition edges. CARLA's physics is not run, "
            "so timing can differ from scenario_runner's."
        )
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
        if not map_file.suffix and not map_file.is_file():
            try:
                map_file = find_town(node.text("filepath"), root.file)
            except InputError as error:
                raise node.error(error.cause) from None
            if not root.document.is_carla:
                node.repair("the map is a CARLA town, but with no 'CARLA:' in the header the file is read as standard")
        if not map_file.is_file():
            raise node.error(f"the map {map_file} does not exist; name another with --map")
    root.document.files.append(Path(map_file))
    return read_road_network(map_file)
