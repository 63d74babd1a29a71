"""Prompts in the training format: time of day, weather, surroundings, objects, description."""

import math
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bridge.projection.surroundings import Surroundings
from bridge.scene import Boxes, Camera, Scene, Weather
from bridge.scene.captures import Prepared
from bridge.scene.poses import Floats, transform_points
from bridge.scene.views import Views

CAPTION_HZ = 2.0
"""The training captions were made at this rate, and each frame took the nearest."""
OBJECT_RANGE_M = 80.0

NOUNS = {
    "construction": "construction vehicle",
    "emergency": "emergency vehicle",
    "other": "obstacle",
}
_NAMES_TIME = re.compile(
    r"\b(day(time|light)?|(mid)?night(time)?|sunset|sunrise|dusk|dawn|evening|morning|noon)\b", re.I
)
_NAMES_WEATHER = re.compile(
    r"\b(clear sky|sunny|cloudy|overcast|rain(y|ing)?|snow(y|ing)?|fog(gy)?|mist(y)?|storm(y)?|drizzle)\b", re.I
)


class Fields(NamedTuple):
    """Of a prompt. One that is unknown is empty."""

    time: str
    weather: str
    surroundings: str
    objects: str = ""
    description: str = ""


def time_of_day(weather: Weather) -> str:
    elevation = math.degrees(weather.sun_elevation)
    return "daytime" if elevation > 5 else "sunset" if elevation > -5 else "night"


def weather_words(weather: Weather) -> str:
    words = []
    if weather.rain > 0:
        words.append("rainy" if weather.rain > 0.3 else "light rain")
    if weather.snow > 0:
        words.append("snowy")
    if weather.visibility < 300:
        words.append("foggy")
    if not words:
        words.append("overcast" if weather.cloud > 0.7 else "cloudy" if weather.cloud > 0.3 else "clear sky")
    return ", ".join([*words, "wet road"] if weather.wetness > 0.5 else words)


def in_view(corners_camera: Floats, camera: Camera) -> np.ndarray:
    """[N]: which boxes, given as corners [N, 8, 3] in the camera's frame, no side of the view cuts off whole."""
    u, v, depth = np.moveaxis(corners_camera @ camera.intrinsics.T, -1, 0)
    inside = np.stack([depth, u, camera.width * depth - u, v, camera.height * depth - v]) > 0
    return np.logical_and.reduce(inside.any(axis=2))


def _describe_objects(boxes: Boxes, corners_camera: Floats, camera: Camera) -> list[str]:
    """The object list and the description, or neither for a view with nothing in it."""
    centers = corners_camera.mean(axis=1)
    distance = np.linalg.norm(centers, axis=1)
    seen = np.flatnonzero(in_view(corners_camera, camera) & (distance < OBJECT_RANGE_M) & ~boxes.is_ego)
    if len(seen) == 0:
        return []
    seen = seen[np.argsort(distance[seen], kind="stable")]
    nouns = [NOUNS.get(category, category) for category in boxes.category[seen]]
    listed = [
        noun if count == 1 else noun + ("es" if noun.endswith("s") else "s") for noun, count in Counter(nouns).items()
    ]
    where = "close by" if distance[seen[0]] < 15 else "further along" if distance[seen[0]] < 40 else "in the distance"
    return [", ".join(listed), f"{'An' if nouns[0][0] in 'aeiou' else 'A'} {nouns[0]} is {where}"]


def _retold(prompt: str, time: str, weather: str) -> Fields:
    """A ready-made prompt. A time or a weather that is given takes the place of the sentences that name one."""
    sentences = prompt.strip().removesuffix(".").split(". ")
    kept = (s for s in sentences if not (time and _NAMES_TIME.search(s)) and not (weather and _NAMES_WEATHER.search(s)))
    return Fields(time, weather, ". ".join(kept))


class PromptWriter:
    """One prompt for each view of each frame of a scene."""

    def __init__(self, scene: Scene, text: str | None = None, views: Views | None = None) -> None:
        """`text` takes the place of the surroundings, and of the time of day or the weather if it names them."""
        self._scene, self._text = scene, " ".join((text or "").split()).rstrip(".")
        self._surroundings, self._views = Surroundings(scene.map), views or Views(scene)
        self._captions = lru_cache(maxsize=16)(self._caption)

    def prompts(self, frame: int) -> tuple[str, ...]:
        return tuple(" ".join(f"{field}." for field in view if field) for view in self.fields(frame))

    def fields(self, frame: int) -> list[Fields]:
        sky = self._scene.weather_at(frame)
        time = "" if "time" in sky.unstated or _NAMES_TIME.search(self._text) else time_of_day(sky)
        weather = "" if "weather" in sky.unstated or _NAMES_WEATHER.search(self._text) else weather_words(sky)
        period = max(1, round(self._scene.fps / CAPTION_HZ))
        captioned = min((frame + period // 2) // period * period, self._scene.frames - 1)
        written = [Fields(time, weather, *rest) for rest in self._captions(captioned)]
        if self._text or not self._scene.captures:
            return written
        return [
            _retold(layout.prompt, time, weather) if isinstance(layout, Prepared) and layout.prompt else fields
            for layout, fields in zip(self._scene.captures.layouts[frame], written, strict=True)
        ]

    def _caption(self, frame: int) -> list[list[str]]:
        scene, seen = self._scene, self._views.boxes(frame)
        is_unknown = "map" in scene.origin.absent
        place = self._text or ("street scene" if is_unknown else self._surroundings.describe(scene.ego.position[frame]))
        corners = {boxes: boxes.corners() for boxes in set(seen)}
        return [
            [place, *_describe_objects(boxes, transform_points(pose, corners[boxes]), camera)]
            for camera, pose, boxes in zip(scene.rig.cameras, self._views.cameras_from_world(frame), seen, strict=True)
        ]
