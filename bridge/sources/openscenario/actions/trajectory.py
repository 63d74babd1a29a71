"""FollowTrajectoryAction."""

import math
from functools import partial
from itertools import pairwise

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.path import Path, Turning, segment
from bridge.sources.openscenario.places import Place, straight_on
from bridge.sources.openscenario.positions import read_position
from bridge.sources.openscenario.trajectories import Trajectory
from bridge.sources.openscenario.world import MAX_SPEED, SAME_TIME_S, Control, Entity, World


class _OnPath(Control):
    lateral = True
    path: Path

    def __init__(self, world: World, entity: Entity, path: Path, gradual: bool) -> None:
        super().__init__(world, entity)
        self.path = path
        self._turning: Turning = entity.body.turning or ("segment" if gradual else "corner")

    def _at(self, index: int, share: float, beyond_m: float, backing: bool = False) -> tuple[Place, bool]:
        network, was = self.world.network, self.entity.state.place.spot
        place = self.path.place(network, index, share, was, backing=backing, turning=self._turning)
        # Straight on for the rest of the step, so that a trajectory that follows starts with this one's heading.
        return straight_on(network, place, beyond_m) if beyond_m else place, True

    def finish(self, outcome: str) -> None:
        if self.outcome is None and outcome == "endTransition":
            self.world.let_go(self.entity)
        super().finish(outcome)


class _AtOwnSpeed(_OnPath):
    """A stated heading decides which way along the path a speed leads. With none, the first move leads onward."""

    def __init__(self, world: World, entity: Entity, path: Path, gradual: bool, skipped_m: float, looped: bool) -> None:
        super().__init__(world, entity, path, gradual)
        self._skipped_m, self._first_m = min(skipped_m, path.length_m), entity.state.forward_m
        self._looped = looped and path.length_m > 0
        self._sense = path.senses[path.segment(skipped_m)[0]]

    def run_m(self, distance: float = 0.0) -> float:
        run = self._skipped_m + self._sense_for(distance) * (self.entity.state.forward_m + distance - self._first_m)
        return run % self.path.length_m if self._looped else run

    def _sense_for(self, distance: float) -> float:
        """1 if driving forward leads on along the path, else -1."""
        if not self._sense and (gone := self.entity.state.forward_m - self._first_m):
            self._sense = 1 if gone > 0 else -1
        return self._sense or math.copysign(1, distance)

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        if seconds and not distance:
            return self.entity.state.place, True
        run = self.run_m(distance)
        beyond_m = math.copysign(max(run - self.path.length_m, -run, 0.0), distance)
        return self._at(*self.path.segment(run), beyond_m, self._sense_for(distance or speed) < 0)

    def is_done(self) -> bool:
        run, has_moved = self.run_m(), self.entity.state.forward_m != self._first_m
        return not self._looped and (run < -1e-9 or (run >= self.path.length_m - 1e-9 and (has_moved or not run)))


class _OnSchedule(_OnPath):
    """Waits at the first knot until its time, and leaves the last at the speed with which it arrives."""

    longitudinal = True

    def __init__(self, world: World, entity: Entity, path: Path, gradual: bool, times: list[float]) -> None:
        super().__init__(world, entity, path, gradual)
        self._times = times
        self._paces: list[tuple[float, float]] = []
        """The speed with which each segment begins, and its acceleration."""
        speed = abs(entity.state.speed)
        for (first_s, last_s), (first_m, last_m) in zip(pairwise(times), pairwise(path.lengths), strict=True):
            span_s, size_m = last_s - first_s, last_m - first_m
            mean = size_m / span_s if span_s > SAME_TIME_S else 0.0
            if not gradual or not mean:
                self._paces.append((speed := mean, 0.0))
                continue
            # If it would have to back up to be on time, it stops at the knot and waits.
            final = max(2 * mean - speed, 0.0)
            self._paces.append((speed, (final**2 - speed**2) / (2 * size_m)))
            speed = final

    def _progress(self, time_s: float) -> tuple[int, float, float]:
        """The segment, the share of it that is done, and the speed along the path."""
        index, share = segment(self._times, time_s)
        speed, acceleration = self._paces[index]
        if acceleration:
            spent_s = share * (self._times[index + 1] - self._times[index])
            now = max(speed + acceleration * spent_s, 0.0)
            size_m = self.path.lengths[index + 1] - self.path.lengths[index]
            share = (speed + now) / 2 * spent_s / size_m if now or acceleration > 0 else 1.0
            speed = now
        return index, share, min(speed, MAX_SPEED) if time_s >= self._times[0] else 0.0

    def run_m(self, distance: float = 0.0) -> float:
        return self.path.run_m(*self._progress(self.world.time_s)[:2])

    def travel(self, seconds: float) -> tuple[float, float]:
        index, share, speed = self._progress(self.world.time_s + seconds)
        sense = self.path.senses[index] or 1
        return (self.path.run_m(index, share) - self.run_m()) * sense, speed * sense

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        time_s = self.world.time_s + seconds
        return self._at(*self._progress(time_s)[:2], speed * min(max(time_s - self._times[-1], 0.0), seconds))

    def is_done(self) -> bool:
        return self.world.time_s >= self._times[-1] - SAME_TIME_S


def read_follow_trajectory_action(node: ScenarioNode, world: World) -> PrivateAction:
    source = node.find("TrajectoryRef/*") or node.find("CatalogReference") or node.child("Trajectory")
    trajectory = Trajectory(source, partial(read_position, world=world))
    skipped_m = node.number("initialDistanceOffset", 0.0, least=0)
    mode = node.child("TrajectoryFollowingMode").choice("followingMode", ("position", "follow"))
    gradual = mode == "follow" and trajectory.is_polyline
    reference = node.child("TimeReference")
    reference.find("None")
    if timing := reference.find("Timing"):
        scale, offset_s = timing.number("scale", least=1e-6), timing.number("offset")
        is_relative = timing.choice("domainAbsoluteRelative", ("absolute", "relative")) == "relative"
        if not trajectory.has_times():
            timing.repair("the trajectory has no times, so it is followed at the entity's own speed")
            timing = None

    def start(entity: Entity) -> Control:
        looped = trajectory.closed and timing is None
        path = trajectory.path(entity.state.place, looped=looped, ignores_heading=entity.body.ignores_heading)
        control: Control
        if timing is None:
            control = _AtOwnSpeed(world, entity, path, gradual, skipped_m, trajectory.closed)
        else:
            times = [knot.time_s * scale + offset_s for knot in path.knots]
            index, share = path.segment(skipped_m) if skipped_m else (0, 0.0)
            zero_s = world.time_s * is_relative - (times[index] + share * (times[index + 1] - times[index]) - times[0])
            control = _OnSchedule(world, entity, path, gradual, [zero_s + time_s for time_s in times])
        control.begin()
        speed = control.travel(0.0)[1]
        entity.state = entity.state._replace(speed=speed)
        world.teleport(entity, entity.led_to(control.steer(0.0, 0.0, speed)[0]))
        return control

    return start
