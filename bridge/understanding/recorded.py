"""What a source has recorded: points or a reconstruction, whichever it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor

from bridge.points import Accumulator, NoPoints, World, open_recording
from bridge.points.accumulation import Rgbd
from bridge.points.recordings import Recording
from bridge.points.splatting import View
from bridge.reconstruction import stored_beside
from bridge.reconstruction.world import Reconstruction
from bridge.scene import Scene
from bridge.sources.datasets.base import listed
from bridge.understanding.gaussians import Tables, fitted_tables, point_tables
from generator.errors import InputError
from generator.understanding.config import AssistantConfig
from generator.understanding.tables import sampled


class Recorded:
    def __init__(self, scene: Scene, source: str | Path) -> None:
        """Raises `NoPoints` for a scene with no LiDAR, depth or Gaussians. `source` names it in errors."""
        try:
            self._data: Reconstruction | Recording = stored_beside(scene) or open_recording(scene)
        except NoPoints as error:
            raise NoPoints(error.cause, source) from None
        self.scene, self.kind, self._source = self._data.scene, self._data.kind, source
        self.frames = np.arange(self.scene.frames) if isinstance(self._data, Reconstruction) else self._data.frames
        """Those of `scene` that can be asked about."""

    def tables(self, frame: int, config: AssistantConfig) -> Tables:
        if isinstance(self._data, Reconstruction):
            return fitted_tables(self._data, frame, config)
        if config.gaussians == "fitted":
            cause = "the assistant reads fitted Gaussians; give it the folder that `simreal reconstruct` makes of this"
            raise InputError(cause, self._source)
        return point_tables(self._data, frame, config)

    def gaussians(self, frame: int, views: Sequence[str], config: AssistantConfig) -> Tensor:
        """Sampled from those cameras' tables."""
        tables = self.tables(frame, config)
        if not len(table := sampled([tables[view] for view in views], config.sampling)):
            raise InputError(f"has no Gaussians in {listed(views)} at this time to answer from", self._source)
        return table

    def world(self, frame: int, size: tuple[int, int]) -> World:
        """For the generator. Of points, it has none from after that frame."""
        if isinstance(self._data, Reconstruction):
            return self._data
        points = Accumulator(self._data, size)
        return _Past(self.kind, points, [f for f in points.frames_at(float(self.scene.time_s[frame])) if f <= frame])


@dataclass
class _Past:
    kind: str
    points: Accumulator
    frames: list[int]

    def show(self, time_s: float, views: Sequence[View]) -> list[Rgbd]:
        return self.points.show_frames(self.frames, views)
