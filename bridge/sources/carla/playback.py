"""Plays a scenario in a running CARLA: our player decides the motion, and the simulator supplies the rest."""

import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bridge.scene import Origin, Rig, Scene
from bridge.scene.frames import Sampler, check_size, scene_of_frames
from bridge.scene.timing import check_timing
from bridge.sources.carla.connection import SimulatorError, connect, import_carla, simulator_calls
from bridge.sources.carla.hook import Hook
from bridge.sources.carla.owner import Owner, step_for
from bridge.sources.carla.signals import held_signals
from bridge.sources.carla.stage import Stage
from bridge.sources.opendrive import vector_map
from bridge.sources.opendrive.towns import GENERATED_WORLD, town_name
from bridge.sources.openscenario import EgoDriver, Player
from bridge.sources.openscenario.recording import OPEN_ENDED_S
from generator.errors import InputError

LOAD_TIMEOUT_S = 120.0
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
    parameters: Mapping[str, str] | None = None,
    ego_driver: EgoDriver = "none",
) -> Scene:
    """The scene as CARLA reports it, with its blueprints' boxes, its parked vehicles and its lights."""
    check_timing(fps, seconds)
    player = Player(path, map_file=map_file, parameters=parameters, ego=ego, ego_driver=ego_driver)
    hero, world = player.find_ego(ego), player.world
    if not hero.present:
        raise InputError(f"the ego {hero.name!r} has no position in <Init>; choose another with --ego", path)
    if world.network.file is None:
        raise InputError("has no road network for CARLA to load; give one with --map", path)
    client = connect(host, port, timeout_s)
    loaded = load_world(client, world.network.file, timeout_s)
    sampler, frames, boxes = Sampler(fps, seconds or OPEN_ENDED_S), [], 0
    with held_signals() as stopped, Owner(client, step_for(fps)) as owner:
        stage = Stage(owner, player, step_for(fps), parameters)
        stage.show(player.states())
        hero_id = str(stage.actors[hero][0].id)
        with Hook(client, ego=hero_id, rig=rig, timeout_s=timeout_s, advance=stage.advance, stopped=stopped) as hook:
            for tick in tqdm(hook, "CARLA", leave=False, unit="tick", disable=None):
                # A tick by anyone else shows no step of the scenario.
                if tick.source_frame != stage.frame:
                    continue
                for frame in sampler.push(replace(tick, time_s=stage.time_s)):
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
    if world.signals.states:
        notes.append("The scenario's signal states drive its triggers only; the scene's lights are CARLA's own.")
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
