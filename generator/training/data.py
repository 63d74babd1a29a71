"""What a source of training clips hands over. NumPy only."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from generator.conditions import Conditions

Key = tuple[int, ...]
"""Numbers from 0 up. The last one counts 0, 1, 2, ... while the others stay, so a source can go through its clips in
an order shuffled by `key[:-1]`, or simply seed a generator with the whole key."""


@dataclass(frozen=True, eq=False)
class Clip:
    """What is absent is trained as a dropped condition, whatever `conditions` holds in its place."""

    conditions: Conditions
    images: NDArray[np.uint8]
    """[T, V, H, W, 3]."""
    has_boxes: bool = True
    has_map: bool = True
    picture_ids: tuple[tuple[str, ...], ...] | None = None
    """[T][V]: names for the latent cache, which change whenever the pixels do. None keeps the clip out of it."""
    depth: NDArray[np.float32] | None = None
    """[T, V, H, W] in metres along the optical axis, infinite where there is none. For a model that makes depth."""


class UnreadablePicture(Exception):
    """The trainer logs and counts this, and asks for another clip."""

    def __init__(self, file: str | Path, cause: str) -> None:
        super().__init__(str(file), cause)
        self.file, self.cause = str(file), cause

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}"


class ClipSource(Protocol):
    """It is pickled for each loader worker, so it should hold paths rather than open files or large tables."""

    def clips(self, key: Key, frames: int, views: int | None) -> list[Clip]:
        """One or more clips at the model's size, chosen by `key` alone. With `views` None, all the cameras.

        Raises `UnreadablePicture` for a damaged picture, and `InputError` if no clip can have that shape.
        """
        ...
