"""The labels of one picture, and which of them the detector can be asked for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.evaluation.adherence.config import JudgeConfig
from generator.evaluation.detections import Floats, area

CAUSES = ("category", "hidden", "truncated", "small")
"""Why a label is left out. The first that applies is given."""
_EDGES = ("x_min", "y_min", "x_max", "y_max")
Texts = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Labels:
    """M objects in view. Boxes are [M, 4], as shares of the picture's width and height."""

    track: Texts
    name: Texts
    category: Texts
    group: Texts
    """Empty for a category that the detector lacks."""
    cause: Texts
    """One of `CAUSES`, or empty for a label that counts."""
    box: Floats
    """Around the projected 3D box."""
    visible_box: Floats
    """Around the visible pixels; the same as `box` if there are none."""

    def __getitem__(self, rows: NDArray[np.intp]) -> "Labels":
        return Labels(*(column[rows] for column in vars(self).values()))

    @property
    def counts(self) -> NDArray[np.bool_]:
        return self.cause == ""


class LabelIndex:
    """The table of `bridge.labels.camera_labels`, by picture."""

    def __init__(self, table: pa.Table, size: tuple[int, int], config: JudgeConfig) -> None:
        table = table.sort_by("frame")
        self._frame, self._camera = table["frame"].to_numpy(), _texts(table, "camera")
        box, visible = (np.stack(list(_edges(table, prefix)), axis=1) / (size * 2) for prefix in ("", "visible_"))
        visible = np.where(np.isnan(visible), box, visible)
        groups = {category: name for name, group in config.groups.items() for category in group.categories}
        category = _texts(table, "category")
        group = np.array([groups.get(one, "") for one in category], object)
        faults = [
            group == "",
            table["visible_fraction"].to_numpy() < max(config.min_visible, 1e-9),
            (table["truncation"].to_numpy() > config.max_truncation) & (area(visible) < config.large_area),
            visible[:, 3] - visible[:, 1] < config.min_height,
        ]
        cause = np.select(faults, CAUSES, "").astype(object)
        self._labels = Labels(_texts(table, "track"), _texts(table, "name"), category, group, cause, box, visible)

    def at(self, frame: int, camera: str) -> Labels:
        start, stop = np.searchsorted(self._frame, [frame, frame + 1])
        return self._labels[start + np.flatnonzero(self._camera[start:stop] == camera)]


def _texts(table: pa.Table, column: str) -> Texts:
    return table[column].cast(pa.string()).to_numpy()


def _edges(table: pa.Table, prefix: str) -> Iterator[Floats]:
    return (table[prefix + edge].cast(pa.float64()).to_numpy() for edge in _EDGES)
