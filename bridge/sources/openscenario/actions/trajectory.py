"""FollowTrajectoryAction, along a polyline."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.places import Place, moved, place_in_world
from bridge.sources.openscenario.positions import read_position, states_heading
from bridge.sources.openscenario.world import SAME_TIME_S, Control, Entity, World


def _interpolate(value: float, xs: list[float], ys: list[float]) -> tuple[float, float]:
    """The y and the slope at an x. Outside the xs, y is held and the slope is 0."""
    if not xs[0] <= value < xs[-1]:
        return ys[0] if value < xs[0] else ys[-1], 0.0
    index = bisect_right(xs, value) - 1
    slope = (ys[index + 1] - ys[index]) / (xs[index + 1] - xs[index])
    return ys[index] + slope * (value - xs[index]), slope


class _Path:
    """Straight segments between places. A vertex that states no heading looks along the segment in use."""

    def __init__(self, places: list[Place], oriented: list[bool], world: World) -> None:
        self._places, self.oriented = places, oriented
        self.lengths = [0.0, *accumulate(math.dist(a[:2], b[:2]) for a, b in pairwise(places))]
        # Only what the vertices add to the ground's height and tilt is interpolated, so the path follows the ground.
        grounds = [place_in_world(world.network, *place[:4], place.spot) for place in places]
        self._extra = [(p.z - g.z, p.pitch - g.pitch, p.roll - g.roll) for p, g in zip(places, grounds, strict=True)]

    def at(self, index: int, share: float, entity: Entity, world: World, backing: bool = False) -> Place:
        a, b, was = self._places[index], self._places[index + 1], entity.state.place
        moves = self.lengths[index + 1] > self.lengths[index] + 1e-9
        course = math.atan2(b.y - a.y, b.x - a.x) + math.pi * backing if moves else was.heading
        first, last = (self._places[i].heading if self.oriented[i] else course for i in (index, index + 1))
        x, y, z = (p + share * (q - p) for p, q in zip(a[:3], b[:3], strict=True))
        lift, pitch, roll = (p + share * (q - p) for p, q in zip(*self._extra[index : index + 2], strict=True))
        z -= lift
        place = place_in_world(world.network, x, y, z, first + share * math.remainder(last - first, math.tau), was.spot)
        return place._replace(z=place.z + lift, pitch=place.pitch + pitch, roll=place.roll + roll)

    def direction(self, index: int) -> int:
        """-1 if the stated heading looks back along the segment."""
        a, b = self._places[index : index + 2]
        along = (b.x - a.x) * math.cos(a.heading) + (b.y - a.y) * math.sin(a.heading)
        return -1 if self.oriented[index] and along < -0.5 * math.dist(a[:2], b[:2]) else 1


def _segment(marks: list[float], value: float) -> tuple[int, float]:
    """The segment that holds a value, and the share of it that lies before the value."""
    index = bisect_right(marks, value, 1, len(marks) - 1) - 1
    size = marks[index + 1] - marks[index]
    return index, min(max((value - marks[index]) / size, 0.0), 1.0) if size else 1.0


class _AtOwnSpeed(Control):
    """A stated heading decides which way along the path a speed leads. With none, the first move leads onward."""

    lateral = True

    def __init__(self, world: World, entity: Entity, path: _Path, skipped_m: float) -> None:
        super().__init__(world, entity)
        self._path, self._skipped_m, self._first_m = path, skipped_m, entity.state.forward_m
        index = _segment(path.lengths, skipped_m)[0]
        self._sense = path.direction(index) if path.oriented[index] else 0

    def _run(self, distance: float = 0.0) -> float:
        return self._skipped_m + self._sense_for(distance) * (self.entity.state.forward_m + distance - self._first_m)

    def _sense_for(self, distance: float) -> float:
        """1 if driving forward leads on along the path, else -1."""
        if not self._sense and (gone := self.entity.state.forward_m - self._first_m):
            self._sense = 1 if gone > 0 else -1
        return self._sense or math.copysign(1, distance)

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        if seconds and not distance:
            return self.entity.state.place, True
        run, lengths = self._run(distance), self._path.lengths
        place = self._path.at(
            *_segment(lengths, run), self.entity, self.world, backing=self._sense_for(distance or speed) < 0
        )
        return moved(self.world.network, place, math.copysign(max(run - lengths[-1], -run, 0.0), distance))

    def is_done(self) -> bool:
        return not -1e-9 <= self._run() < self._path.lengths[-1] - 1e-9


class _OnSchedule(Control):
    """Waits at the first vertex until its time, and leaves the last at the speed with which it arrives."""

    longitudinal = lateral = True

    def __init__(self, world: World, entity: Entity, path: _Path, times: list[float]) -> None:
        super().__init__(world, entity)
        self._path, self._times = path, times

    def travel(self, seconds: float) -> tuple[float, float]:
        times, lengths, now = self._times, self._path.lengths, self.world.time_s
        distance = _interpolate(now + seconds, times, lengths)[0] - _interpolate(now, times, lengths)[0]
        moment = min(now + seconds, times[-1] - SAME_TIME_S)
        return distance, _interpolate(moment, times, lengths)[1] * self._path.direction(_segment(times, moment)[0])

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        time_s = self.world.time_s + seconds
        place = self._path.at(*_segment(self._times, time_s), self.entity, self.world)
        return moved(self.world.network, place, speed * min(max(time_s - self._times[-1], 0.0), seconds))

    def is_done(self) -> bool:
        return self.world.time_s >= self._times[-1] - SAME_TIME_S


@dataclass(frozen=True)
class _Timing:
    times: list[float]
    is_relative: bool


def _read_timing(reference: ScenarioNode, vertices: list[ScenarioNode]) -> _Timing | None:
    timing = reference.find("Timing")
    if timing is None:
        reference.find("None")
        for vertex in vertices:
            vertex.ignore("time")
        return None
    scale, offset = timing.number("scale", least=1e-6), timing.number("offset")
    times = [vertex.number("time") * scale + offset for vertex in vertices]
    for vertex, (before, after) in zip(vertices[1:], pairwise(times), strict=True):
        if after < before:
            raise vertex.error("this <Vertex> has an earlier time than the one before it")
    return _Timing(times, timing.choice("domainAbsoluteRelative", ("absolute", "relative")) == "relative")


def read_follow_trajectory_action(node: ScenarioNode, world: World) -> PrivateAction:
    source = node.find("TrajectoryRef/*") or node.find("CatalogReference") or node.child("Trajectory")
    trajectory = source.resolved("Trajectory")
    trajectory.choice("closed", ("false", "0"), "false")
    polyline = trajectory.child("Shape/*").resolved("Polyline")
    vertices = polyline.children("Vertex")
    if len(vertices) < 2:
        raise polyline.error("<Polyline> needs at least two vertices")
    positions = [read_position(vertex.child("Position"), world) for vertex in vertices]
    oriented = [states_heading(vertex.child("Position")) for vertex in vertices]
    timing = _read_timing(node.child("TimeReference"), vertices)
    skipped_m = node.number("initialDistanceOffset", 0.0, least=0)
    if node.child("TrajectoryFollowingMode").choice("followingMode", ("position", "follow")) == "follow":
        world.note(f"The trajectory on line {node.line} is followed exactly, with no model of a driver.")

    def start(entity: Entity) -> Control:
        path = _Path([position() for position in positions], oriented, world)
        control: Control = _AtOwnSpeed(world, entity, path, skipped_m)
        if timing is not None:
            skipped_s = _interpolate(skipped_m, path.lengths, timing.times)[0] - timing.times[0] if skipped_m else 0.0
            zero_s = world.time_s * timing.is_relative - skipped_s
            control = _OnSchedule(world, entity, path, [zero_s + time_s for time_s in timing.times])
        control.begin()
        speed = control.travel(0.0)[1]
        entity.state = entity.state._replace(place=control.steer(0.0, 0.0, speed)[0], speed=speed)
        return control

    return start
