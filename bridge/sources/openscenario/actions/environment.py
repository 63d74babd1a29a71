"""EnvironmentAction, to the scene's weather. What an environment does not state stays as it was."""

import math
from datetime import datetime

from bridge.sources.openscenario.actions.base import GlobalAction
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.world import World

LATITUDE = math.radians(45)
"""Assumed when there is a time of day but no <Sun>."""
HEAVY_RAIN_MM_PER_HOUR = 20.0

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_CLOUD = {
    "fractionalCloudCover": {f"{word}Oktas": min(count / 8, 1.0) for count, word in enumerate(_NUMBERS)},
    "cloudState": {"skyOff": 0.0, "free": 0.0, "cloudy": 0.5, "overcast": 1.0, "rainy": 1.0},
}
_WETNESS = {"dry": 0.0, "moist": 0.3, "wetWithPuddles": 0.7, "lowFlooded": 1.0, "highFlooded": 1.0}


def read_environment_action(node: ScenarioNode, world: World) -> GlobalAction:
    environment = node.child().resolved("Environment")
    environment.ignore()
    changes: dict[str, float] = {}
    moment, runs = None, False
    if time := environment.find("TimeOfDay"):
        moment, runs = read_date_time(time), time.flag("animation", False)
        changes |= _sun_at(moment)
        if runs:
            world.note("The sun does not move as the time of day goes on.")
    if weather := environment.find("Weather"):
        changes |= _sky(weather)
    if (road := environment.find("RoadCondition")) and road.has("wetness"):
        changes["wetness"] = _WETNESS[road.choice("wetness", _WETNESS)]

    def start() -> None:
        if moment is not None:
            world.clock = moment, world.time_s if runs else None
        weather = world.weather[-1][1].model_copy(update=changes)
        if world.weather[-1][0] == world.time_s:
            world.weather.pop()
        world.weather.append((world.time_s, weather))

    return start


def read_date_time(node: ScenarioNode) -> datetime:
    """As the clock on the spot shows it."""
    try:
        return datetime.fromisoformat(node.text("dateTime")).replace(tzinfo=None)
    except ValueError:
        raise node.error(f'dateTime="{node.text("dateTime")}" is not a time such as 2024-06-21T12:00:00') from None


def _sun_at(time: datetime) -> dict[str, float]:
    """Taking the clock as local solar time, and the world's y axis as north."""
    declination = math.radians(-23.44) * math.cos(math.tau * (time.timetuple().tm_yday + 10) / 365)
    hour_angle = math.tau * (time.hour + time.minute / 60 - 12) / 24
    to_equator, to_pole = math.cos(declination) * math.cos(hour_angle), math.sin(declination)
    east = -math.cos(declination) * math.sin(hour_angle)
    north = to_pole * math.cos(LATITUDE) - to_equator * math.sin(LATITUDE)
    up = to_pole * math.sin(LATITUDE) + to_equator * math.cos(LATITUDE)
    return {"sun_elevation": math.asin(up), "sun_azimuth": math.atan2(north, east)}


def _sky(weather: ScenarioNode) -> dict[str, float]:
    changes = {}
    for name, shares in _CLOUD.items():
        if weather.has(name):
            changes["cloud"] = shares[weather.choice(name, shares)]
    if sun := weather.find("Sun"):
        # The standard's azimuth runs clockwise from north; an elevation past the zenith comes down the far side.
        elevation, azimuth = sun.number("elevation"), math.pi / 2 - sun.number("azimuth")
        changes["sun_elevation"] = math.asin(math.sin(elevation))
        changes["sun_azimuth"] = math.remainder(azimuth + math.pi * (math.cos(elevation) < 0), math.tau)
    if fog := weather.find("Fog"):
        changes["visibility"] = max(fog.number("visualRange", least=0), 1.0)
    if fall := weather.find("Precipitation"):
        kind = fall.choice("precipitationType", ("dry", "rain", "snow"))
        share = fall.number("intensity", 0.5, least=0)
        if fall.has("precipitationIntensity"):
            share = math.sqrt(fall.number("precipitationIntensity", least=0) / HEAVY_RAIN_MM_PER_HOUR)
        changes |= {name: min(share, 1.0) * (kind == name) for name in ("rain", "snow")}
        changes["wetness"] = math.sqrt(changes["rain"])
    return changes
