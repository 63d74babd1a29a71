"""The typed scene model: poses, boxes, map, rig and weather."""

from bridge.scene.boxes import CATEGORIES, Boxes, Category
from bridge.scene.lights import Lights
from bridge.scene.model import Origin, Scene
from bridge.scene.poses import Poses
from bridge.scene.rig import Camera, Rig, load_rig
from bridge.scene.timing import resample, trim
from bridge.scene.vector_map import MapElement
from bridge.scene.weather import Weather

__all__ = [
    "CATEGORIES",
    "Boxes",
    "Camera",
    "Category",
    "Lights",
    "MapElement",
    "Origin",
    "Poses",
    "Rig",
    "Scene",
    "Weather",
    "load_rig",
    "resample",
    "trim",
]
