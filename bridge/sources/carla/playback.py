"""Plays a scenario in a running CARLA: our player decides the motion, and the simulator supplies the rest."""

import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from bridge.scene import Origin, Poses, Rig, Scene, Weather
from bridge.scene.frames import Sampler, check_size, scene_of_frames
from bridge.scene.poses import quaternion_from_euler
from bridge.scene.timing import check_timing
from bridge.sources.carla.actors import CarlaBox, Description, body_of, size_text
from bridge.sources.carla.blueprints import find_blueprint
from bridge.sources.carla.connection import SimulatorError, connect, import_carla, simulator_calls
from bridge.sources.carla.hook import Hook
from bridge.sources.carla.owner import Owner, step_for, transform_of
from bridge.sources.carla.remarks import Remarks
from bridge.sources.carla.signals import held_signals
from bridge.sources.carla.weather import weather_to_carla
from bridge.sources.opendrive import vector_map
from bridge.sources.opendrive.towns import GENERATED_WORLD, town_name
from bridge.sources.openscenario import Player
from bridge.sources.openscenario.recording import OPEN_ENDED_S
from bridge.sources.openscenario.world import Entity, State
from generator.errors import InputError

LOAD_TIMEOUT_S = 120.0
_SPAWN_HEIGHT_M, _SPAWN_SPACING_M = 100.0, 10.0
_TRY_MAP = """
import math, sys, carla
points = carla.Map("trial", sys.stdin.buffer.read().decode()).generate_waypoints(5.0)
sys.exit(not points or not all(math.isfinite(point.transform.location.length()) for point in points))
"""


def play_in_carla(
    path: Path,
    *,
    rig: Rig,
    host: str,
    port: int,
    timeout_s: float,
    fps: float = 10.0,
    seconds: float | None = None,
    map_file: Path | None = None,
    ego: str | None = None,
) -> Scene:
    """The scene as CARLA reports it, with its blueprints' boxes, its parked vehicles and its lights."""
    check_timing(fps, seconds)
    player = Player(path, map_file=map_file)
    hero, world = player.find_ego(ego), player.world
    if not hero.present:
        raise InputError(f"the ego {hero.name!r} has no position in <Init>; choose another with --ego", path)
    if world.network.file is None:
        raise InputError("has no road network for CARLA to load; give one with --map", path)
    client = connect(host, port, timeout_s)
    loaded = load_world(client, world.network.file, timeout_s)
    sampler, frames, boxes = Sampler(fps, seconds or OPEN_ENDED_S), [], 0
    with held_signals() as stopped, Owner(client, step_for(fps)) as owner:
        stage = Stage(owner, player, step_for(fps))
        stage.show(player.states())
        hero_id = str(stage.actors[hero][0].id)
        with Hook(client, ego=hero_id, rig=rig, timeout_s=timeout_s, advance=stage.advance, stopped=stopped) as hook:
            for tick in tqdm(hook, "CARLA", leave=False, unit="tick", disable=None):
                for frame in sampler.push(tick):
                    frames.append(frame)
                    check_size(len(frames), boxes := boxes + len(frame.boxes), path)
                if sampler.is_done:
                    break
    if stopped():
        raise KeyboardInterrupt
    if not frames:
        raise SimulatorError(f"CARLA gave no frame: {hook.ending}")
    notes = [loaded, *world.notes, *stage.notes.sentences(), *hook.origin.notes]
    if hook.ending not in (None, "the scenario ended"):
        notes.append(f"The scene ends early: {hook.ending}.")
    elif sampler.is_done and seconds is None:
        notes.append(f"The scene was cut at {OPEN_ENDED_S:g} s; --seconds sets the length.")
    if hook.observer.network.roads.keys() != world.network.roads.keys():
        notes.append(f"CARLA's {hook.observer.town} has other roads than {world.network.file.name}.")
    scene = scene_of_frames(frames, fps, rig)
    origin = Origin(player.files, hero.name, (*world.repairs, *hook.origin.repairs), tuple(notes))
    hd_map = vector_map(hook.observer.network, scene.ego.position)
    # The scenario's own weather says more than CARLA's can: it may snow.
    return replace(scene, map=hd_map, weather=tuple(world.weather), origin=origin)


