"""What an actor is: its class and its box, repaired where CARLA's are unsound. Live worlds and logs share this."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from bridge.scene.boxes import Category
from bridge.sources.carla.axes import CarlaPose, pose_of
from bridge.sources.carla.blueprints import Size, find_blueprint, typical_size
from bridge.sources.carla.remarks import Remarks

EGO_ROLES = ("hero", "ego", "ego_vehicle")
VEHICLE_TAGS: dict[int, Category] = {14: "car", 15: "truck", 16: "bus", 18: "motorcycle", 19: "bicycle"}
"""CARLA's semantic tags, which are also the labels of its scenery."""

_BASE_TYPES: dict[str, Category] = {name: name for name in VEHICLE_TAGS.values()} | {"van": "car", "bycicle": "bicycle"}
_LARGEST_ROAD_USER_M, _LARGEST_PROP_M = (30.0, 6.0, 6.0), (100.0, 100.0, 100.0)
_THINNEST_ROAD_USER_M = 0.05
_MOST_TIMES_LISTED = 4.0


@dataclass(frozen=True)
class Description:
    id: int
    type_id: str
    attributes: Mapping[str, str] = field(default_factory=dict)
    tags: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.attributes.get("role_name") or self.type_id

    @property
    def is_road_user(self) -> bool:
        return self.type_id.startswith(("vehicle.", "walker."))

    @property
    def has_box(self) -> bool:
        """A `static.trigger` has one too, but it is a volume that nobody sees."""
        return self.is_road_user or self.type_id.startswith("static.prop")

    @property
    def is_light(self) -> bool:
        return self.type_id.startswith("traffic.traffic_light")


@dataclass(frozen=True)
class CarlaBox:
    pose: CarlaPose
    """Of its centre: relative to the actor, or in the world for scenery."""
    size: Size

    @classmethod
    def of(cls, box: Any) -> Self:
        """From a `carla.BoundingBox`."""
        return cls(pose_of(box), (2 * box.extent.x, 2 * box.extent.y, 2 * box.extent.z))


@dataclass(frozen=True)
class Body:
    """All that stays the same about a box from tick to tick."""

    description: Description
    category: Category
    box: CarlaBox


def body_of(actor: Description, box: CarlaBox | None, repairs: Remarks) -> Body | None:
    """None for a prop whose size nothing tells."""
    category, listed = _category(actor, repairs), find_blueprint(actor.type_id)
    if box is None:
        fault: str | None = "no box"
    else:
        fault = size_fault(box.size, category, listed.size if listed else None)
        is_near = math.hypot(*box.pose[:3]) < 10 + max(box.size) and math.isfinite(sum(box.pose))
        if fault is None and is_near:
            return Body(actor, category, box)
    what = f"{actor.type_id} had {fault or 'a box far from its origin'}"
    size = listed.size if listed else typical_size(category)
    if size is None:
        repairs.add(f"{what} and is not in the blueprint table, so it is left out", f"id {actor.id}")
        return None
    source = "from the blueprint table" if listed else f"of a typical {category}"
    repairs.add(f"{what}, and was given the size {source}, {size_text(size)}", f"id {actor.id}")
    # A walker's origin is the middle of its body, and any other's is on the ground.
    return Body(actor, category, CarlaBox((0, 0, 0 if category == "pedestrian" else size[2] / 2, 0, 0, 0), size))


def size_text(size: Size) -> str:
    return " x ".join(f"{side:.2f}" for side in size) + " m"


def size_fault(size: Size, category: Category, listed: Size | None = None) -> str | None:
    """What is wrong with a size, if anything."""
    is_prop = category == "other"
    # A prop may be flat, as a decal is.
    if (max(size) <= 0 or min(size) < 0) if is_prop else min(size) < _THINNEST_ROAD_USER_M:
        return "a box of no size"
    largest = _LARGEST_PROP_M if is_prop else _LARGEST_ROAD_USER_M
    if listed and not is_prop:
        largest = (_MOST_TIMES_LISTED * listed[0], _MOST_TIMES_LISTED * listed[1], _MOST_TIMES_LISTED * listed[2])
    return None if all(side <= most for side, most in zip(size, largest, strict=True)) else "a box of absurd size"


def _category(actor: Description, repairs: Remarks) -> Category:
    attributes, listed = actor.attributes, find_blueprint(actor.type_id)
    tagged = next((VEHICLE_TAGS[tag] for tag in actor.tags if tag in VEHICLE_TAGS), None)
    if actor.type_id.startswith("walker."):
        return "pedestrian"
    if not actor.type_id.startswith("vehicle."):
        return tagged or ("car" if "parkedvehicles" in attributes.get("mesh_path", "").lower() else "other")
    if stated := _BASE_TYPES.get(attributes.get("base_type", "").lower()):
        is_emergency = attributes.get("special_type") == "emergency" or (listed and listed.category == "emergency")
        return "emergency" if is_emergency else stated
    category: Category
    if listed:
        category, source = listed.category, "the blueprint table"
    elif tagged:
        category, source = tagged, "its semantic tags"
    else:
        category = "motorcycle" if attributes.get("number_of_wheels") == "2" else "car"
        source = "its number of wheels" if "number_of_wheels" in attributes else "nothing but a guess"
    repairs.add(f"{actor.type_id} had no known base_type; it is classed as {category} from {source}", f"id {actor.id}")
    return category


def find_ego(actors: Iterable[Description], name: str | None, notes: Remarks) -> Description | None:
    """The road user with that role name or id; with no name, the one whose role is in `EGO_ROLES`."""
    wanted = EGO_ROLES if name is None else (name.casefold(),)
    found = [one for one in actors if one.is_road_user and (one.name.casefold() in wanted or str(one.id) in wanted)]
    found.sort(key=lambda one: (not one.type_id.startswith("vehicle."), one.id))
    if len(found) > 1:
        notes.add(f"{len(found)} actors could be the ego; id {found[0].id} was taken, and --ego ID picks another")
    return found[0] if found else None


def road_users_text(actors: Iterable[Description]) -> str:
    """For an error that helps to choose an ego."""
    names = [f"{one.name} (id {one.id})" for one in actors if one.is_road_user]
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "") or "none"
