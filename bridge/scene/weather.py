"""Weather and time of day, and the presets that `--weather` names."""

import math
from pathlib import Path
from typing import Annotated

from pydantic import Field

from generator.config import Config, find_config, read_config

Share = Annotated[float, Field(ge=0, le=1)]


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

    def edited(self, presets: str | Path) -> "Weather":
        """With the keys of a YAML file, or of comma-separated presets such as `night,rain`, applied in turn."""
        names = [presets] if Path(presets).is_file() else [name.strip() for name in str(presets).split(",")]
        weather = self
        for name in names:
            preset = read_config(Weather, find_config("weather", name))
            weather = weather.model_copy(update=preset.model_dump(exclude_unset=True))
        return weather
