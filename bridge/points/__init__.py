"""Coloured points from a drive's LiDAR or depth, and what they show to cameras off the recorded path."""

from bridge.points.accumulation import Accumulator, accumulate
from bridge.points.cloud import STATIC, Points
from bridge.points.conditions import PointProjector, World, open_world
from bridge.points.recordings import NoPoints, open_recording
from bridge.points.shifting import shifted

__all__ = [
    "STATIC",
    "Accumulator",
    "NoPoints",
    "PointProjector",
    "Points",
    "World",
    "accumulate",
    "open_recording",
    "open_world",
    "shifted",
]
