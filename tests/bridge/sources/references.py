"""Comparisons with the shared reference files; the tests and `benchmarks/sources.py` both use them."""

import csv
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bridge.sources.opendrive import RoadNetwork
from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.openscenario import Player
from bridge.sources.openscenario.variations import only_case

MOST_SENSITIVITY_M = 0.5
"""A scenario that esmini itself plays less repeatably is not judged."""


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def map_error_m(network: RoadNetwork, expected: Path) -> float:
    """The greatest distance from a reference point to the lane border at the same s."""
    worst = 0.0
    for row in rows(expected):
        road, s = network.roads[row["road"]], float(row["s"])
        section = road.sections[int(row["section"])]
        point = road.cross_section(s, [section.borders(s)[int(row["lane"])]], section)[0]
        worst = max(worst, math.dist(point, [float(row[axis]) for axis in "xyz"]))
    return worst


@dataclass
class Miss:
    """The worst differences over a whole run."""

    metres: float = 0.0
    """Between the centres of the boxes, in plan."""
    height_m: float = 0.0
    radians: float = 0.0
    """In heading, pitch or roll."""
    end_s: float = 0.0
    same_entities: bool = True
    first: str = ""
    """Who is first more than 0.5 m off, and when."""

    def matches(self, slack_m: float) -> bool:
        return self.metres <= 0.5 + slack_m and round(self.end_s, 6) <= 0.3 and self.same_entities


def _centre(pose: Sequence[float], offset: Sequence[float]) -> tuple[float, float, float]:
    """`pose` is x, y, z, heading, pitch and roll."""
    x, y, z = offset
    y, z = rotated(y, z, pose[5])
    z, x = rotated(z, x, pose[4])
    x, y = rotated(x, y, pose[3])
    return pose[0] + x, pose[1] + y, pose[2] + z


def sample_player(path: Path) -> Player:
    case = only_case(path)
    return Player(case.scenario, parameters=case.parameters)


def trajectory_miss(player: Player, expected: Path, stops: bool) -> Miss:
    frames = defaultdict(dict)
    for row in rows(expected):
        frames[float(row["time"])][row["name"]] = row
    miss, last_s = Miss(), max(frames)
    for time_s, wanted in frames.items():
        states = player.play_to(time_s)
        if states is None:
            miss.end_s = last_s - player.time_s
            return miss
        places = {entity.name: state.place for entity, state in states.items()}
        miss.same_entities &= places.keys() == wanted.keys()
        for name in places.keys() & wanted.keys():
            pose = [float(wanted[name][key]) for key in ("x", "y", "z", "heading", "pitch", "roll")]
            place, theirs = places[name], _centre(pose, [float(wanted[name][key]) for key in ("cx", "cy", "cz")])
            ours = _centre(place[:6], player.world.entities[name].body.centre)
            miss.metres = max(miss.metres, math.dist(ours[:2], theirs[:2]))
            miss.height_m = max(miss.height_m, abs(ours[2] - theirs[2]))
            turns = (abs(math.remainder(a - b, math.tau)) for a, b in zip(place[3:6], pose[3:], strict=True))
            miss.radians = max(miss.radians, *turns)
            if miss.metres > 0.5 and not miss.first:
                miss.first = f"{name} at {time_s:g} s"
    if stops:
        player.play_to(last_s + 5)
        miss.end_s = player.time_s - last_s
    return miss
