"""What an agent is told: once before a run, and at each step."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from bridge.loop.route import Command, Route
    from bridge.loop.state import EgoState, State
    from bridge.loop.stop_lines import StopLine
    from bridge.loop.vehicle import Vehicle
    from bridge.scene import MapElement, Rig


@dataclass(frozen=True, eq=False)
class Briefing:
    route: "Route"
    vehicle: "Vehicle"
    map: "tuple[MapElement, ...]"
    stop_lines: "tuple[StopLine, ...]"
    network_file: Path | None
    """The OpenDRIVE file, if the source has one."""
    rig: "Rig"
    """The cameras of the run, unless the agent brings its own."""
    fps: float
    seed: int
    config: Path | None = None
    """What `--agent-config` names."""
    server: tuple[str, int] | None = None
    """CARLA's host and port, with `--sim carla`."""


@dataclass(frozen=True, eq=False)
class Observation:
    step: int
    frames: dict[str, NDArray[np.uint8]]
    """By camera, in the rig's order: RGB [H, W, 3], each view stretched to the model's size."""
    frame_index: int
    """Which frame of the scene they show. It stays the same between frames."""
    frame_age_s: float
    """How long ago the world was as they show it."""
    route_m: float
    """How far along the route the ego is."""
    command: "Command"
    truth: "State"
    """The world as it is now, which a real car could not know."""

    @property
    def time_s(self) -> float:
        return self.truth.time_s

    @property
    def ego(self) -> "EgoState":
        return self.truth.ego
