"""The map and the route, as the leaderboard gives them."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from lxml import etree

from bridge.loop.leaderboard.contract import Plan
from bridge.loop.route import Route
from bridge.scene.poses import Floats, Poses, quaternion_from_euler
from bridge.sources.carla.owner import transform_of
from bridge.sources.xml import read_xml

_EARTH_RADIUS_M = 6_378_137.0
_OPTIONS = {
    "follow": "LANEFOLLOW",
    "left": "LEFT",
    "right": "RIGHT",
    "straight": "STRAIGHT",
    "change_left": "CHANGELANELEFT",
    "change_right": "CHANGELANERIGHT",
}


@dataclass(frozen=True)
class Globe:
    """A Mercator projection that is true to scale at the world's origin. The defaults are the leaderboard's."""

    latitude: float = 42.0
    longitude: float = 2.0

    @classmethod
    def of(cls, network_file: Path | None) -> Self:
        """Like the leaderboard, it reads only `lat_0` and `lon_0`, whatever projection the file names."""
        if network_file is None or (node := read_xml(network_file, "OpenDRIVE").find("header/geoReference")) is None:
            return cls()
        given = dict(re.findall(r"\+(lat_0|lon_0)=(\S+)", node.element.text or ""))
        try:
            globe = cls(float(given.get("lat_0", cls.latitude)), float(given.get("lon_0", cls.longitude)))
        except ValueError:
            raise node.error("<geoReference> has a lat_0 or lon_0 that is not a number of degrees") from None
        if not (abs(globe.latitude) < 90 and abs(globe.longitude) <= 360):
            raise node.error("<geoReference> has a lat_0 or lon_0 that no Mercator map holds")
        return globe

    def locate(self, points: Floats) -> Floats:
        """Latitude, longitude and altitude [..., 3] of points in our world, whose y is north."""
        origin = math.radians(self.latitude)
        east, north = np.moveaxis(points[..., :2], -1, 0) / (_EARTH_RADIUS_M * math.cos(origin))
        latitude = np.degrees(np.arctan(np.sinh(math.asinh(math.tan(origin)) + north)))
        return np.stack([latitude, self.longitude + np.degrees(east), points[..., 2]], axis=-1)


def plans(route: Route, globe: Globe, road_options: Any) -> tuple[Plan, Plan]:
    """Every point of the route: as a dict of `lat`, `lon` and `z`, and as a `carla.Transform`."""
    options = [road_options[_OPTIONS[command]] for command in route.commands]
    dx, dy, dz = np.gradient(route.points, axis=0).T
    turns = quaternion_from_euler(np.arctan2(dy, dx), -np.arctan2(dz, np.hypot(dx, dy)))
    places = [transform_of(pose) for pose in Poses(route.points, turns).matrices()]
    fixes = [{"lat": lat, "lon": lon, "z": z} for lat, lon, z in globe.locate(route.points).tolist()]
    return list(zip(fixes, options, strict=True)), list(zip(places, options, strict=True))


def opendrive_text(network_file: Path) -> str:
    """The file as it is, unless it is in another encoding than UTF-8."""
    try:
        return network_file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        return etree.tostring(read_xml(network_file, "OpenDRIVE").element, encoding="unicode")
