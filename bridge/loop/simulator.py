"""What the loop asks of a simulator."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from bridge.loop.control import Control
from bridge.loop.route import Route
from bridge.loop.routing import plan_route
from bridge.loop.state import State
from bridge.loop.stop_lines import StopLine, stop_lines
from bridge.loop.vehicle import Vehicle
from bridge.scene import Origin, Scene
from bridge.scene.timing import TELEPORT_SPEED
from bridge.sources.opendrive import RoadNetwork, vector_map

_WHOLE_MAP_M = 200_000.0
"""A network with more road than this is mapped only around the route."""


@dataclass(frozen=True, eq=False)
class Course:
    """What is known before a run, and stays as it is."""

    rehearsal: Scene
    """The source with no agent. Its map and rig are the run's."""
    route: Route
    vehicle: Vehicle
    network: RoadNetwork | None
    """None for a source that has only a vector map."""
    stop_lines: tuple[StopLine, ...]
    towed: frozenset[str] = frozenset()
    """Tracks of the ego's own trailers, with which it cannot collide."""
    touch_m: float = 0.0
    """Boxes that are nearer than this have collided."""
    server: tuple[str, int] | None = None
    """The simulator's host and port, if it has any."""
    recorded: Callable[[], Scene] | None = None
    """Loads the source with its own cameras and their recordings, if the rehearsal has other cameras."""

    def stepped_at(self, rate_hz: float) -> "Course":
        """A run's last step may come before the source's last frame, and the goal is then as much nearer."""
        scene = self.rehearsal
        times, places = scene.time_s[-2:].tolist(), scene.ego.position[-2:, :2].tolist()
        speed = math.dist(places[0], places[-1]) / max(times[-1] - times[0], 1e-9)
        unseen_s = times[-1] - math.floor(times[-1] * rate_hz + 1e-6) / rate_hz
        goal_m = max(self.route.goal_m - unseen_s * speed, 0.0)
        return replace(self, route=replace(self.route, goal_m=goal_m)) if speed < TELEPORT_SPEED else self


def course_of(rehearsal: Scene, vehicle: Vehicle, network: RoadNetwork | None) -> Course:
    """The ego may go anywhere, so the map is all of the network if there is one."""
    if network is None or not network.roads:
        return Course(rehearsal, plan_route(rehearsal), vehicle, None, ())
    is_large = sum(road.length for road in network.roads.values()) > _WHOLE_MAP_M
    near = plan_route(rehearsal).points if is_large else None
    rehearsal = replace(rehearsal, map=vector_map(network, near))
    if is_large:
        rehearsal = rehearsal.noted("The road network is so large that the map covers only the route's surroundings.")
    return Course(rehearsal, plan_route(rehearsal), vehicle, network, stop_lines(network))


class Simulator(Protocol):
    """A world whose ego obeys a `Control`. It moves only when it is stepped."""

    @property
    def course(self) -> Course: ...

    @property
    def origin(self) -> Origin:
        """With the notes and repairs of the run so far."""
        ...

    def reset(self, step_s: float) -> State:
        """Goes to time 0, the same way each time. Every step from then on lasts `step_s`."""
        ...

    def step(self, control: Control) -> State | None:
        """The state one step later, or None if the source ends before that."""
        ...

    def close(self) -> None: ...
