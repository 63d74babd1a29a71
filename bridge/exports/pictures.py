"""Folders of numbered PNG files, one folder for each camera."""

from pathlib import Path
from typing import Any

import cv2
from numpy.typing import NDArray

from bridge.scene import Rig


def write_views(folder: Path, rig: Rig, frame: int, views: NDArray[Any]) -> None:
    """Writes `<camera>/<frame>.png` from RGB [V, H, W, 3] or one channel [V, H, W], of 8 or 16 bits."""
    for camera, picture in zip(rig.cameras, views, strict=True):
        (folder / camera.name).mkdir(parents=True, exist_ok=True)
        _, encoded = cv2.imencode(".png", picture[..., ::-1] if picture.ndim == 3 else picture)
        (folder / camera.name / f"{frame:06d}.png").write_bytes(encoded.tobytes())
