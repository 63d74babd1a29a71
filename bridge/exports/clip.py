"""What is exported, whatever the format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tqdm import tqdm

from bridge.exports.footage import Footage
from bridge.scene import Scene
from bridge.scene.digests import digest

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Clip:
    """A scene with the pictures and prompts that belong to it."""

    name: str
    """The user's text, which never becomes part of a path."""
    scene: Scene
    footage: Footage
    prompts: Callable[[int], tuple[str, ...]]
    """Of a frame, for each view."""
    labels: Callable[[], Iterable[pa.RecordBatch]]
    """The rows of `bridge.labels.camera_labels` for the footage."""
    kept: NDArray[np.bool_]
    """[T]: false for a flagged frame that is left out."""
    generated: bool = False
    """Whether a model made the pictures."""
    drive: str | None = None
    """The scene's name in its data set."""
    marks: tuple[tuple[str, str], ...] = ()
    """What else tells it from other clips: parameters with their values, and pictures with their hashes."""

    @cached_property
    def shown(self) -> NDArray[np.bool_]:
        """[T, V]: the pictures that are exported."""
        return self.footage.present & self.kept[:, None]

    @cached_property
    def family(self) -> str:
        """The same for all clips of one drive, whatever their cameras, weather and seed."""
        return digest(self.scene.ego.position, self.scene.boxes.pose.position)

    @cached_property
    def key(self) -> str:
        """Differs between clips that differ, and is the same whenever and wherever one is exported."""
        scene, boxes = self.scene, self.scene.boxes
        return digest(
            (self.name, self.family, self.marks, self.footage.kind, scene.weather),
            *(scene.time_s, self.kept, scene.ego.rotation, boxes.pose.rotation, boxes.size),
            list(dict.fromkeys(zip(boxes.track, boxes.name, boxes.category, strict=True))),
            *(part for camera in scene.rig.cameras for part in vars(camera).values()),
            *(element.points for element in scene.map),
        )

    @property
    def stem(self) -> str:
        """For the names of its files."""
        return f"simreal-{self.key[:16]}"

    def counted(self, frames: Iterable[T], title: str, progress: bool) -> Iterator[tuple[int, T]]:
        """Numbers what comes for each frame, and shows the progress."""
        return enumerate(tqdm(frames, title, self.scene.frames, unit="frame", disable=not progress))
