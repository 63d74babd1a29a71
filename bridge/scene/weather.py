"""Weather and time of day, and the presets that `--weather` names."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from generator.config import Config, find_config, read_config

Share = Annotated[float, Field(ge=0, le=1)]
Aspect = Literal["time", "weather"]
_STATED_BY: dict[Aspect, set[str]] = {
    "time": {"sun_elevation"},
    "weather": {"cloud", "rain", "snow", "wetness", "visibility"},
}


class Weather(Config):
    """The state of the sky. The defaults are a clear day."""

    sun_elevation: float = Field(default=0.9, ge=-math.pi / 2, le=math.pi / 2)
    """Radians above the horizon."""
    sun_azimuth: float = 2.4
    """Radians, counter-clockwise from the world's x axis."""
    cloud: Share = 0.1
    rain: Share = 0.0
    snow: Share = 0.0
    wetness: Share = 0.0
    """Of the road."""
    visibility: float = Field(default=10_000.0, gt=0)
    """Metres."""
    unstated: tuple[Aspect, ...] = ()
    """What a recorded drive does not say. Its values here are stand-ins, which prompts leave out."""

    def edited(self, presets: str | Path) -> "Weather":
        """With the keys of a YAML file, or of comma-separated presets such as `night,rain`, applied in turn."""
        names = [presets] if Path(presets).is_file() else [name.strip() for name in str(presets).split(",")]
        weather = self
        for name in names:
            changes = read_config(Weather, find_config("weather", name)).model_dump(exclude_unset=True)
            unstated = tuple(aspect for aspect in weather.unstated if not _STATED_BY[aspect] & changes.keys())
            weather = weather.model_copy(update={"unstated": unstated} | changes)
        return weather


UNSTATED = Weather(unstated=("time", "weather"))
