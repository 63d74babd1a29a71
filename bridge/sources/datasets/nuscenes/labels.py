"""nuScenes' words in the scene's terms: categories, weather and splits."""

import re
from functools import cache

from bridge.scene import Category, Weather
from bridge.scene.weather import UNSTATED
from generator.config import find_config, read_yaml
from generator.errors import InputError

SPLITS_FILE = "splits.json"
"""In a version's folder: splits other than the official ones, each with its scenes' names."""
_CATEGORIES: dict[str, Category] = {
    "human.pedestrian": "pedestrian",
    "vehicle.car": "car",
    "vehicle.truck": "truck",
    "vehicle.bus": "bus",
    "vehicle.trailer": "trailer",
    "vehicle.construction": "construction",
    "vehicle.emergency": "emergency",
    "vehicle.bicycle": "bicycle",
    "vehicle.motorcycle": "motorcycle",
}


@cache
def category_of(name: str) -> Category:
    return _CATEGORIES.get(".".join(name.split(".")[:2]), "other")


@cache
def weather_of(description: str) -> Weather:
    """Descriptions name night and rain, as in "Night, after rain, many peds". Other text means a clear day."""
    if not description.strip():
        return UNSTATED
    weather, words = Weather(), description.lower()
    if re.search(r"\bnight\b", words):
        weather = weather.edited("night")
    if re.search(r"(?<!after )(?<!no )\brain(y|ing)?\b", words):
        return weather.edited("rain")
    return weather.model_copy(update={"wetness": 0.8}) if re.search(r"\b(after rain|wet)\b", words) else weather


@cache
def split_scenes(split: str) -> frozenset[str]:
    """The scene names of an official split."""
    splits: dict[str, str] = read_yaml(find_config("datasets", "nuscenes_splits"))
    if (listed := splits.get(split.lower())) is None:
        raise InputError(f"{split!r} is not one of nuScenes' splits ({', '.join(splits)})", place="split")
    runs = [[int(number) for number in run.split("-")] for run in listed.split()]
    return frozenset(f"scene-{number:04}" for run in runs for number in range(run[0], run[-1] + 1))
