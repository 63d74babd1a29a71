"""Poses in the world, each with its spot on the road if it has one."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bridge.sources.opendrive.links import RoadEnd
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.openscenario.lane_travel import Spot, advance

ROAD_RANGE_M = 50.0
"""A place farther than this from every road has no spot."""
LANE_KEEPING_ANGLE = math.pi / 4
"""An entity turned farther than this from its road goes straight on instead of following its lane."""
_SLOPE_STEP_M = 0.01


class Place(NamedTuple):
    """Of an entity's reference point. The rotation is Rz(heading) Ry(pitch) Rx(roll)."""

    x: float
    y: float
    z: float
    heading: float
    pitch: float = 0.0
    roll: float = 0.0
    spot: Spot | None = None
    keeps_lane: bool = False
    extra: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The parts of z, pitch and roll that are not the ground's. They stay as the body moves on."""

    def raised(self, lift: float, pitch: float = 0.0, roll: float = 0.0) -> "Place":
        if not (lift or pitch or roll):
            return self
        extra = (self.extra[0] + lift, self.extra[1] + pitch, self.extra[2] + roll)
        return self._replace(z=self.z + lift, pitch=self.pitch + pitch, roll=self.roll + roll, extra=extra)


Position = Callable[[], Place]
"""A function, since a relative position depends on when it is used."""


def place_on_road(spot: Spot, heading: float) -> Place:
    """Standing on the surface with a heading in the world; the spot is turned to face the nearer way."""
    road = spot.road
    x, y, z = road.cross_section(spot.s, (spot.t,), spot.section)[0]
    if road.has_raised_lanes:
        z += spot.section.height(spot.s, spot.t)
    yaw, pitch, roll = heading - road.plan.bearing(spot.s)[0], 0.0, 0.0
    if road.elevation.starts or road.superelevation.starts:
        # The surface's normal, seen from the turned body, gives the body's own pitch and roll.
        ahead, left, up = road.normal(spot.s, spot.t)
        ahead, left = rotated(ahead, left, -yaw)
        pitch, roll = math.atan2(ahead, up), -math.asin(left)
    alignment = math.cos(yaw)
    if alignment * spot.facing < 0:
        spot = spot._replace(facing=-spot.facing)
    return Place(x, y, z, heading, pitch, roll, spot, abs(alignment) > math.cos(LANE_KEEPING_ANGLE))


def road_heading(spot: Spot) -> float:
    """Of the reference line, the way that the spot faces."""
    return spot.road.plan.bearing(spot.s)[0] + (math.pi if spot.facing < 0 else 0.0)


def lane_heading(spot: Spot) -> float:
    """Of the middle of the lane, which leaves the road's where lanes widen or shift, or the bank changes."""
    section, bank = spot.section, spot.road.superelevation
    s = max(min(spot.s, section.end - 2 * _SLOPE_STEP_M), section.start)
    drift = (section.centre(spot.lane, s + _SLOPE_STEP_M) - section.centre(spot.lane, s)) / _SLOPE_STEP_M
    if bank.starts:
        drift = drift * math.cos(bank(s)) - spot.t * math.sin(bank(s)) * bank.slope(s)
    if not drift:
        return road_heading(spot)
    return road_heading(spot) + math.atan(drift / max(1 - spot.road.plan.bearing(spot.s)[1] * spot.t, 0.2))


def place_in_world(
    network: RoadNetwork, x: float, y: float, z: float, heading: float, was: Spot | None = None
) -> Place:
    """On the road's surface if the point is over a lane, with `z` choosing among levels; else exactly as given.

    `was` is where the same body was a moment ago, and saves a search while it stays on that road.
    """
    spot = None
    if was is not None:
        s, t = was.road.project(x, y, was.s)
        spot = Spot.at(was.road, s, t, 1) if 0 <= s <= was.road.length else None
    for range_m in (0.0, ROAD_RANGE_M) if network.roads else ():
        if spot is None or spot.off_road_m > range_m / 10:
            spots = [Spot.at(*found, 1) for found in network.coordinates_near(x, y, range_m)]
            spot = min(spots, key=lambda other: _misfit(other, z, heading), default=None)
    if spot is None:
        return Place(x, y, z, heading)
    place = place_on_road(spot, heading)
    if spot.off_road_m > 1e-3:
        return Place(x, y, z, heading, spot=place.spot, keeps_lane=place.keeps_lane)
    return place._replace(x=x, y=y)


def _misfit(spot: Spot, z: float, heading: float) -> tuple[float, int, float]:
    """Ranks overlapping roads: by distance, then by level, then by how well the lane runs the body's way."""
    road = spot.road
    against = 1 - math.cos(heading - road_heading(spot._replace(facing=road.traffic_direction(spot.lane))))
    unfit = spot.section.lanes[spot.lane].type != "driving"
    level = round(abs(road.point(spot.s, spot.t)[2] - z) / 2)
    return round(spot.off_road_m, 2), level, against + unfit + abs(spot.offset) / 100


def shifted(network: RoadNetwork, place: Place, dx: float, dy: float, heading: float) -> Place:
    """Over the ground, whatever the lanes do."""
    ahead = place_in_world(network, place.x + dx, place.y + dy, place.z - place.extra[0], heading, place.spot)
    return ahead.raised(*place.extra)


def turned(place: Place, heading: float) -> Place:
    """On the spot. It goes on along its lane as it would have."""
    lying = place_on_road(place.spot, heading) if place.spot else Place(0.0, 0.0, 0.0, heading)
    return place._replace(heading=heading, pitch=lying.pitch + place.extra[1], roll=lying.roll + place.extra[2])


def straight_on(network: RoadNetwork, place: Place, distance: float) -> Place:
    return shifted(network, place, *rotated(distance, 0.0, place.heading), place.heading)


def moved(
    network: RoadNetwork,
    place: Place,
    distance: float,
    shift: float = 0.0,
    yaw: float = 0.0,
    route: Sequence[RoadEnd] = (),
) -> tuple[Place, bool]:
    """After `distance` of travel, of which `shift` was to the left, now turned by `yaw` from the lane.

    The flag is False if the road ended first.
    """
    if not distance and not shift:
        return place, True
    if place.spot is None or not place.keeps_lane:
        return straight_on(network, place, distance)._replace(keeps_lane=False), True
    spot = place.spot
    if shift:
        distance = math.copysign(math.sqrt(max(distance**2 - shift**2, 0.0)), distance)
        spot = spot._replace(t=spot.t + spot.facing * shift)
    spot, went_on = advance(network.links, spot, distance, route)
    ahead = place_on_road(spot, lane_heading(spot) + yaw).raised(*place.extra)
    return ahead if ahead.keeps_lane and ahead.spot is spot else ahead._replace(spot=spot, keeps_lane=True), went_on
