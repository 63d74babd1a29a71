"""Lane sections sampled into world points, densely only where they bend."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bridge.scene.poses import Floats
from bridge.sources.opendrive.lanes import LaneSection
from bridge.sources.opendrive.road import Point, Road
from generator.errors import InputError

MAX_HALF_WIDTH_M = 1000.0
MAX_HEIGHT_M = 100_000.0
MAX_JUMP_M = 100.0
_LONGEST_STEP_M = 8.0
_SHORTEST_STEP_M = 0.004
_BULGE_M = 0.008
# Off-centre, because an S-bend passes through the middle of its chord.
_SPLIT = 0.4
_MOST_POINTS_PER_STEP = 400


@dataclass(frozen=True, eq=False)
class Strip:
    """A lane section, or the part of it that is wanted."""

    road: Road
    section: LaneSection
    s: Floats
    """[N], rising."""
    borders: dict[int, Floats]
    """[N, 3] for each lane's outer border, from right to left."""


def sample_strip(road: Road, section: LaneSection, start: float, end: float) -> Strip:
    """Raises InputError, with a line but no file, if the road's polynomials run wild."""

    def across(s: float) -> list[Point]:
        ts = section.borders(s).values()
        points = road.cross_section(s, ts, section)
        if max(map(abs, ts)) > MAX_HALF_WIDTH_M or abs(points[0][2]) > MAX_HEIGHT_M:
            limits = f"{MAX_HALF_WIDTH_M:g} m to a side or {MAX_HEIGHT_M:g} m in height"
            raise InputError(f"road {road.id!r} is over the limit of {limits} at s={s:g}", place=road.line)
        return points

    stations, rows = [start], [across(start)]
    for stop in _first_stations(road, section, start, end):
        pending = [(stop, across(stop), True)]
        most = len(stations) + _MOST_POINTS_PER_STEP
        while pending:
            s, row, bent = pending.pop()
            if bent and s - stations[-1] > _SHORTEST_STEP_M:
                middle = stations[-1] + _SPLIT * (s - stations[-1])
                middle_row = across(middle)
                bent = _bulges(rows[-1], middle_row, row)
                pending += [(s, row, bent), (middle, middle_row, bent)]
                continue
            if math.dist(rows[-1][0], row[0]) > MAX_JUMP_M and s - stations[-1] <= _SHORTEST_STEP_M:
                raise InputError(f"road {road.id!r} jumps by over {MAX_JUMP_M:g} m at s={s:g}", place=road.line)
            stations.append(s)
            rows.append(row)
            if len(stations) > most:
                raise InputError(f"road {road.id!r} bends too sharply to be a road at s={s:g}", place=road.line)
    borders = np.array(rows).swapaxes(0, 1)
    return Strip(road, section, np.array(stations), dict(zip(section.lanes, borders, strict=True)))


def _first_stations(road: Road, section: LaneSection, start: float, end: float) -> list[float]:
    """Wherever a record begins, and evenly between; `end` is included and `start` is not."""
    joints = {*road.plan.joints, *road.elevation.starts, *road.superelevation.starts, *section.lane_offset.starts}
    for lane in section.lanes.values():
        joints.update(lane.extent.starts, (mark.s for mark in lane.marks))
    stations = []
    for low, high in pairwise([start, *sorted(s for s in joints if start + 1e-4 < s < end - 1e-4), end]):
        count = math.ceil((high - low) / _LONGEST_STEP_M)
        stations += [low + (high - low) * index / count for index in range(1, count)] + [high]
    return stations


def _bulges(first: list[Point], middle: list[Point], last: list[Point]) -> bool:
    for (x0, y0, z0), point, (x1, y1, z1) in zip(first, middle, last, strict=True):
        on_chord = (x0 + _SPLIT * (x1 - x0), y0 + _SPLIT * (y1 - y0), z0 + _SPLIT * (z1 - z0))
        if math.dist(point, on_chord) > _BULGE_M:
            return True
    return False
