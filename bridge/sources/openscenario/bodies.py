"""What a scenario's entities are: their class, box and performance."""

import math
from dataclasses import dataclass, replace

from bridge.scene.boxes import Category
from bridge.sources.carla.blueprints import find_blueprint
from bridge.sources.opendrive.road import Point
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.path import Turning

MAX_SIZE_M = 10_000.0
MIN_SIZE_M = 0.01

_VEHICLES: dict[str, Category] = {
    "car": "car",
    "van": "car",
    "truck": "truck",
    "bus": "bus",
    "trailer": "trailer",
    "semitrailer": "trailer",
    "bicycle": "bicycle",
    "motorbike": "motorcycle",
    "train": "other",
    "tram": "other",
}
_PEDESTRIANS: dict[str, Category] = {"pedestrian": "pedestrian", "wheelchair": "pedestrian", "animal": "other"}
_OBJECT_TYPES = {"Vehicle": "vehicle", "Pedestrian": "pedestrian", "MiscObject": "miscellaneous"}
_BLUEPRINT_MISFIT = 1.5
_EMERGENCY_ROLES = ("police", "ambulance", "fire")
_TURNINGS: dict[str, Turning] = {"corner": "corner", "segment": "segment", "off": "off", "none": "off"}


@dataclass(frozen=True)
class Body:
    """Lengths are from the entity's reference point: x forward, y left, z up."""

    category: Category
    centre: Point
    size: Point
    is_vehicle: bool = False
    marked_ego: bool = False
    rear_axle_x: float = 0.0
    max_speed: float = math.inf
    max_acceleration: float = math.inf
    max_deceleration: float = math.inf
    hitch_x: float | None = None
    coupler_x: float | None = None
    object_type: str = "miscellaneous"
    ignores_heading: bool = False
    """Driving forward leads on along a trajectory, whichever way the vertices turn it."""
    turning: Turning | None = None
    """How it turns on a polyline, if not as the trajectory's mode says."""
    lead_m: float = 0.0
    """If not 0, the body turns about a point this far behind its reference point, as one led by its front axle does."""


def body_node(scenario_object: ScenarioNode) -> ScenarioNode:
    nodes = [node for node in scenario_object.children() if node.tag != "ObjectController"]
    if len(nodes) != 1:
        raise scenario_object.error("<ScenarioObject> needs exactly one vehicle, pedestrian or object")
    node = nodes[0].resolved(*_OBJECT_TYPES)
    node.ignore()
    return node


def read_body(node: ScenarioNode) -> Body:
    """From a <Vehicle>, <Pedestrian> or <MiscObject>."""
    category: Category = "other"
    if node.tag == "Vehicle":
        category = _VEHICLES[node.choice("vehicleCategory", _VEHICLES)]
        category = "emergency" if node.text("role", "") in _EMERGENCY_ROLES else category
    elif node.tag == "Pedestrian":
        category = _PEDESTRIANS[node.choice("pedestrianCategory", _PEDESTRIANS)]
    centre, dimensions = node.child("BoundingBox/Center"), node.child("BoundingBox/Dimensions")
    x, y, z = (_metres(centre, name) for name in "xyz")
    length, width, height = (dimensions.number(key, least=0, most=MAX_SIZE_M) for key in ("length", "width", "height"))
    axle, performance = node.find("Axles/RearAxle"), node.find("Performance")
    limits = ("maxSpeed", "maxAcceleration", "maxDeceleration")
    properties = {item.text("name", ""): item for item in node.children("Properties/Property")}

    def has_property(name: str, value: str) -> bool:
        return name in properties and properties[name].text("value") == value

    turning, lead = properties.get("plineInterpolation"), properties.get("refpoint_x_offset")
    lead_m = _metres(lead, "value") if lead else 0.0
    hitch, coupler = node.find("TrailerHitch"), node.find("TrailerCoupler")
    speed, acceleration, deceleration = (
        performance.number(name, least=0, most=math.inf) if performance else math.inf for name in limits
    )
    body = Body(
        category,
        (x - lead_m, y, z),
        (length, width, height),
        is_vehicle=node.tag == "Vehicle",
        marked_ego=has_property("type", "ego_vehicle"),
        rear_axle_x=(_metres(axle, "positionX") if axle else 0.0) - lead_m,
        max_speed=speed,
        max_acceleration=acceleration,
        max_deceleration=deceleration,
        hitch_x=_metres(hitch, "dx") - lead_m if hitch else None,
        coupler_x=_metres(coupler, "dx") - lead_m if coupler else None,
        object_type=_OBJECT_TYPES[node.tag],
        ignores_heading=has_property("ignoreHeadingForTrajMotion", "true"),
        turning=_TURNINGS[turning.choice("value", _TURNINGS)] if turning else None,
        lead_m=lead_m,
    )
    return _as_in_carla(body, node) if node.document.is_carla else body


def _metres(node: ScenarioNode, name: str) -> float:
    return node.number(name, least=-MAX_SIZE_M, most=MAX_SIZE_M)


def _as_in_carla(body: Body, node: ScenarioNode) -> Body:
    """scenario_runner spawns the blueprint and never reads the box, so its files give even a bicycle a car's."""
    name = node.text("model", node.text("name", ""))
    blueprint = find_blueprint(name)
    if blueprint is None:
        return body
    body = replace(body, category=blueprint.category)
    if all(
        true / _BLUEPRINT_MISFIT < side < true * _BLUEPRINT_MISFIT
        for side, true in zip(body.size, blueprint.size, strict=True)
    ):
        return body
    node.repair(f"the box does not fit {name}, and was given that blueprint's size")
    return replace(body, size=blueprint.size, centre=(*body.centre[:2], blueprint.size[2] / 2))


def read_object_type(node: ScenarioNode) -> str:
    """From a <ByType>, whose attribute has one name in a condition and another in a selection."""
    return node.choice("type" if node.has("type") else "objectType", (*_OBJECT_TYPES.values(), "external"))
