"""States of traffic lights, as one table over all frames."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from bridge.scene.poses import Floats
from bridge.scene.rows import Rows

LightState = Literal["red", "yellow", "green", "off", "unknown"]
LIGHT_STATES: tuple[LightState, ...] = get_args(LightState)


@dataclass(frozen=True, eq=False)
class Lights(Rows):
    """N rows, one per light and frame, in order of frame."""

    signal: NDArray[np.object_]
    """The id of its OpenDRIVE signal, or empty."""
    state: NDArray[np.object_]
    """One of `LIGHT_STATES`."""
    position: Floats
    """[N, 3]: the foot of its pole, in the world."""

    @classmethod
    def empty(cls) -> "Lights":
        text = np.empty(0, object)
        return cls(np.empty(0, np.int64), text, text, text, np.empty((0, 3)))

    def of_frames(self, frames: NDArray[np.intp]) -> "Lights":
        """A table whose frame i has the states of this one's `frames[i]`."""
        starts, stops = np.searchsorted(self.frame, [frames, frames + 1])
        counts = stops - starts
        rows = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
        return replace(self[rows], frame=np.repeat(np.arange(len(frames)), counts))
