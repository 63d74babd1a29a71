"""States of traffic lights, as one table over all frames."""

from dataclasses import dataclass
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
