"""CARLA's weather parameters, to and from ours."""

import math
from collections.abc import Mapping

import numpy as np

from bridge.scene import Weather

PARAMETERS = (
    *("cloudiness", "precipitation", "precipitation_deposits", "wind_intensity", "sun_azimuth_angle"),
    *("sun_altitude_angle", "fog_density", "fog_distance", "fog_falloff", "wetness", "scattering_intensity"),
    *("mie_scattering_scale", "rayleigh_scattering_scale", "dust_storm"),
)
"""In the order of the wire and of logs."""

# CARLA's sunset presets put the sun 15 degrees up, where ours is still day.
_CARLA_SUN_DEG, _OUR_SUN_DEG = (-90, 0, 15, 25, 90), (-90, 0, 4, 25, 90)
# Visibility times density. CARLA's clear night (density 60 from 75 m on) must not read as fog, and density 50 must.
_FOG_M = 14_000.0
_CLEAREST_M = Weather().visibility


def weather_from_carla(values: Mapping[str, float]) -> Weather:
    """Rounded, so that weather which drifts does not change with every tick."""
    # CARLA reports -1 throughout while a town keeps its own sky.
    if values["cloudiness"] < 0 or not all(map(math.isfinite, values.values())):
        return Weather()

    def share(*names: str) -> float:
        return round(min(max(0.0, *(values[name] / 100 for name in names)), 1.0), 2)

    haze = 100 * share("fog_density", "dust_storm")
    visibility_m = max(values["fog_distance"], 0.0) + _FOG_M / haze if haze else _CLEAREST_M
    elevation_deg = np.interp(values["sun_altitude_angle"], _CARLA_SUN_DEG, _OUR_SUN_DEG)
    return Weather(
        sun_elevation=round(math.radians(elevation_deg), 2),
        sun_azimuth=round(-math.radians(values["sun_azimuth_angle"]) % math.tau, 2),
        cloud=share("cloudiness"),
        rain=share("precipitation"),
        wetness=share("wetness", "precipitation_deposits"),
        visibility=round(min(visibility_m, _CLEAREST_M)),
    )


def weather_to_carla(weather: Weather) -> dict[str, float]:
    """The parameters that ours have a counterpart in. CARLA has no snow."""
    return {
        "sun_altitude_angle": float(np.interp(math.degrees(weather.sun_elevation), _OUR_SUN_DEG, _CARLA_SUN_DEG)),
        "sun_azimuth_angle": -math.degrees(weather.sun_azimuth) % 360,
        "cloudiness": 100 * weather.cloud,
        "precipitation": 100 * weather.rain,
        "precipitation_deposits": 100 * weather.wetness,
        "wetness": 100 * weather.wetness,
        "fog_density": min(_FOG_M / weather.visibility, 100.0),
        "fog_distance": 0.0,
    }
