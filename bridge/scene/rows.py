"""What the tables with one row per object and frame have in common."""

from dataclasses import dataclass, fields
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
