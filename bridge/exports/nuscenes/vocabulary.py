"""The scene's words in nuScenes' terms: categories, attributes and levels of visibility."""

import re
from functools import lru_cache

from bridge.exports.nuscenes.tables import Record, token
from bridge.sources.datasets.nuscenes.labels import category_of

_PEOPLE = "adult child construction_worker personal_mobility police_officer stroller wheelchair"
_VEHICLES = "bicycle bus.bendy bus.rigid car construction emergency.ambulance emergency.police motorcycle trailer truck"
CATEGORIES = (
    "animal",
    *(f"human.pedestrian.{kind}" for kind in _PEOPLE.split()),
    *(f"movable_object.{kind}" for kind in ("barrier", "debris", "pushable_pullable", "trafficcone")),
    "static_object.bicycle_rack",
    *(f"vehicle.{kind}" for kind in _VEHICLES.split()),
)
ATTRIBUTES = (
    *("vehicle.moving", "vehicle.stopped", "vehicle.parked", "cycle.with_rider", "cycle.without_rider"),
    *("pedestrian.sitting_lying_down", "pedestrian.standing", "pedestrian.moving"),
)
VISIBILITY_EDGES = (0.4, 0.6, 0.8)
_LEVELS = ("v0-40", "v40-60", "v60-80", "v80-100")
_USUAL = {
    "bus": "vehicle.bus.rigid",
    "emergency": "vehicle.emergency.police",
    "pedestrian": "human.pedestrian.adult",
    "other": "movable_object.debris",
}
_BY_WORD = {
    "child": "human.pedestrian.child",
    "ambulance": "vehicle.emergency.ambulance",
    "cone": "movable_object.trafficcone",
    "barrier": "movable_object.barrier",
}


@lru_cache(maxsize=4096)
def category_name(category: str, name: str) -> str:
    """An object's name may say which of several fitting classes it is."""
    said = (name, *(full for word, full in _BY_WORD.items() if re.search(word, name, re.IGNORECASE)))
    fitting = (full for full in said if full in CATEGORIES and category_of(full) == category)
    return next(fitting, _USUAL.get(category, f"vehicle.{category}"))


def attribute_name(category: str, moves: bool, is_parked: bool) -> str | None:
    if category == "other":
        return None
    if category == "pedestrian":
        return "pedestrian.moving" if moves else "pedestrian.standing"
    if category in ("bicycle", "motorcycle"):
        return "cycle.without_rider" if is_parked else "cycle.with_rider"
    return "vehicle.moving" if moves else "vehicle.parked" if is_parked else "vehicle.stopped"


def fixed_tables() -> dict[str, list[Record]]:
    """Those that are the same in every export."""
    levels = enumerate(_LEVELS, start=1)
    return {
        "category": [{"token": token("category", name), "name": name, "description": ""} for name in CATEGORIES],
        "attribute": [{"token": token("attribute", name), "name": name, "description": ""} for name in ATTRIBUTES],
        "visibility": [{"token": str(number), "level": level, "description": ""} for number, level in levels],
    }
