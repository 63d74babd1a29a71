"""Our own versions of the names that a leaderboard agent imports."""

import enum
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn

from generator.errors import InputError

Plan = Sequence[tuple[Any, Any]]
"""Places, each with its road option."""


class Track(enum.Enum):
    SENSORS = "SENSORS"
    MAP = "MAP"
    SENSORS_QUALIFIER = "SENSORS_QUALIFIER"
    MAP_QUALIFIER = "MAP_QUALIFIER"


class RoadOption(enum.IntEnum):
    VOID = -1
    LEFT = 1
    RIGHT = 2
    STRAIGHT = 3
    LANEFOLLOW = 4
    CHANGELANELEFT = 5
    CHANGELANERIGHT = 6


def downsample_route(route: Plan, sample_factor: float) -> list[int]:
    """The rows of a world plan that are kept: its ends, lane changes, other new options, and one per that many metres.

    As on the leaderboard, the step that leads to a kept row is not counted.
    """
    kept, gone_m = [0] if route else [], 0.0
    for row in range(1, len(route)):
        (before, was), (place, option) = route[row - 1], route[row]
        is_news = _is_lane_change(option) or (option != was and not _is_lane_change(was))
        if is_news or gone_m > sample_factor or row == len(route) - 1:
            kept.append(row)
            gone_m = 0.0
        else:
            gone_m += place.location.distance(before.location)
    return kept


def _is_lane_change(option: Any) -> bool:
    return option.name.startswith("CHANGELANE")


class SensorInterface:
    """Holds the readings of the present step."""

    def __init__(self) -> None:
        self.readings: dict[Any, tuple[int, Any]] = {}

    def get_data(self, frame: int | None = None) -> dict[Any, tuple[int, Any]]:
        return self.readings


class GameTime:
    _seconds, _frame = 0.0, 0

    @classmethod
    def on_carla_tick(cls, timestamp: Any) -> None:
        cls._seconds, cls._frame = timestamp.elapsed_seconds, timestamp.frame

    @classmethod
    def get_time(cls) -> float:
        return cls._seconds

    get_carla_time = get_time

    @classmethod
    def get_frame(cls) -> int:
        return cls._frame

    @staticmethod
    def get_wallclocktime() -> datetime:
        return datetime.now()


class AutonomousAgent:
    """The base class of either generation. The first takes the settings file and calls `setup` itself."""

    _is_first_generation = False

    def __init__(self, *arguments: Any, **named: Any) -> None:
        self.track, self.sensor_interface, self.wallclock_t0 = Track.SENSORS, SensorInterface(), None
        self._global_plan: Plan | None = None
        self._global_plan_world_coord: Plan | None = None
        if self._is_first_generation:
            self.setup(arguments[0] if arguments else named["path_to_conf_file"])

    def setup(self, path_to_conf_file: str) -> None:
        pass

    def sensors(self) -> list[dict[str, Any]]:
        return []

    def run_step(self, input_data: dict[Any, tuple[int, Any]], timestamp: float) -> Any:
        raise InputError("the agent's class has no run_step(input_data, timestamp)")

    def destroy(self) -> None:
        pass

    def __call__(self) -> Any:
        return self.run_step(self.sensor_interface.get_data(), GameTime.get_time())

    @staticmethod
    def get_ros_version() -> int:
        return -1

    def set_global_plan(self, global_plan_gps: Plan, global_plan_world_coord: Plan) -> None:
        rows = downsample_route(global_plan_world_coord, self._plan_spacing_m())
        self._global_plan = [global_plan_gps[row] for row in rows]
        self._global_plan_world_coord = [global_plan_world_coord[row] for row in rows]

    def _plan_spacing_m(self) -> float:
        return 50.0 if self._is_first_generation else 200.0


class RunnerAgent(AutonomousAgent):
    """scenario_runner's base class."""

    _is_first_generation = True

    def __init__(self, path_to_conf_file: str) -> None:
        super().__init__(path_to_conf_file)

    def _plan_spacing_m(self) -> float:
        return 1.0


class CarlaDataProvider:
    """Its functions are set for each run."""


class GlobalRoutePlanner:
    """The leaderboard imports this one without needing it."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        raise InputError("the agent uses CARLA's route planner; put the simulator's PythonAPI/carla on PYTHONPATH")


def refuse_privilege(name: str, *arguments: Any, **named: Any) -> NoReturn:
    cause = f"the agent calls CarlaDataProvider.{name}, but only its sensors and get_map() can be supplied"
    raise InputError(f"{cause}; a plain agent has the true state as observation.truth")
