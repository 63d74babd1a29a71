"""Travel along lanes: over section and road joints, and the straightest way through junctions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bridge.sources.opendrive.lanes import LaneSection
from bridge.sources.opendrive.links import LaneEnd, Links, RoadEnd
from bridge.sources.opendrive.road import Road

_LONGEST_STEP_M = 5.0
_MOST_EMPTY_SECTIONS = 100
_ON_LANE_M = 0.1
_NARROW_M, _OPENING_M = 1.0, 20.0


class Spot(NamedTuple):
    """A place in road coordinates, tied to a lane."""

    road: Road
    section_index: int
    lane: int
    s: float
    t: float
    facing: int
    """1 along s, -1 against it."""

    @classmethod
    def at(cls, road: Road, s: float, t: float, facing: int) -> "Spot":
        """Tied to the lane that the point is in, or is nearest to."""
        index = road.section_index(s)
        return cls(road, index, road.sections[index].lane_at(s, t)[0], s, t, facing)

    @property
    def section(self) -> LaneSection:
        return self.road.sections[self.section_index]

    @property
    def offset(self) -> float:
        """From the middle of its lane, in the direction of t."""
        return self.t - self.section.centre(self.lane, self.s)

    @property
    def off_road_m(self) -> float:
        return max(self.section.lane_at(self.s, self.t)[1], 0.0)

    def retied(self) -> "Spot":
        """Tied to the lane that it is now in."""
        return self._replace(lane=self.section.lane_at(self.s, self.t)[0])


def lane_beside(lane: int, count: int) -> int:
    """The id `count` lanes in the direction of t; the centre line does not count."""
    other = lane + count
    return other + (lane < 0 <= other) - (other <= 0 < lane)


def lanes_between(lane: int, other: int) -> int:
    """The count for which `lane_beside` gives `other`."""
    return other - lane - (lane < 0 < other) + (other < 0 < lane)


def advance(
    links: Links, spot: Spot, distance: float, route: Sequence[RoadEnd] = (), *, along_reference: bool = False
) -> tuple[Spot, bool]:
    """Goes `distance` the way that the spot faces, at a constant offset from the middle of its lane.

    Distance is measured in plan at the spot's own t, or along the reference line. The flag is False if the road
    ended first. `route` lists the ends by which roads are to be entered, and chooses the way at junctions.
    """
    sign, remaining, empty_sections = (1 if distance > 0 else -1), abs(distance), 0
    while remaining > 1e-9:
        direction = sign * spot.facing
        room = spot.section.end - spot.s if direction > 0 else spot.s - spot.section.start
        if room > 1e-9:
            ahead, covered = _within_section(spot, direction, min(remaining, _LONGEST_STEP_M), room, along_reference)
            spot = _out_of_ended_lane(spot, ahead, direction)
            remaining -= covered
            empty_sections *= covered < 1e-3
            continue
        in_road = 0 <= spot.section_index + direction < len(spot.road.sections)
        onward = _next_section(spot, direction) if in_road else _next_road(links, spot, direction, route)
        empty_sections += 1
        if onward is None or empty_sections > _MOST_EMPTY_SECTIONS:
            return spot, False
        spot = _out_of_ended_lane(spot, onward, direction * spot.facing * onward.facing)
    return spot, True


def _out_of_ended_lane(before: Spot, spot: Spot, direction: int) -> Spot:
    """A lane that has tapered to nothing hands its traffic to the middle of the nearest one that runs the same way."""
    if not before.lane or before.section.width(before.lane, before.s) > _NARROW_M:
        return spot
    section, s = spot.section, spot.s + direction * _ON_LANE_M
    width_m = section.width(spot.lane, spot.s)
    is_opening = section.width(spot.lane, spot.s + direction * _OPENING_M) > width_m + _ON_LANE_M
    has_lost_lane = (
        before.section is not section and abs(spot.offset - before.offset * before.facing * spot.facing) > _NARROW_M
    )
    if not has_lost_lane and (width_m > 1e-3 or is_opening):
        return spot
    kind, flow = before.section.lanes[before.lane].type, before.road.traffic_direction(before.lane) * before.facing
    middles = [
        (section.centre(lane.id, spot.s), lane.id)
        for lane in section.lanes.values()
        if lane.type == kind and section.width(lane.id, s) > _ON_LANE_M
        if spot.road.traffic_direction(lane.id) * spot.facing == flow
    ]
    t, lane = min(middles, key=lambda middle: abs(middle[0] - spot.t), default=(spot.t, spot.lane))
    return spot._replace(t=t, lane=lane)


def _within_section(
    spot: Spot, direction: int, wanted: float, room: float, along_reference: bool
) -> tuple[Spot, float]:
    road, index, lane, start, start_t, facing = spot
    section = road.sections[index]
    heading, offset, run = road.plan.bearing(start)[0], start_t - section.centre(lane, start), wanted
    for _ in range(4):
        run = min(run, room)
        s, length = start + direction * run, run
        t = section.centre(lane, s) + offset
        if not along_reference and (turn := math.remainder(road.plan.bearing(s)[0] - heading, math.tau)):
            left = (t + start_t) / 2 * math.cos(road.superelevation(s))
            # Bounded, so that a kink or a step in the road neither holds a traveller nor flings it on.
            length = min(max(run - direction * left * turn, run / 5), run * 5)
        if abs(length - wanted) < 1e-6 or (run == room and length < wanted):
            break
        run *= wanted / length
    moved = Spot(road, index, lane, s, t, facing)
    return moved, length if run == room and length < wanted - 1e-6 else wanted


def _next_section(spot: Spot, direction: int) -> Spot:
    index = spot.section_index + direction
    lane, section = spot.section.lanes[spot.lane], spot.road.sections[index]
    linked = [key for key in (lane.successors if direction > 0 else lane.predecessors) if key in section.lanes] or [
        other.id
        for other in section.lanes.values()
        if lane.id in (other.predecessors if direction > 0 else other.successors)
    ]
    moved = spot._replace(section_index=index)
    if not linked:
        return moved.retied()
    offset = spot.offset
    t, key = min(((section.centre(key, spot.s) + offset, key) for key in linked), key=lambda p: abs(p[0] - spot.t))
    return moved._replace(lane=key, t=t)


def ways_on(links: Links, spot: Spot) -> list[Spot]:
    """Where the spot's lane leads at the end of the road that it faces."""
    while True:
        s = spot.section.end if spot.facing > 0 else spot.section.start
        spot = spot._replace(s=s, t=spot.section.centre(spot.lane, s))
        if not 0 <= spot.section_index + spot.facing < len(spot.road.sections):
            return _entries(links, spot, spot.facing)
        spot = _next_section(spot, spot.facing)


