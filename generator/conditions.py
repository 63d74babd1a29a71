"""The arrays that the model takes. NumPy only."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

POINT_CHANNELS = 5
"""What projected points add to the layout: their red, green, blue and `depth_code`, and how near a point is."""
_FARTHEST_M = 256.0
_SKY_M = 200.0


def depth_code(closeness: NDArray[np.float32]) -> NDArray[np.float32]:
    """From one over the depth to its logarithm, scaled to be 1 at a metre or less and 0 from 256 m on."""
    return (1 + np.log(np.clip(closeness, 1 / _FARTHEST_M, 1)) / np.log(_FARTHEST_M)).astype(np.float32)


def coded_depth(code: NDArray[np.float32]) -> NDArray[np.float32]:
    """The metres that a `depth_code` stands for; infinite beyond 200 m, which a model cannot tell from the sky."""
    metres = _FARTHEST_M ** (1 - np.clip(code, 0, 1))
    return np.where(metres > _SKY_M, np.inf, metres).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Conditions:
    """What the generator is told about T frames of V views, each H by W pixels."""

    layout: NDArray[np.uint8]
    """[T, V, 6, H, W]: the box image's RGB, then the map image's. For a model that takes points, 5 more follow."""
    intrinsics: NDArray[np.float64]
    """[V, 3, 3], normalised: the first row is divided by the camera's width and the second by its height."""
    image_sizes: NDArray[np.int64]
    """[V, 2]: each camera's own width and height."""
    ego_from_camera: NDArray[np.float64]
    """[V, 4, 4]."""
    world_from_ego: NDArray[np.float64]
    """[T, V, 4, 4]: per view, since real cameras fire at different instants."""
    prompts: tuple[tuple[str, ...], ...]
    """[T][V]."""
    fps: float
    cameras_known: bool = True
    """If not, the model is told so, and the cameras only settle the order of the views and which are neighbours."""
    has_boxes: bool = True
    has_map: bool = True
    """If not, the source lacks them, and the model gets its "no layout" image there in place of an empty road."""

    def __len__(self) -> int:
        return len(self.layout)

    def window(self, start: int, stop: int) -> "Conditions":
        """Frames `start` to `stop`, the latter excluded."""
        part = slice(start, stop)
        return replace(
            self, layout=self.layout[part], world_from_ego=self.world_from_ego[part], prompts=self.prompts[part]
        )


class ConditionSource(Protocol):
    """Conditions handed out a few frames at a time, so that a long clip need not be in memory."""

    def __len__(self) -> int:
        """Number of frames."""
        ...

    def window(self, start: int, stop: int) -> Conditions:
        """Frames `start` to `stop`, the latter excluded and cut to the length."""
        ...
