"""All views of a frame in one picture: those that look forward above those that look back."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.scene import Rig

_MAX_COLUMNS = 5
_FONT, _FONT_SCALE, _LINE_PX = cv2.FONT_HERSHEY_SIMPLEX, 0.4, 16


def arrange(rig: Rig) -> list[list[int]]:
    """Rows of views. In each, the car's left is on the left."""
    x, y = rig.ego_from_cameras()[:, :2, 2].T
    heading = np.degrees(np.arctan2(y, x))
    forward = [int(view) for view in np.argsort(-heading, kind="stable") if abs(heading[view]) <= 92]
    backward = [int(view) for view in np.argsort(heading % 360, kind="stable") if abs(heading[view]) > 92]
    return [
        row[start : start + _MAX_COLUMNS] for row in (forward, backward) for start in range(0, len(row), _MAX_COLUMNS)
    ]


def corners(rig: Rig, size: tuple[int, int]) -> dict[int, tuple[int, int]]:
    """The top and the left of each view in the mosaic."""
    (width, height), rows = size, arrange(rig)
    columns = max(map(len, rows))
    return {
        view: (rank * height, (2 * place + columns - len(row)) * width // 2)
        for rank, row in enumerate(rows)
        for place, view in enumerate(row)
    }


class Mosaic:
    """Lays out frames of one rig and size, over a caption."""

    def __init__(self, rig: Rig, size: tuple[int, int], caption: str) -> None:
        (width, height), rows = size, arrange(rig)
        columns, self._corners = max(map(len, rows)), corners(rig, size)
        lines = _wrap(caption, columns * width - 8)
        self._canvas = np.zeros((len(rows) * height + len(lines) * _LINE_PX, columns * width, 3), np.uint8)
        self.size = self._canvas.shape[1], self._canvas.shape[0]
        for rank, line in enumerate(lines, start=1):
            baseline = len(rows) * height + rank * _LINE_PX - 4
            cv2.putText(self._canvas, line, (4, baseline), _FONT, _FONT_SCALE, (230, 230, 230), 1, cv2.LINE_AA)

    def compose(self, views: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """One picture from [V, H, W, 3]. The next call overwrites it."""
        for view, (top, left) in self._corners.items():
            self._canvas[top : top + views.shape[1], left : left + views.shape[2]] = views[view]
        return self._canvas


def _wrap(text: str, width_px: int) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and cv2.getTextSize(f"{lines[-1]} {word}", _FONT, _FONT_SCALE, 1)[0][0] <= width_px:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
