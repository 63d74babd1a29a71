"""Plays a scenario in a running CARLA: our player decides the motion, and the simulator supplies the rest."""

import logging
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bridge.scene import Origin, Rig, Scene
from bridge.scene.folder import write_scene
from bridge.scene.frames import Frame, Sampler, check_size, scene_of_frames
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

log = logging.getLogger("simreal")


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
    hero, world = player.placed_ego(ego), player.world
    if world.network.file is None:
        raise InputError("has no road network for CARLA to load; give one with --map", path)
    client = connect(host, port, timeout_s)
    loaded = load_world(client, world.network.file, timeout_s)
    sampler, frames, failure = Sampler(fps, seconds or OPEN_ENDED_S), list[Frame](), None
    try:
        with held_signals() as stopped, Owner(client, step_for(fps)) as owner:
            stage = Stage(owner, player, step_for(fps), parameters)
            stage.show(player.states())
            ego_id = str(stage.actors[hero][0].id)
            with Hook(client, ego=ego_id, rig=rig, timeout_s=timeout_s, advance=stage.advance, stopped=stopped) as hook:
                _sample(hook, stage, sampler, frames, path)
    except SimulatorError as error:
        failure = error
    if not frames:
        raise failure or (KeyboardInterrupt() if stopped() else SimulatorError(f"CARLA gave no frame: {hook.ending}"))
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
    scene = replace(scene, map=hd_map, weather=tuple(world.weather), origin=origin)
    if failure:
        raise type(failure)(f"{failure}; {_set_aside(scene)}") from failure
    if stopped():
        log.warning(_set_aside(scene))
        raise KeyboardInterrupt
    return scene


def _sample(hook: Hook, stage: Stage, sampler: Sampler, frames: list[Frame], path: Path) -> None:
    """Appends to `frames`, so that a failure leaves those before it."""
    boxes = 0
    for tick in tqdm(hook, "CARLA", leave=False, unit="tick", disable=None):
        # A tick by anyone else shows no step of the scenario.
        if tick.source_frame != stage.frame:
            continue
        for frame in sampler.push(replace(tick, time_s=stage.time_s)):
            frames.append(frame)
            check_size(len(frames), boxes := boxes + len(frame.boxes), path)
        if sampler.is_done:
            break


def _set_aside(scene: Scene) -> str:
    """Stores a run that was cut short where no batch or render takes it for a finished one, and says where."""
    folder = tempfile.mkdtemp(prefix="simreal-")
    write_scene(scene, folder)
    return f"the {scene.frames} frames so far are a valid scene in {folder}"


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