def _next_road(links: Links, spot: Spot, direction: int, route: Sequence[RoadEnd]) -> Spot | None:
    options, here = _entries(links, spot, direction), RoadEnd(spot.road, direction > 0)
    wanted = next((route[index + 1 : index + 3] for index, end in enumerate(route) if end.opposite == here), ())

    def rank(option: Spot) -> tuple[bool, bool, float]:
        # Each lane may have a connecting road of its own, so one that leads to the same road will also do.
        entry = RoadEnd(option.road, option.facing * spot.facing * direction < 0)
        leads_on = any(end in wanted for end in links.roads.get(entry.opposite, ()))
        return entry not in wanted[:1], not leads_on, _turn(option.road)

    return min(options, key=rank, default=None)


def _entries(links: Links, spot: Spot, direction: int) -> list[Spot]:
    here = RoadEnd(spot.road, direction > 0)

    def entering(end: RoadEnd, lane: int, t: float) -> Spot:
        flip = -1 if end.at_end == here.at_end else 1
        return Spot(end.road, len(end.road.sections) - 1 if end.at_end else 0, lane, end.s, t, spot.facing * flip)

    options = [
        entering(end, lane, end.section.centre(lane, end.s) + spot.offset * (-1 if end.at_end == here.at_end else 1))
        for end, lane in links.lanes.get(LaneEnd(here, spot.lane), ())
    ]
    if not options:
        x, y, _ = spot.road.point(spot.s, spot.t)
        beyond = [entering(end, 0, end.road.project(x, y, end.s)[1]) for end in links.roads.get(here, ())]
        options = [other.retied() for other in beyond if other.off_road_m <= spot.off_road_m + _ON_LANE_M]
    return options


def _turn(road: Road) -> float:
    return abs(math.remainder(road.plan.at(road.length)[2] - road.plan.at(0.0)[2], math.tau))
