"""Mirrors the entities of a running scenario as actors in CARLA."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bridge.scene import Poses, Weather
from bridge.scene.poses import quaternion_from_euler
from bridge.sources.carla.actors import CarlaBox, Description, body_of, size_text
from bridge.sources.carla.blueprints import find_blueprint
from bridge.sources.carla.connection import SimulatorError, import_carla, simulator_calls
from bridge.sources.carla.owner import Owner, transform_of
from bridge.sources.carla.remarks import Remarks
from bridge.sources.carla.stage_lights import StageLights
from bridge.sources.carla.weather import weather_to_carla
from bridge.sources.openscenario import Player
from bridge.sources.openscenario.bodies import body_node
from bridge.sources.openscenario.document import read_document
from bridge.sources.openscenario.world import Entity, State

_SPAWN_HEIGHT_M, _SPAWN_SPACING_M = 100.0, 10.0
_HIDING_DEPTH_M = 500.0


class Stage:
    """Keeps one actor, with its physics off, where the player has each entity."""

    def __init__(
        self, owner: Owner, player: Player, step_s: float, parameters: Mapping[str, str] | None = None
    ) -> None:
        """`parameters` are those that the player was given."""
        self.actors: dict[Entity, tuple[Any, np.ndarray]] = {}
        """Each with its [4, 4] entity_from_actor."""
        self.boxes: dict[Entity, CarlaBox] = {}
        self.released: set[Entity] = set()
        """Those whose actors are left to CARLA's physics."""
        self.notes = Remarks()
        self.frame, self.time_s = -1, 0.0
        """CARLA's number for the latest step, and the scenario's time at it."""
        self._owner, self._player, self._step_s, self._steps = owner, player, step_s, 0
        self._models = _models(player.files[0], parameters)
        self._ego = player.find_ego()
        self._weather: Weather | None = None
        self._lights = StageLights(owner, self.notes)
        with simulator_calls("reporting its weather"):
            before = owner.world.get_weather()
        owner.at_exit("put its weather back", lambda: owner.world.set_weather(before))

    def advance(self) -> int | None:
        """Ticks to the scenario's next step and returns the frame, or None at the scenario's end."""
        self.time_s = self._steps * self._step_s
        states = self._player.play_to(self.time_s)
        if states is None:
            return None
        self._steps += 1
        self.show(states)
        self.frame = self._owner.tick()
        return self.frame

    def show(self, states: dict[Entity, State]) -> None:
        carla, owner, commands = import_carla(), self._owner, []
        for entity in [entity for entity in self.actors if entity not in states]:
            owner.destroy(self.actors.pop(entity)[0])
        for entity, state in states.items():
            place = state.place
            turn = quaternion_from_euler([place.heading], place.pitch, place.roll)
            world_from_entity = Poses(np.array([place[:3]]), turn).matrices()[0]
            if entity not in self.actors:
                self.actors[entity] = self._spawn(entity, world_from_entity)
            if entity in self.released:
                continue
            actor, entity_from_actor = self.actors[entity]
            if not (entity.visible or entity is self._ego):
                # Not destroyed, so that it comes back with the same id.
                world_from_entity[2, 3] -= _HIDING_DEPTH_M
            commands.append(carla.command.ApplyTransform(actor.id, transform_of(world_from_entity @ entity_from_actor)))
        self._lights.show(self._player.world.signals.states)
        with simulator_calls("moving the actors"):
            for response in owner.client.apply_batch_sync(commands):
                if response.error:
                    raise RuntimeError(response.error)
            if (weather := self._player.world.weather[-1][1]) != self._weather:
                self._weather = weather
                owner.world.set_weather(carla.WeatherParameters(**weather_to_carla(weather)))

    def _spawn(self, entity: Entity, world_from_entity: np.ndarray) -> tuple[Any, np.ndarray]:
        type_id, aloft = self._blueprint(entity), world_from_entity.copy()
        # CARLA refuses a spawn that touches anything, so it is made in the air and then put in its place.
        aloft[2, 3] += _SPAWN_HEIGHT_M + _SPAWN_SPACING_M * len(self.actors)
        actor = self._owner.spawn(type_id, {"role_name": entity.name}, transform_of(aloft))
        if actor is None:
            raise SimulatorError(f"CARLA found something in the way of {entity.name}, even high above the road")
        with simulator_calls(f"setting up {entity.name}"):
            actor.set_simulate_physics(False)
            box = CarlaBox.of(actor.bounding_box)
        repaired = body_of(Description(actor.id, type_id), box, Remarks())
        box = self.boxes[entity] = repaired.box if repaired else box
        self.notes.add(f"Played by CARLA's {type_id}, {size_text(box.size)}", entity.name)
        # The two boxes share their centre in plan, and the actor stands on the ground.
        (x, y, _), (own_x, own_y, own_z, *_) = entity.body.centre, box.pose
        entity_from_actor = np.eye(4)
        lift_m = box.size[2] / 2 - own_z if type_id.startswith("walker.") else 0.0
        entity_from_actor[:3, 3] = x - own_x, y + own_y, lift_m
        return actor, entity_from_actor

    def _blueprint(self, entity: Entity) -> str:
        """The one that the scenario names; else the nearest in size of the entity's class, or of its kind."""
        body = entity.body
        kind = "walker." if body.category == "pedestrian" else "vehicle." if body.is_vehicle else "static."
        offered = [blueprint.id for blueprint in self._owner.library.filter(kind + "*")]
        if named := self._models.get(entity.name, set()).intersection(offered):
            return min(named)
        ranked = [
            (listed.category != body.category, math.dist(listed.size, body.size), type_id)
            for type_id in offered
            if (listed := find_blueprint(type_id))
        ]
        if not ranked:
            raise SimulatorError(f"CARLA has no {kind}* blueprint of known size to play {entity.name}")
        return min(ranked)[2]


def _models(scenario: Path, parameters: Mapping[str, str] | None) -> dict[str, set[str]]:
    """By entity: what its file calls its model. Scenarios written for CARLA put a blueprint's id there."""
    return {
        entity.text("name"): {body_node(entity).text(key, "") for key in ("name", "model", "model3d")}
        for entity in read_document(scenario, parameters).children("Entities/ScenarioObject")
    }
