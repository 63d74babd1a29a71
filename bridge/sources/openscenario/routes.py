"""Routes: the roads that lead from waypoint to waypoint."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from random import Random

from bridge.sources.opendrive.links import Links, RoadEnd
from bridge.sources.opendrive.road import Road
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.lane_travel import Spot, ways_on
from bridge.sources.openscenario.orientation import states_angle
from bridge.sources.openscenario.places import Position

RANDOM_ROUTE_ROADS = 1000
_STRATEGIES = ("shortest", "leastIntersections", "fastest", "random")
# Nothing changes lane of its own accord, so a way that needs no lane change is preferred however long it is.
_LANE_CHANGE_COST_M, _JUNCTION_COST_M = 1e9, 1e6


@dataclass(frozen=True)
class Route:
    entries: tuple[RoadEnd, ...] = ()
    """The end by which each road is entered."""
    first_s: float = 0.0
    """Where on the first road it begins."""
    closed: bool = False
    whole: "Route | None" = None
    """What this is the rest of."""

    def from_road(self, road: Road) -> "Route":
        """What is left of it on reaching a road, so that a road that comes twice is left by the right way each time."""
        index = next((index for index, end in enumerate(self.entries) if end.road is road), 0)
        if not index:
            return self
        entries = self.entries[index:] + (self.entries[1 : index + 1] if self.closed else ())
        return Route(entries, entries[0].s, self.closed, self.whole or self)

    def after_jump(self, road: Road) -> "Route":
        """As `from_road`, but a jump may lead back to a part that has been passed."""
        is_ahead = any(end.road is road for end in self.entries)
        return (self if is_ahead or self.whole is None else self.whole).from_road(road)

    def joined_from(self, spot: Spot | None, links: Links) -> "Route":
        """With the way to its first road put in front, for an entity that is not on it."""
        if spot is None or self.closed or _entry(spot) in self.entries:
            return self
        way = _search(links, spot, self.entries[0].road, 0.0)
        if way is None or _entry(way[-1]) != self.entries[0]:
            return self
        return Route((_entry(spot), *map(_entry, way), *self.entries[1:]), spot.s)

    def at(self, path_s: float) -> tuple[Road, float] | None:
        """The road and its s, `path_s` along the reference lines from the start. None if that is off the roads."""
        path_s += abs(self.first_s - self.entries[0].s)
        for end in self.entries:
            if 0 <= path_s <= end.road.length + 1e-6:
                return end.road, min(abs(end.s - path_s), end.road.length)
            path_s -= end.road.length
        return None


def _entry(spot: Spot) -> RoadEnd:
    return RoadEnd(spot.road, spot.facing < 0)


def _search(links: Links, start: Spot, goal: Road, junction_cost_m: float) -> list[Spot] | None:
    """The spot at which each further road is entered."""
    order, seen = count(), set()
    queue: list[tuple[float, int, list[Spot]]] = [(0.0, next(order), [])]
    while queue:
        cost, _, way = heapq.heappop(queue)
        spot = way[-1] if way else start
        if way and spot.road is goal:
            return way
        if (key := (_entry(spot), spot.lane, not way)) in seen:
            continue
        seen.add(key)
        cost += spot.road.length + junction_cost_m * (spot.road.junction is not None)
        for lane in spot.section.lanes.values():
            if lane.id == spot.lane or (lane.id * spot.lane > 0 and lane.type == spot.section.lanes[spot.lane].type):
                for onward in ways_on(links, spot._replace(lane=lane.id)):
                    extra = _LANE_CHANGE_COST_M * (lane.id != spot.lane)
                    heapq.heappush(queue, (cost + extra, next(order), [*way, onward]))
    return None


def plan_route(
    node: ScenarioNode, links: Links, stops: Sequence[Spot | None], strategies: Sequence[str] = (), closed: bool = False
) -> Route:
    """It sets off the way that the first stop faces. `node` is named if there is no way."""
    spots = [stop for stop in stops if stop is not None]
    if len(spots) < len(stops):
        raise node.error(f"<{node.tag}> needs its positions to be on roads")
    here, entries = spots[0], [_entry(spots[0])]
    for index, goal in enumerate(spots[1:] + spots[:closed]):
        way: list[Spot] | None = []
        if goal.road is not here.road or (goal.s - here.s) * here.facing < -1e-3:
            fewest = strategies[index : index + 1] == ["leastIntersections"]
            way = _search(links, here, goal.road, _JUNCTION_COST_M * fewest)
        if way is None and goal.road is not here.road:
            node.repair(f"no lanes lead from road {here.road.id} to road {goal.road.id}, so the route ends there")
            return Route(tuple(entries), spots[0].s)
        entries += map(_entry, way or ())
        here = goal._replace(facing=way[-1].facing if way else here.facing)
    return Route(tuple(entries), spots[0].s, closed and entries[0] == entries[-1])


def random_route(links: Links, start: Spot, seed: str) -> Route:
    random, spots = Random(seed), [start]
    while len(spots) < RANDOM_ROUTE_ROADS and (options := ways_on(links, spots[-1])):
        spots.append(random.choice(options))
    return Route(tuple(map(_entry, spots)), start.s)


def read_route(
    source: ScenarioNode, links: Links, read_position: Callable[[ScenarioNode], Position]
) -> Callable[[], Route]:
    """From a <Route> or a reference to one."""
    node = source.resolved("Route")
    waypoints, closed = node.children("Waypoint"), node.flag("closed", False)
    if len(waypoints) < 2:
        raise node.error("<Route> needs at least two waypoints")
    strategies = [waypoint.choice("routeStrategy", _STRATEGIES, "shortest") for waypoint in waypoints]
    if others := sorted({"fastest", "random"} & set(strategies)):
        node.repair(f"the shortest way is taken for the route strategy {' and '.join(others)}")
    positions = [read_position(waypoint.child("Position")) for waypoint in waypoints]
    is_turned = states_angle(waypoints[0].child("Position"), "h")

    def route() -> Route:
        first, second, *rest = (position().spot for position in positions)
        if first and second and first.road is second.road and abs(second.s - first.s) > 1e-3:
            first = first._replace(facing=int(math.copysign(1, second.s - first.s)))
        elif first and not is_turned:
            first = first._replace(facing=first.road.traffic_direction(first.lane))
        return plan_route(node, links, [first, second, *rest], strategies, closed)

    return route