def load_world(client: Any, map_file: Path, timeout_s: float) -> str:
    """Loads the town that the file is named after, or builds a world from the file. Returns a sentence saying which."""
    with simulator_calls("listing its towns"):
        towns = {town_name(name).casefold(): town_name(name) for name in client.get_available_maps()}
    town = towns.get(map_file.stem.casefold())
    client.set_timeout(max(timeout_s, LOAD_TIMEOUT_S))
    try:
        with simulator_calls(f"loading {map_file.stem}"):
            if town not in (None, GENERATED_WORLD):
                client.load_world(town, reset_settings=False)
                return f"CARLA loaded its town {town}."
            # By default CARLA puts walls along the roads.
            parameters = import_carla().OpendriveGenerationParameters()
            parameters.wall_height = 0.0
            client.generate_opendrive_world(_safe_opendrive(map_file), parameters, reset_settings=False)
            return f"CARLA generated a world from {map_file.name}."
    finally:
        client.set_timeout(timeout_s)


def _safe_opendrive(map_file: Path) -> str:
    """CARLA's parser crashes on some valid files, in the server as in the client, so a spare process tries it first."""
    text = map_file.read_text(encoding="utf-8-sig", errors="replace")
    trial = subprocess.run([sys.executable, "-c", _TRY_MAP], input=text.encode(), capture_output=True, check=False)
    if trial.returncode:
        raise InputError("CARLA's OpenDRIVE parser crashes on it or finds no sound lane; use --sim builtin", map_file)
    return text


class Stage:
    """Keeps one actor, with its physics off, where the player has each entity."""

    def __init__(self, owner: Owner, player: Player, step_s: float) -> None:
        self.actors: dict[Entity, tuple[Any, np.ndarray]] = {}
        """Each with its [4, 4] entity_from_actor."""
        self.notes = Remarks()
        self._owner, self._player, self._step_s, self._steps = owner, player, step_s, 0
        self._weather: Weather | None = None
        with simulator_calls("reporting its weather"):
            before = owner.world.get_weather()
        owner.at_exit("put its weather back", lambda: owner.world.set_weather(before))

    def advance(self) -> int | None:
        """Ticks to the scenario's next step and returns the frame, or None at the scenario's end."""
        states = self._player.play_to(self._steps * self._step_s)
        if states is None:
            return None
        self._steps += 1
        self.show(states)
        return self._owner.tick()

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
            actor, entity_from_actor = self.actors[entity]
            commands.append(carla.command.ApplyTransform(actor.id, transform_of(world_from_entity @ entity_from_actor)))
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
        box = repaired.box if repaired else box
        self.notes.add(f"CARLA's {type_id}, {size_text(box.size)}, plays", entity.name)
        # The two boxes share their centre in plan, and the actor stands on the ground.
        (x, y, _), (own_x, own_y, own_z, *_) = entity.body.centre, box.pose
        entity_from_actor = np.eye(4)
        lift_m = box.size[2] / 2 - own_z if type_id.startswith("walker.") else 0.0
        entity_from_actor[:3, 3] = x - own_x, y + own_y, lift_m
        return actor, entity_from_actor

    def _blueprint(self, entity: Entity) -> str:
        """The one nearest in size among those of the entity's class, or failing that of its kind."""
        body = entity.body
        kind = "walker." if body.category == "pedestrian" else "vehicle." if body.is_vehicle else "static."
        offered = [blueprint.id for blueprint in self._owner.library.filter(kind + "*")]
        ranked = [
            (listed.category != body.category, math.dist(listed.size, body.size), type_id)
            for type_id in offered
            if (listed := find_blueprint(type_id))
        ]
        if not ranked:
            raise SimulatorError(f"CARLA has no {kind}* blueprint of known size to play {entity.name}")
        return min(ranked)[2]
