"""What time of day and weather do to colours."""

import math
from typing import NamedTuple

import numpy as np

from bridge.projection.preview.mesh import Mesh, Surface
from bridge.scene import Weather
from bridge.scene.poses import Floats

# Each table has a row for night, sunset and day, at these elevations of the sun.
_ELEVATIONS = np.radians([-9.0, 0.0, 12.0])
_ZENITH = np.array([(0.01, 0.02, 0.06), (0.30, 0.33, 0.58), (0.27, 0.50, 0.88)])
_HORIZON = np.array([(0.06, 0.07, 0.13), (0.98, 0.62, 0.36), (0.74, 0.84, 0.94)])
_OVERCAST = np.array([(0.07, 0.07, 0.09), (0.56, 0.46, 0.44), (0.76, 0.78, 0.80)])
_DAYLIGHT = np.array([(0.20, 0.22, 0.30), (0.86, 0.68, 0.58), (1.0, 1.0, 1.0)])
_GRASS, _SNOW = np.array([0.33, 0.48, 0.22]), np.array([0.92, 0.93, 0.96])


class Atmosphere(NamedTuple):
    """One frame's light. Colours are [3], from 0 to 1."""

    zenith: Floats
    horizon: Floats
    light: Floats
    land: Floats
    """The colour of the ground where the map has nothing, before lighting."""
    sun_direction: Floats
    contrast: float
    """The share of the light that comes straight from the sun."""
    haze_per_m: float
    wetness: float
    headlights: float


def atmosphere(weather: Weather) -> Atmosphere:
    def now(table: Floats) -> Floats:
        return np.array([np.interp(weather.sun_elevation, _ELEVATIONS, channel) for channel in table.T])

    cover = max(weather.cloud**2, min(1.0, 150 / weather.visibility), weather.rain, weather.snow)
    grey = now(_OVERCAST) * (1 - 0.4 * weather.rain)
    elevation, azimuth = max(weather.sun_elevation, 0.5), weather.sun_azimuth
    level = math.cos(elevation)
    night = float(np.interp(weather.sun_elevation, _ELEVATIONS[:2], [1, 0]))
    return Atmosphere(
        zenith=now(_ZENITH) * (1 - cover) + 0.85 * grey * cover,
        horizon=now(_HORIZON) * (1 - cover) + grey * cover,
        light=now(_DAYLIGHT) * (1 - 0.12 * cover - 0.2 * weather.rain),
        land=_GRASS + min(1.0, 2 * weather.snow) * (_SNOW - _GRASS),
        sun_direction=np.array([level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)]),
        contrast=0.2 * (1 - cover) * (1 - night),
        haze_per_m=2.0 / weather.visibility,
        wetness=weather.wetness,
        headlights=night,
    )


def face_colors(mesh: Mesh, sky: Atmosphere) -> Floats:
    """[N, 3]: each triangle's colour under white light. Walls are darker than roofs, and darker still in shade."""
    normal = np.cross(mesh.corners[:, 1] - mesh.corners[:, 0], mesh.corners[:, 2] - mesh.corners[:, 0])
    normal /= np.maximum(np.linalg.norm(normal, axis=1, keepdims=True), 1e-12)
    shade = 0.82 + 0.18 * normal[:, 2] + sky.contrast * (normal @ sky.sun_direction)
    solid = (mesh.surface == Surface.SOLID) | (mesh.surface == Surface.BODY)
    return mesh.color * np.where(solid, shade, 1.0)[:, None]
