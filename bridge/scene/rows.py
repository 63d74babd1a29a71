"""What the tables with one row per object and frame have in common."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Rows:
    """Every field is a column, and the rows are in order of frame."""

    frame: NDArray[np.int64]
    track: NDArray[np.object_]
    """Text that stays the same for one object."""

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def at(self, frame: int) -> Self:
        """The rows of one frame."""
        return self[slice(*np.searchsorted(self.frame, [frame, frame + 1]))]

    def of_frames(self, frames: NDArray[np.intp]) -> Self:
        """A table whose frame i has the rows of this one's `frames[i]`."""
        starts, stops = np.searchsorted(self.frame, [frames, frames + 1])
        counts = stops - starts
        rows = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
        return replace(self[rows], frame=np.repeat(np.arange(len(frames)), counts))
