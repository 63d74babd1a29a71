"""PNG files, and folders of numbered ones for each camera."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.scene import Rig


def write_png(file: Path, picture: NDArray[Any]) -> None:
    """From RGB [H, W, 3] or one channel [H, W], of 8 or 16 bits."""
    if picture.ndim == 3:
        picture = cv2.merge([picture[..., 2], picture[..., 1], picture[..., 0]])
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(cv2.imencode(".png", picture)[1].tobytes())


def write_depth(folder: Path, rig: Rig, frame: int, metres: NDArray[np.float32]) -> None:
    """[V, H, W] in centimetres, with 0 for the sky and for all that is too far for 16 bits."""
    depth_cm = np.rint(metres * 100)
    write_views(folder, rig, frame, np.where(depth_cm <= np.iinfo(np.uint16).max, depth_cm, 0).astype(np.uint16))


def write_views(folder: Path, rig: Rig, frame: int, views: NDArray[Any]) -> None:
    """Writes `<camera>/<frame>.png` for each of V pictures."""
    for camera, picture in zip(rig.cameras, views, strict=True):
        write_png(folder / camera.name / f"{frame:06d}.png", picture)
