"""How boxes and the ego's next move are written in answers, and read back."""

import re

import numpy as np

from bridge.scene.poses import Floats
from generator.understanding.poses import NUMBER, numbers_in

NONE = "None."
BOX_SCALE = 1000
"""A picture's width and height, in the units of its boxes."""
MOVES = {"left": "Turn left.", "right": "Turn right.", "straight": "Go straight.", "stop": "Stop."}

_CORNER = rf"\(\s*{NUMBER}\s*,\s*{NUMBER}\s*\)"
_BOX_2D = re.compile(rf"(?:<([^<>/]{{1,100}})>\s*)?<box>\s*({_CORNER}\s*,\s*{_CORNER})\s*</box>")
_BOX_3D = re.compile(rf"\[\s*{NUMBER}(?:\s*,\s*{NUMBER}){{6}}\s*\]")
_MOVE = re.compile(rf"\b({'|'.join(MOVES)})\b", re.IGNORECASE)


def write_box_2d(shares: Floats) -> str:
    """From left, top, right and bottom as shares of the picture."""
    return "<box>({},{}),({},{})</box>".format(*np.rint(shares * BOX_SCALE).astype(int))


def read_boxes_2d(text: str) -> tuple[list[str], Floats]:
    """The camera that each names, or "", and the boxes [N, 4]."""
    found = _BOX_2D.findall(text)
    return [camera for camera, _ in found], numbers_in(" ".join(corners for _, corners in found)).reshape(-1, 4)


def write_box_3d(box: Floats) -> str:
    """From x, y, z, length, width, height and yaw."""
    return str((box.round(1) + 0.0).tolist())


def read_boxes_3d(text: str) -> Floats:
    """[N, 7]."""
    return numbers_in(" ".join(_BOX_3D.findall(text))).reshape(-1, 7)


def read_move(text: str) -> str | None:
    """The first of `MOVES` that the text names."""
    return found[1].lower() if (found := _MOVE.search(text)) else None
