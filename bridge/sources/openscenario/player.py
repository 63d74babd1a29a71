"""The steppable player."""

from dataclasses import replace
from pathlib import Path

from bridge.sources.opendrive import RoadNetwork, read_road_network
from bridge.sources.openscenario.actions.instant import note_controller
from bridge.sources.openscenario.bodies import MIN_SIZE_M, read_body
from bridge.sources.openscenario.document import ScenarioNode, read_document
from bridge.sources.openscenario.initial import read_init
from bridge.sources.openscenario.stories import read_storyboard
from bridge.sources.openscenario.values import VALUE_TYPES, read_value
from bridge.sources.openscenario.world import SAME_TIME_S, Driver, Entity, State, Variable, World
from generator.errors import InputError

STEP_S = 0.05
MAX_ENTITIES = 10_000


class Player:
    """Plays one scenario in fixed steps. Once made, it is at time 0 with the Init actions done.

    A step checks the triggers and then moves every entity, so what fires at a time shows just after that time. Only
    what fires at time 0 shows at once, so that a video does not open with a jump.
    """

    def __init__(self, path: str | Path, *, map_file: str | Path | None = None, step_s: float = STEP_S) -> None:
        """Raises InputError for a broken file, and for anything in it that is not implemented."""
        root = read_document(Path(path))
        storyboard = root.child("Storyboard")
        self.world = world = World(_read_network(root, map_file), {}, step_s)
        _read_entities(root.child("Entities"), world)
        for node in root.children("VariableDeclarations/VariableDeclaration"):
            value_type = node.choice("variableType", VALUE_TYPES)
            world.variables[node.text("name")] = Variable(value_type, read_value(node, value_type))
        if root.children("RoadNetwork/TrafficSignals/*"):
            world.note("Traffic signal controllers were not run.")
        perform_init = read_init(storyboard.child("Init"), world)
        self._storyboard = read_storyboard(storyboard, world)
        for node in (storyboard, *root.document.entries_used):
            node.refuse_unread()
        self.files = tuple(dict.fromkeys(root.document.files))
        """The scenario first, then its map and catalogs."""
        self._steps = 0
        perform_init()
        self._check_triggers()

    @property
    def time_s(self) -> float:
        return self.world.time_s

    def find_ego(self, name: str | None = None) -> Entity:
        """The one named; else one marked as the ego or named ego or hero; else the first vehicle; else the first."""
        entities = self.world.entities
        if name is not None:
            found = (
                [entities[name]]
                if name in entities
                else [e for e in entities.values() if e.name.lower() == name.lower()]
            )
            if not found:
                raise InputError(f"there is no entity named {name!r} (known: {', '.join(entities)})", self.files[0])
            return found[0]
        return min(
            entities.values(),
            key=lambda e: (not e.body.marked_ego, e.name.lower() not in ("ego", "hero"), not e.body.is_vehicle),
        )

    def take_over(self, entity: Entity, driver: Driver | None) -> None:
        """From now on `driver` moves the entity, and the storyboard's actions pass it by. None hands it back."""
        entity.stop_controls()
        entity.driver = driver

    def states(self) -> dict[Entity, State]:
        """Of the entities that are there now."""
        return {entity: entity.state for entity in self.world.entities.values() if entity.present}

    def step(self) -> bool:
        """Goes one step on, or returns False and stays if the storyboard has stopped."""
        states = self._look_ahead(self.world.step_s)
        if states is None:
            return False
        for entity, state in states.items():
            if state.at_dead_end:
                self.world.note(f"{entity.name} stopped where its road ends.")
            entity.state = state
        self._steps += 1
        self.world.time_s = round(self._steps * self.world.step_s, 9)
        self._checked = False
        return True

    def play_to(self, time_s: float) -> dict[Entity, State] | None:
        """The states at exactly `time_s`, which must not be in the past; None if the storyboard stops before it.

        Only whole steps are taken, so the times asked for have no effect on the motion.
        """
        if time_s < self.time_s - SAME_TIME_S:
            raise ValueError(f"the player is at {self.time_s:g} s and cannot go back to {time_s:g} s")
        while self.time_s + self.world.step_s <= time_s + SAME_TIME_S:
            if not self.step():
                return None
        return self._look_ahead(time_s - self.time_s) if time_s - self.time_s > SAME_TIME_S else self.states()

    def _look_ahead(self, seconds: float) -> dict[Entity, State] | None:
        if not self._checked:
            self._check_triggers()
        if self._storyboard.state == "completeState":
            return None
        return {entity: self.world.state_after(entity, seconds) for entity in self.states()}

    def _check_triggers(self) -> None:
        self._finish_controls()
        self._storyboard.settle()
        self._storyboard.decide()
        self._finish_controls()
        self._checked = True

    def _finish_controls(self) -> None:
        for entity in self.world.entities.values():
            for control in [control for control in entity.controls if control.is_done()]:
                control.finish("endTransition")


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
        name, body = source.text("name"), read_body(source)
        if name in world.entities:
            raise source.error(f"two entities are named {name!r}")
        if min(body.size) < MIN_SIZE_M:
            world.repair(f"{name}'s box was flat, and was made {MIN_SIZE_M:g} m thick.")
            length, width, height = (max(side, MIN_SIZE_M) for side in body.size)
            body = replace(body, size=(length, width, height))
        entity = world.entities[name] = Entity(name, body)
        for controller in source.children("ObjectController"):
            note_controller(controller, entity, world)
