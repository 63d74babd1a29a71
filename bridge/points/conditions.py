"""A recorded world as the further channels of a model's conditions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.jobs.ownership import VIDEO_FOLDER
from bridge.points.accumulation import Accumulator, Rgbd
from bridge.points.measuring import views_of
from bridge.points.recordings import NoPoints, open_recording, output_of
from bridge.points.splatting import Plane, View
from bridge.projection import Projector
from bridge.reconstruction import HEADER_FILE, stored_beside
from bridge.scene import Scene
from bridge.scene.views import Views
from generator.conditions import Conditions, depth_code
from generator.settings import ModelConfig


class World(Protocol):
    """What a drive recorded, as points or in any other form."""

    kind: str
    """For `run.json`."""

    def show(self, time_s: float, views: Sequence[View]) -> list[Rgbd]:
        """To cameras anywhere, at about that time of the drive."""
        ...


def open_world(scene: Scene, size: tuple[int, int]) -> World:
    """Of a scene as it was loaded, with its own cameras: its Gaussians if it has been reconstructed, else its points.

    Raises `NoPoints`, with the reason, if it has neither.
    """
    return stored_beside(scene) or Accumulator(open_recording(scene), size)


def world_for(model: ModelConfig, scene: Scene, source: str | Path | None = None) -> World:
    """As `open_world`, with an error that says who needs the points."""
    try:
        return open_world(scene, model.size)
    except NoPoints as error:
        raise NoPoints(f"model {model.name} needs points, but {error.cause}", source) from None


def stored_files(scene: Scene) -> list[Path]:
    """Those beside a stored scene that change whenever its Gaussians, or its video and depth, are made again."""
    if (folder := output_of(scene)) is None:
        return []
    return [file for file in (folder / HEADER_FILE, *sorted(folder.glob(f"{VIDEO_FOLDER}/*.mp4"))) if file.is_file()]


class PointProjector:
    """A `ConditionSource` for a model that takes points: the layout of `scene`, and what `world` shows its cameras."""

    def __init__(self, scene: Scene, world: World, size: tuple[int, int], prompt: str | None = None) -> None:
        self._scene, self._world, self._size = scene, world, size
        self._layout, self._seen = Projector(scene, size, prompt), Views(scene)
        self._last: dict[int, NDArray[np.uint8]] = {}

    def __len__(self) -> int:
        return self._scene.frames

    def prompts(self, frame: int) -> tuple[str, ...]:
        return self._layout.prompts(frame)

    def window(self, start: int, stop: int) -> Conditions:
        """Windows overlap, so the last one's channels are kept."""
        frames = range(len(self))[start:stop]
        self._last = {frame: self._channels(frame) for frame in frames}
        return with_points(self._layout.window(start, stop), list(self._last.values()))

    def _channels(self, frame: int) -> NDArray[np.uint8]:
        return (
            self._last[frame]
            if frame in self._last
            else channels_of(self._scene, self._seen, frame, self._world, self._size)
        )


def channels_of(scene: Scene, seen: Views, frame: int, world: World, size: tuple[int, int]) -> NDArray[np.uint8]:
    """The `point_channels` of a scene's cameras in one frame."""
    return point_channels(world.show(float(scene.time_s[frame]), views_of(scene, seen, frame, size)))


def with_points(conditions: Conditions, channels: Sequence[NDArray[np.uint8]]) -> Conditions:
    """`channels` has the `point_channels` of each frame."""
    return replace(conditions, layout=np.concatenate([conditions.layout, np.stack(channels)], axis=2))


def point_channels(views: Sequence[Rgbd]) -> NDArray[np.uint8]:
    """[V, 5, H, W]: colour and coded depth with their holes filled, and the support, which tells what is filling."""
    planes = []
    for view in views:
        # OpenCV resizes four channels at most, and `filled` adds one.
        color, code = (filled(part, view.support) for part in (view.color, depth_code(view.closeness)[..., None]))
        planes.append(np.dstack([color, 255 * code, 255 * view.support]))
    return np.rint(planes).clip(0, 255).astype(np.uint8).transpose(0, 3, 1, 2)


def filled(picture: Plane, support: Plane) -> Plane:
    """[H, W, C], in which each pixel without support is a blend of the nearest with."""
    known = support > 0
    if known.all() or not known.any():
        return picture * known[..., None]
    size = known.shape[::-1]
    half = (size[0] + 1) // 2, (size[1] + 1) // 2
    stacked = np.dstack([picture * known[..., None], known]).astype(np.float32)
    sums = np.asarray(cv2.resize(stacked, half, interpolation=cv2.INTER_AREA), np.float32)
    means = np.divide(sums[..., :-1], np.maximum(sums[..., -1:], 1e-6), dtype=np.float32)
    return np.where(known[..., None], picture, cv2.resize(filled(means, sums[..., -1]), size).reshape(picture.shape))
