"""Makes the leaderboard's modules importable where they are not installed."""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from bridge.loop.leaderboard import contract

PLANNER, TIMER = "agents.navigation.local_planner", "srunner.scenariomanager.timer"
PROVIDER = "srunner.scenariomanager.carla_data_provider"

_ROUTES = {"downsample_route": contract.downsample_route, "RoadOption": contract.RoadOption}
_SENSORS = {"SensorInterface": contract.SensorInterface}
_MODULES: dict[str, dict[str, Any]] = {
    "leaderboard.autoagents.autonomous_agent": {"AutonomousAgent": contract.AutonomousAgent, "Track": contract.Track},
    "leaderboard.envs.sensor_interface": _SENSORS,
    "leaderboard.utils.route_manipulation": _ROUTES,
    "srunner.autoagents.autonomous_agent": {"AutonomousAgent": contract.RunnerAgent},
    "srunner.autoagents.sensor_interface": _SENSORS,
    "srunner.tools.route_manipulation": _ROUTES,
    "agents.navigation.global_route_planner": {"GlobalRoutePlanner": contract.GlobalRoutePlanner},
    "agents.navigation.global_route_planner_dao": {"GlobalRoutePlannerDAO": contract.GlobalRoutePlanner},
    PLANNER: {"RoadOption": contract.RoadOption},
    TIMER: {"GameTime": contract.GameTime},
    PROVIDER: {"CarlaDataProvider": contract.CarlaDataProvider},
}


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_package = any(module.startswith(f"{name}.") for module in _MODULES)
        return ModuleSpec(name, self, is_package=is_package) if is_package or name in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_MODULES.get(module.__name__, {}))


_FINDER = _Finder()


def supply_missing_modules() -> None:
    """Ours are asked last, so an installed leaderboard, or a team's own fork of it, comes first."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)


def in_use(module: str, name: str) -> Any:
    """The class that the agent has imported under that name, or else ours."""
    return getattr(sys.modules.get(module), name, getattr(contract, name))
