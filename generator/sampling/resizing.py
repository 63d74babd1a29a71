"""Lets a model that knows one picture size serve conditions of another."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from generator.conditions import POINT_CHANNELS, Conditions, ConditionSource
from generator.model.inputs import LAYOUT_CHANNELS
from generator.sampling.checks import check_bytes
from generator.sampling.pixels import Frames
from generator.settings import ModelConfig


def _resize(picture: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    shrinks = size[0] < picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)  # type: ignore[return-value]


def resize_frames(frames: Frames, size: tuple[int, int]) -> Frames:
    """[T, V, H, W, 3] at another width and height."""
    if (frames.shape[3], frames.shape[2]) == size:
        return frames
    return np.array([[_resize(picture, size) for picture in views] for views in frames])


def layout_size(conditions: Conditions) -> tuple[int, int]:
    """Width and height."""
    with_points = LAYOUT_CHANNELS + POINT_CHANNELS
    channels = with_points if np.shape(conditions.layout)[2:3] == (with_points,) else LAYOUT_CHANNELS
    check_bytes("conditions.layout", conditions.layout, ("frames", "views", channels, "height", "width"))
    return conditions.layout.shape[-1], conditions.layout.shape[-2]


@dataclass(frozen=True)
class Resized:
    """A `ConditionSource` with its layout images at another size. The cameras are normalised, so they stay."""

    source: ConditionSource
    size: tuple[int, int]

    def __len__(self) -> int:
        return len(self.source)

    def window(self, start: int, stop: int) -> Conditions:
        conditions = self.source.window(start, stop)
        width, height = layout_size(conditions)
        planes = np.array([_resize(plane, self.size) for plane in conditions.layout.reshape(-1, height, width)])
        return replace(conditions, layout=planes.reshape(*conditions.layout.shape[:3], *planes.shape[1:]))


def fitted(conditions: Conditions, config: ModelConfig) -> Conditions:
    """At the size at which that model denoises them."""
    if config.fixed_size and layout_size(conditions) != config.size:
        return Resized(conditions, config.size).window(0, len(conditions))
    return conditions
