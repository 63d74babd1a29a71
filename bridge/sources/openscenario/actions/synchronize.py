"""SynchronizeAction: an entity reaches its target just as the master reaches its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.actions.pace import Pace
from bridge.sources.openscenario.distances import Measure, Target
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.places import Position, road_heading
from bridge.sources.openscenario.positions import read_position
from bridge.sources.openscenario.world import MAX_SPEED, Control, Entity, World

_STILL = 1e-6


@dataclass(frozen=True)
class _Meeting:
    master: Entity
    master_target: Position
    master_tolerance_m: float
    target: Position
    tolerance_m: float
    final_speed: Callable[[], float] | None
    steady_m: float
    steady_s: float
    """With `steady_m`, how long before its target the entity is to have its final speed."""


class _Approach:
    """One entity's way to its target: along its trajectory, else along the roads, else straight."""

    def __init__(self, world: World, entity: Entity, target: Position) -> None:
        self._entity, self._target = entity, Target(target())
        self._measures = [Measure(world.network.links, "road", "longitudinal", False)]
        self._measures.append(Measure(world.network.links, "entity", "euclidianDistance", False))
        self._on_path: tuple[Control | None, float] = (None, 0.0)

    def ahead_m(self) -> float:
        """Negative if the target is behind the way that the entity faces."""
        control = self._entity.on_path
        if control is not None and control.path is not None:
            path, run_m = control.path, control.run_m()
            if self._on_path[0] is not control:
                self._on_path = control, path.locate(*self._target.place[:2])[0]
            alignment = math.cos(self._entity.state.place.heading - path.courses[path.segment(run_m)[0]])
            return (self._on_path[1] - run_m) * (1 if alignment > -1e-3 else -1)
        measures = self._measures[not self._entity.state.place.keeps_lane :]
        return next(m for way in measures if (m := way.distance(Target.of(self._entity), self._target)) is not None)


def arrival(speed: float, final: float, distance_m: float, seconds: float) -> Pace:
    """Covers a distance in a time with one rate of acceleration: up and down, down and up, or down, wait and up."""
    mean, middle = distance_m / seconds, (speed + final) / 2
    apex = mean + math.copysign(math.hypot(mean - middle, (final - speed) / 2), mean - middle)
    if apex >= 0:
        first, second = abs(apex - speed), abs(apex - final)
        share = first / (first + second) if first + second else 1.0
        return Pace(speed).ramp(seconds * share, apex).ramp(seconds * (1 - share), final)
    per_speed_s = 2 * distance_m / (speed**2 + final**2)
    waiting_s = seconds - per_speed_s * (speed + final)
    return Pace(speed).ramp(per_speed_s * speed, 0.0).add(waiting_s, 0.0).ramp(per_speed_s * final, final)


class _Synchronize(Control):
    """Plans the whole approach anew at each step, as if the master kept its speed."""

    longitudinal = True

    def __init__(self, world: World, entity: Entity, meeting: _Meeting) -> None:
        super().__init__(world, entity)
        self._meeting, self._pace = meeting, Pace(entity.state.speed)
        self._own = _Approach(world, entity, meeting.target)
        self._master = _Approach(world, meeting.master, meeting.master_target)
        self._arrival_s = math.inf
        self._is_steady = self._has_waited = False

    def prepare(self) -> None:
        meeting, speed = self._meeting, max(self.entity.state.speed, 0.0)
        master_m = self._master.ahead_m()
        closing, place = meeting.master.state.speed * math.copysign(1, master_m), meeting.master.state.place
        if place.spot and place.keeps_lane:
            # As in esmini, only a master's progress along its road counts while it runs roughly with that road.
            closing *= math.cos(place.heading - road_heading(place.spot))
        left_m = max(abs(self._own.ahead_m()) - meeting.tolerance_m, 0.0)
        self._has_waited |= closing < _STILL or not meeting.master.earlier
        if closing < -_STILL:
            self.world.note(
                f"{meeting.master.name} was going away from its target, so {self.entity.name} gave up meeting it."
            )
            self._pace, self._arrival_s = Pace(meeting.final_speed() if meeting.final_speed else speed), 0.0
            return
        if closing < _STILL:
            self._pace, self._arrival_s = Pace(0.0), math.inf
            return
        seconds = max(abs(master_m) - meeting.master_tolerance_m, 0.0) / closing
        self._arrival_s = self.world.time_s + seconds
        if meeting.final_speed is None:
            # In the last moment, the least error in place would ask for a wild speed.
            if seconds < self.world.step_s / 2:
                self._pace = Pace(speed)
            elif (final := 2 * left_m / seconds - speed) >= 0:
                self._pace = Pace(speed).ramp(seconds, final)
            else:
                self._pace = Pace(speed).ramp(2 * left_m / speed, 0.0)
            return
        final = meeting.final_speed()
        steady_m = meeting.steady_m + meeting.steady_s * final
        left_m, seconds = left_m - steady_m, seconds - (steady_m / final if final > _STILL else 0.0)
        self._is_steady |= seconds <= self.world.step_s or (left_m <= 0 and final > _STILL and speed > _STILL)
        if self._is_steady:
            self._pace = Pace(final)
            return
        if steady_m and self._has_waited:
            # As in esmini: once its master has got going, it sets off fast enough for one steady acceleration to do.
            speed = max(speed, 2 * left_m / seconds - final)
        self._pace = arrival(speed, final, max(left_m, 0.0), seconds)

    def travel(self, seconds: float) -> tuple[float, float]:
        distance_m, speed = self._pace.at(seconds)
        return min(distance_m, MAX_SPEED * seconds), min(speed, MAX_SPEED)

    def is_done(self) -> bool:
        return not self._meeting.master.present or self.world.time_s >= self._arrival_s - 1e-6


def read_synchronize_action(node: ScenarioNode, world: World) -> PrivateAction:
    master, final_speed, steady_m, steady_s = world.entity(node, "masterEntityRef"), None, 0.0, 0.0
    if found := node.find("FinalSpeed/*"):
        goal = found.resolved("AbsoluteSpeed", "RelativeSpeedToMaster")
        value, is_relative = goal.number("value", least=-MAX_SPEED, most=MAX_SPEED), goal.tag != "AbsoluteSpeed"
        is_factor = is_relative and goal.choice("speedTargetValueType", ("delta", "factor")) == "factor"

        def final_speed() -> float:
            return max(master.state.speed * value if is_factor else master.state.speed * is_relative + value, 0.0)

        steady_m = sum(steady.number("distance", least=0) for steady in goal.children("TargetDistanceSteadyState"))
        steady_s = sum(steady.number("time", least=0) for steady in goal.children("TargetTimeSteadyState"))
    meeting = _Meeting(
        master,
        read_position(node.child("TargetPositionMaster"), world),
        node.number("targetToleranceMaster", 0.0, least=0),
        read_position(node.child("TargetPosition"), world),
        node.number("targetTolerance", 0.0, least=0),
        final_speed,
        steady_m,
        steady_s,
    )

    def start(entity: Entity) -> Control:
        world.state_of(master, node)
        return _Synchronize(world, entity, meeting).begin()

    return start
