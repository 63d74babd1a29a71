"""The typed scene model: poses, boxes, map, rig and weather."""

from bridge.scene.boxes import CATEGORIES, Boxes, Category
from bridge.scene.captures import Annotations, Captures, Shots, Sweep
from bridge.scene.lights import Lights
from bridge.scene.model import Origin, Part, Scene
from bridge.scene.poses import Poses
from bridge.scene.references import FileBytes, ParquetCell, Reference, VideoFrame
from bridge.scene.rig import Camera, Rig, load_rig
from bridge.scene.timing import resample, trim
from bridge.scene.vector_map import MapElement
from bridge.scene.weather import Weather

__all__ = [
    "CATEGORIES",
    "Annotations",
    "Boxes",
    "Camera",
    "Captures",
    "Category",
    "FileBytes",
    "Lights",
    "MapElement",
    "Origin",
    "ParquetCell",
    "Part",
    "Poses",
    "Reference",
    "Rig",
    "Scene",
    "Shots",
    "Sweep",
    "VideoFrame",
    "Weather",
    "load_rig",
    "resample",
    "trim",
]
