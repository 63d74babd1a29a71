"""The `Scene`: what every source becomes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bridge.scene.boxes import Boxes
from bridge.scene.captures import Captures
from bridge.scene.lights import Lights
from bridge.scene.poses import Floats, Poses
from bridge.scene.rig import Rig
from bridge.scene.vector_map import MapElement
from bridge.scene.weather import Weather

MAX_FRAMES = 1_000_000
MAX_BOXES = 20_000_000
"""Of a scene that is built in memory."""
NO_SOURCE_FRAME = -1
MAP_RANGE_M = 150.0
"""How far around the ego's path a source keeps the map."""

Part = Literal["map", "images", "calibration", "boxes", "poses", "lidar"]


@dataclass(frozen=True)
class Origin:
    """How a scene came about; `run.json` reports it."""

    files: tuple[Path, ...] = ()
    """Every file that was read."""
    ego: str | None = None
    repairs: tuple[str, ...] = ()
    """Each change made to the input, as a sentence."""
    notes: tuple[str, ...] = ()
    """What else the user should know, such as controllers that were not run."""
    absent: tuple[Part, ...] = ()
    """The parts that a recorded drive lacks altogether. The scene holds blanks or stand-ins for them."""

    @property
    def cameras_known(self) -> bool:
        """Whether neither the cameras nor their path are stand-ins."""
        return not {"calibration", "poses"} & set(self.absent)


@dataclass(frozen=True, eq=False)
class Scene:
    """T frames of a drive. A frame's labels are the state at exactly its time."""

    fps: float
    time_s: Floats
    """[T], rising from 0."""
    ego: Poses
    """T poses of the ego frame: x forward, y left, z up, on the ground under the rear axle."""
    boxes: Boxes
    rig: Rig
    map: tuple[MapElement, ...] = ()
    weather: tuple[tuple[float, Weather], ...] = ((0.0, Weather()),)
    """Each weather with the time at which it begins, the first at 0."""
    origin: Origin = field(default_factory=Origin)
    lights: Lights = field(default_factory=Lights.empty)
    source_frame: NDArray[np.int64] | None = None
    """[T]: the simulator's own number for each frame, or `NO_SOURCE_FRAME` for one that lies between two."""
    captures: Captures | None = None
    """What real sensors recorded, for a scene from a data set."""

    @property
    def frames(self) -> int:
        return len(self.time_s)

    def weather_at(self, frame: int) -> Weather:
        return next(weather for start, weather in reversed(self.weather) if start <= self.time_s[frame] + 1e-9)

    def world_from_ego(self, frame: int) -> Floats:
        """[4, 4]."""
        return self.ego[frame : frame + 1].matrices()[0]

    def noted(self, *notes: str) -> "Scene":
        return replace(self, origin=replace(self.origin, notes=(*self.origin.notes, *notes)))

    def with_rig(self, rig: Rig) -> "Scene":
        """Seen by other cameras, to which the real pictures do not belong."""
        absent = tuple(part for part in self.origin.absent if part != "calibration")
        if self.captures is None or not (self.captures.has_picture | self.captures.has_layout).any():
            return replace(self, rig=rig, captures=None, origin=replace(self.origin, absent=absent))
        origin = replace(self.origin, absent=tuple(dict.fromkeys((*absent, "images", "lidar"))))
        scene = replace(self, rig=rig, captures=None, origin=origin)
        return scene.noted("The rig replaces the recorded cameras, so the scene no longer refers to the recordings.")
