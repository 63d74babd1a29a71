"""From a SOURCE to the simulator that plays it."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bridge.loading import LOG_SUFFIXES, find_source, is_scenario_file, load
from bridge.loop.carla import CarlaSimulator
from bridge.loop.replay import ReplaySimulator
from bridge.loop.scenario import ScenarioSimulator
from bridge.loop.simulator import Simulator
from bridge.scene import Scene
from bridge.sources.opendrive import read_road_network
from generator.errors import InputError

_LOG_FPS = 20.0


def open_simulator(source: str | Path | Scene, **options: Any) -> Simulator:
    """A scenario is played, and anything else replayed. `options` are those of `bridge.load`, but for `fps`."""
    if isinstance(source, Scene):
        if options:
            raise InputError("does not apply to a scene that is loaded already", place=min(options))
        return ReplaySimulator(source)
    path = find_source(source)
    if is_scenario_file(path) and options.get("sim") == "carla":
        return CarlaSimulator(path, **{name: value for name, value in options.items() if name != "sim"})
    if is_scenario_file(path):
        return ScenarioSimulator(path, **options)
    read = partial(load, source, fps=_LOG_FPS if path.suffix.lower() in LOG_SUFFIXES else None, **options)
    scene = read()
    maps = [options.get("map"), *(file for file in scene.origin.files if file.suffix.lower() == ".xodr")]
    map_file = next(filter(None, maps), None)
    simulator = ReplaySimulator(scene, read_road_network(Path(map_file).expanduser()) if map_file else None)
    if options.get("rig") is not None:
        simulator.course = replace(simulator.course, recorded=partial(read, rig=None))
    return simulator
