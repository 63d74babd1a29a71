"""A leaderboard agent as a plain one: the evaluator's calls, in the evaluator's order."""

import inspect
import os
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from bridge.loop.leaderboard import contract
from bridge.loop.leaderboard.geography import Globe, opendrive_text, plans
from bridge.loop.leaderboard.imports import PLANNER, PROVIDER, TIMER, in_use
from bridge.loop.leaderboard.sensors import Sensors
from bridge.loop.observation import Briefing, Observation
from bridge.scene import Rig
from bridge.sources.carla.connection import HOST, import_carla
from generator.errors import InputError

GENERATION_VARIABLE = "SIMREAL_LEADERBOARD"
_PRIVILEGES = ("get_world", "get_client", "get_hero_actor", "get_all_actors", "get_actors", "get_velocity")
_NO_SERVER = (HOST, 0)


class LeaderboardAgent:
    """Serves one run."""

    control_hz = 20.0

    def __init__(self, module: ModuleType, file: Path) -> None:
        name = module.get_entry_point()
        self._class: Any = getattr(module, name, None) if isinstance(name, str) else None
        if not isinstance(self._class, type):
            raise InputError(f"get_entry_point() gives {name!r}, which is not the name of a class in it", file)
        if hasattr(self._class, "get_ros_version") and self._class.get_ros_version() in (1, 2):
            raise InputError("is a ROS agent, whose sensors come from CARLA's ROS bridge and cannot be supplied", file)

    def reset(self, briefing: Briefing) -> None:
        globe, config = Globe.of(briefing.network_file), str(briefing.config or "")
        _furnish_provider(briefing.network_file)
        contract.AutonomousAgent._is_first_generation = is_first = _is_first_generation(self._class)
        self._agent = agent = self._class(config) if is_first else self._class(*(briefing.server or _NO_SERVER), 0)
        agent.set_global_plan(*plans(briefing.route, globe, in_use(PLANNER, "RoadOption")))
        if not is_first:
            agent.setup(config)
        try:
            self._sensors = Sensors(agent.sensors(), briefing, globe)
        except InputError:
            # The refusal is what the user needs to hear, also from an agent that cannot tidy up before it has run.
            with suppress(Exception):
                self.close()
            raise
        self.rig = Rig(tuple(self._sensors.cameras)) if self._sensors.cameras else None
        self.simreal_warnings = self._sensors.warnings
        self._interface, self._clock_s = contract.SensorInterface(), 0.0
        agent.sensor_interface = self._interface

    def act(self, seen: Observation) -> Any:
        # The evaluator's clock has ticked once when it first calls, and agents divide by the time since 0.
        frame, clock_s = seen.step + 1, round(seen.time_s + 1 / self.control_hz, 9)
        tick = SimpleNamespace(frame=frame, elapsed_seconds=clock_s, delta_seconds=clock_s - self._clock_s)
        self._clock_s = clock_s
        for clock in {contract.GameTime, in_use(TIMER, "GameTime")}:
            clock.on_carla_tick(tick)
        self._interface.readings = {name: (frame, data) for name, data in self._sensors.read(seen).items()}
        return self._agent() if callable(self._agent) else self._agent.run_step(self._interface.readings, clock_s)

    def close(self) -> None:
        if hasattr(self._agent, "destroy"):
            self._agent.destroy()


def _is_first_generation(agent_class: type) -> bool:
    """The nearest constructor that names its parameters tells. With none, only the user can."""
    chosen = os.environ.get(GENERATION_VARIABLE, "2")
    if chosen.partition(".")[0] not in ("1", "2"):
        raise InputError(f"must be 1 or 2, not {chosen!r}", place=GENERATION_VARIABLE)
    for owner in agent_class.__mro__[:-1]:
        if "__init__" in vars(owner):
            _, *parameters = inspect.signature(vars(owner)["__init__"]).parameters.values()
            if named := [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]:
                return "host" not in named[0].name.lower() and all(one.default is not one.empty for one in named[1:])
    return chosen.startswith("1")


def _furnish_provider(network_file: Path | None) -> None:
    """Without its evaluator, an installed CarlaDataProvider would answer None to everything."""

    @cache
    def get_map(world: object = None) -> Any:
        if network_file is None:
            raise InputError("the agent calls CarlaDataProvider.get_map, but the source has no OpenDRIVE file")
        return import_carla().Map(network_file.stem, opendrive_text(network_file))

    provider: Any
    for provider in {contract.CarlaDataProvider, in_use(PROVIDER, "CarlaDataProvider")}:
        provider.get_map = staticmethod(get_map)
        for name in _PRIVILEGES:
            setattr(provider, name, staticmethod(partial(contract.refuse_privilege, name)))
