"""A camera's reading: BGRA at the size that was asked for."""

import weakref
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.loop.observation import Observation

Pixels = NDArray[np.uint8]


class BgraReader:
    """Each reading is the agent's own, to change or to keep. One scaling serves two readings of a frame."""

    def __init__(self, size: tuple[int, int], view: Callable[[Observation], Pixels]) -> None:
        self._size, self._view, self._index = size, view, -1
        self._spare: Pixels | None = None
        self._free: list[bytearray] = []

    def __call__(self, seen: Observation) -> Pixels:
        if seen.frame_index != self._index:
            self._index, self._small = seen.frame_index, cv2.cvtColor(self._view(seen), cv2.COLOR_RGB2BGRA)
            self._spare = None
        reading, self._spare = self._spare, None
        if reading is None:
            reading, self._spare = self._blank(), self._blank()
            shrinks = self._size[0] <= self._small.shape[1] and self._size[1] <= self._small.shape[0]
            cv2.resize(self._small, self._size, reading, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
            self._spare[:] = reading
        return reading

    def _blank(self) -> Pixels:
        """Fresh memory costs more than the scaling, so it is used again once no array looks at it."""
        width, height = self._size
        memory = self._free.pop() if self._free else bytearray(height * width * 4)
        flat = np.frombuffer(memory, np.uint8)
        weakref.finalize(flat, self._free.append, memory)
        return flat.reshape(height, width, 4)
