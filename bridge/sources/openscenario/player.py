"""The steppable player."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

from bridge.sources.openscenario.document import read_document
from bridge.sources.openscenario.follower import Follower
from bridge.sources.openscenario.scenario import assemble
from bridge.sources.openscenario.world import SAME_TIME_S, STEP_S, Driver, Entity, State
from generator.errors import InputError

EgoDriver = Literal["none", "follow"]


class Player:
    """Plays one scenario in fixed steps. Once made, it is at time 0 with the Init actions done.

    A step checks the triggers and then moves every entity, so what fires at a time shows just after that time. Only
    what fires at time 0 shows at once, so that a video does not open with a jump.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        map_file: str | Path | None = None,
        step_s: float = STEP_S,
        parameters: Mapping[str, str] | None = None,
        ego: str | None = None,
        ego_driver: EgoDriver = "none",
    ) -> None:
        """Raises InputError for a broken file, and for anything in it that is not implemented.

        `parameters` override the file's top-level declarations. `ego_driver` drives the entity `find_ego(ego)`.
        """
        if ego_driver not in get_args(EgoDriver):
            raise InputError(f"the ego driver must be one of {', '.join(get_args(EgoDriver))}, not {ego_driver!r}")
        root = read_document(Path(path), parameters)
        scenario = assemble(root, map_file, step_s)
        if root.document.problems:
            raise root.document.problems[0]
        self.world, self._storyboard = scenario.world, scenario.storyboard
        self.files = tuple(dict.fromkeys(root.document.files))
        """The scenario first, then its map and catalogs."""
        self._ego = ego
        self._steps = 0
        scenario.perform_init()
        hero = self.find_ego()
        if ego_driver == "follow":
            hero.cruise = Follower(self.world, hero)
            self.world.note(f"{hero.name} is driven by the lane follower whenever no action sets its speed.")
        elif (hero.has_controller or hero.body.marked_ego) and not (hero.is_paced or hero.state.speed or hero.controls):
            self.world.note(
                f"The file leaves {hero.name} to an outside driver, so it stands still; --ego-driver follow drives it."
            )
        self._check_triggers()

    @property
    def time_s(self) -> float:
        return self.world.time_s

    def find_ego(self, name: str | None = None) -> Entity:
        """The one named; else one marked as the ego or named ego or hero; else the first vehicle; else the first."""
        entities, name = self.world.entities, self._ego if name is None else name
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

    def placed_ego(self, name: str | None = None) -> Entity:
        """`find_ego`, refused unless it is there to carry the cameras from the start."""
        hero = self.find_ego(name)
        if not hero.present:
            cause = f"the ego {hero.name!r} has no position in <Init>; choose another with --ego"
            raise InputError(cause, self.files[0])
        return hero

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
            entity.advance(state)
        self._steps += 1
        self.world.time_s = round(self._steps * self.world.step_s, 9)
        self.world.signals.run_to(self.time_s)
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
        return self.world.states_after(seconds)

    def _check_triggers(self) -> None:
        self._finish_controls()
        self._storyboard.settle()
        self._storyboard.decide()
        self.world.halt_unled()
        self._finish_controls()
        for entity in self.world.entities.values():
            for control in (*entity.controls, entity.cruise) if entity.cruise else entity.controls:
                control.prepare()
        self._checked = True

    def _finish_controls(self) -> None:
        for entity in self.world.entities.values():
            for control in [control for control in entity.controls if control.is_done()] if entity.controls else ():
                control.finish("endTransition")
