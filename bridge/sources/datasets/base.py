"""What every data set reader offers, and the pieces that they share."""

from collections.abc import Sequence
from typing import Protocol

from bridge.scene import Scene
from bridge.scene.timing import DEFAULT_FPS


class Dataset(Protocol):
    """Recorded drives, each of which reads as a `Scene`. It can be pickled, for data loader workers."""

    @property
    def name(self) -> str:
        """The kind: `nuscenes`, `waymo`, `av2` or `videos`."""
        ...

    def scenes(self, split: str | None = None) -> Sequence[str]:
        """The names of the scenes that are here, of an official split or of all. An unknown split is an InputError."""
        ...

    def seconds(self, scene: str) -> float | None:
        """The time from a scene's first frame to its last, or None if only reading it would tell."""
        ...

    def read(self, scene: str, fps: float = DEFAULT_FPS, seconds: float | None = None) -> Scene:
        """With the data set's own cameras, and its pictures and LiDAR referenced in `Scene.captures`.

        `Scene.origin.absent` names the parts that are not there. Without calibration a shipped rig stands in.
        """
        ...
