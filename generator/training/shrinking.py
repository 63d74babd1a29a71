"""Clips for a stage that trains below the model's size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from generator.sampling.resizing import Resized, resize_frames
from generator.training.data import Clip, Key


@dataclass(frozen=True)
class Shrink:
    """A stream's `cut`."""

    size: tuple[int, int]

    def __call__(self, clips: list[Clip], key: Key) -> list[Clip]:
        return [self._shrunk(clip) for clip in clips]

    def _shrunk(self, clip: Clip) -> Clip:
        conditions, depth = Resized(clip.conditions, self.size).window(0, len(clip.conditions)), clip.depth
        if depth is not None:
            way = cv2.INTER_NEAREST_EXACT
            depth = np.array([[cv2.resize(view, self.size, interpolation=way) for view in views] for views in depth])
        return replace(clip, conditions=conditions, images=resize_frames(clip.images, self.size), depth=depth)
