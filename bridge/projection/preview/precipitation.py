"""Rain streaks and snowflakes, drawn over a finished picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bridge.scene import Weather
from bridge.scene.poses import Floats


def add_precipitation(picture: NDArray[np.uint8], weather: Weather, light: Floats, seed: tuple[int, int]) -> None:
    """Changes `picture` [H, W, 3] in place."""
    height, width = picture.shape[:2]
    random = np.random.default_rng(seed)
    color = (255 * np.minimum(light + 0.2, 1)).tolist()
    for amount, fall, thickness, opacity in ((weather.rain, 0.06, 1 / 400, 0.22), (weather.snow, 0.004, 1 / 200, 0.5)):
        if amount > 0:
            starts = random.uniform(0, (width, height), (round(160 * amount), 2))
            strokes = np.stack([starts, starts + np.array([-0.15, 1]) * fall * height], axis=1).astype(np.int32)
            streaked = cv2.polylines(picture.copy(), list(strokes), False, color, max(1, round(thickness * height)))
            cv2.addWeighted(streaked, opacity, picture, 1 - opacity, 0, dst=picture)
