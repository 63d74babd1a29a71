"""What a scenario's entities are: their class, box and performance."""

import math
from dataclasses import dataclass

from bridge.scene.boxes import Category
from bridge.sources.opendrive.road import Point
from bridge.sources.openscenario.document import ScenarioNode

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
_EMERGENCY_ROLES = ("police", "ambulance", "fire")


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


def read_body(scenario_object: ScenarioNode) -> Body:
    nodes = [node for node in scenario_object.children() if node.tag != "ObjectController"]
    if len(nodes) != 1:
        raise scenario_object.error("<ScenarioObject> needs exactly one vehicle, pedestrian or object")
    node = nodes[0].resolved("Vehicle", "Pedestrian", "MiscObject")
    node.ignore()
    for trailer in node.children("Trailer/*"):
        if trailer.tag != "TrailerRef" or trailer.text("entityRef"):
            raise trailer.error("<Trailer> is not supported")
    category: Category = "other"
    if node.tag == "Vehicle":
        category = _VEHICLES[node.choice("vehicleCategory", _VEHICLES)]
        category = "emergency" if node.text("role", "") in _EMERGENCY_ROLES else category
    elif node.tag == "Pedestrian":
        category = _PEDESTRIANS[node.choice("pedestrianCategory", _PEDESTRIANS)]
    centre, dimensions = node.child("BoundingBox/Center"), node.child("BoundingBox/Dimensions")
    x, y, z = (centre.number(name, least=-MAX_SIZE_M, most=MAX_SIZE_M) for name in "xyz")
    length, width, height = (dimensions.number(key, least=0, most=MAX_SIZE_M) for key in ("length", "width", "height"))
    axle, performance = node.find("Axles/RearAxle"), node.find("Performance")
    limits = ("maxSpeed", "maxAcceleration", "maxDeceleration")
    return Body(
        category,
        (x, y, z),
        (length, width, height),
        node.tag == "Vehicle",
        any((p.text("name"), p.text("value")) == ("type", "ego_vehicle") for p in node.children("Properties/Property")),
        axle.number("positionX", least=-MAX_SIZE_M, most=MAX_SIZE_M) if axle else 0.0,
        *(performance.number(name, least=0, most=math.inf) for name in limits) if performance else (),
    )
