"""LaneChangeAction and LaneOffsetAction."""

import math
from collections.abc import Callable

from bridge.sources.opendrive.strips import MAX_HALF_WIDTH_M
from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.actions.shapes import LINEAR, Dynamics, read_shape
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.lane_travel import Spot, lane_beside
from bridge.sources.openscenario.places import Place, lane_heading, moved, place_on_road, turned
from bridge.sources.openscenario.positions import in_lane, offset_along_t, spot_of
from bridge.sources.openscenario.world import Control, Entity, World


class _Sidestep(Control):
    """Moves an entity across the road."""

    lateral = True

    def __init__(self, world: World, entity: Entity, dynamics: Dynamics, left_m: float) -> None:
        super().__init__(world, entity)
        self._shape, self._by_distance = dynamics.shape, dynamics.dimension == "distance"
        self._left_m, self._span = left_m, dynamics.span(left_m)
        self._start_m = entity.state.odometer_m
        self.keeps_headway = False
        """Else its speed is along its path, so that it makes less headway meanwhile."""
        self.wait_s = 0.0
        """Before it begins to move across."""
        self.still_to_go: Callable[[], float] | None = None
        """Set if the target is to be followed for good: metres to the left."""

    def _progress(self, seconds: float = 0.0, distance: float = 0.0) -> float:
        odometer_m = self.entity.state.odometer_m + abs(distance)
        spent = odometer_m - self._start_m if self._by_distance else max(self.elapsed_s + seconds - self.wait_s, 0.0)
        return spent / self._span if self._span else 1.0

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        before, after = self._progress(), self._progress(seconds, distance)
        done = self._shape.value(before)
        shift, sideways = self._left_m * (self._shape.value(after) - done), self._sideways(after, speed)
        if self.still_to_go is not None:
            drift = (self.still_to_go() - self._left_m * (1 - done)) / self.world.step_s
            shift, sideways = shift + drift * seconds, sideways + drift
        if self.keeps_headway:
            distance = math.copysign(math.hypot(distance, shift), distance)
        yaw = self._yaw(sideways, speed)
        return moved(self.world.network, self.entity.state.place, distance, shift, yaw, self.entity.route.entries)

    def prepare(self) -> None:
        # A straight ramp has a slope from its first moment, and a video is not to open with a jump in heading.
        place, speed = self.entity.state[:2]
        if not self.world.time_s and place.spot and (yaw := self._yaw(self._sideways(0.0, speed), speed)):
            self.entity.put(turned(place, lane_heading(place.spot) + yaw))

    def _sideways(self, progress: float, speed: float) -> float:
        """The speed to the left."""
        rate = self._left_m * self._shape.slope(progress) / self._span if self._span else 0.0
        return rate * abs(speed) if self._by_distance else rate

    def _yaw(self, sideways: float, speed: float) -> float:
        if not speed:
            return 0.0
        return math.atan(sideways / speed) if self.keeps_headway else math.asin(min(max(sideways / speed, -1.0), 1.0))

    def is_done(self) -> bool:
        return self.still_to_go is None and self._progress() >= 1 - 1e-9

    def finish(self, outcome: str) -> None:
        place = self.entity.state.place
        if self.outcome is None and outcome == "stopTransition" and place.spot and not self.entity.driver:
            self.entity.put(place._replace(spot=place.spot.retied()))
        super().finish(outcome)


def _sidestep(world: World, entity: Entity, spot: Spot, offset: float, dynamics: Dynamics) -> _Sidestep:
    """Begins the move to `offset` from the middle of the lane that `spot` is tied to."""
    control = _Sidestep(world, entity, dynamics, (offset - spot.offset) * spot.facing)
    control.begin()
    if control.is_done():
        spot = spot._replace(t=spot.t + offset - spot.offset)
        entity.put(place_on_road(spot, lane_heading(spot)))
    else:
        entity.put(entity.state.place._replace(spot=spot, keeps_lane=True))
    return control


def _offset(node: ScenarioNode, name: str, default: float | None = None) -> float:
    return node.number(name, default, least=-MAX_HALF_WIDTH_M, most=MAX_HALF_WIDTH_M)


def _seen_from(spot: Spot, other: Spot) -> Spot:
    """The spot on `spot`'s cross-section that is as far to the side as `other`, and faces as it does."""
    if other.road is spot.road:
        if other.section is spot.section:
            return spot._replace(t=spot.section.centre(other.lane, spot.s) + other.offset, facing=other.facing).retied()
        return spot._replace(t=other.t, facing=other.facing).retied()
    flip = 1 if math.cos(lane_heading(spot._replace(facing=1)) - lane_heading(other._replace(facing=1))) > 0 else -1
    return spot._replace(t=other.t * flip, facing=other.facing * flip).retied()


def read_lane_change_action(node: ScenarioNode, world: World) -> PrivateAction:
    dynamics = Dynamics.read(node.child("LaneChangeActionDynamics"))
    goal = node.child("LaneChangeTarget/*").resolved("AbsoluteTargetLane", "RelativeTargetLane")
    value, offset = goal.integer("value"), _offset(node, "targetLaneOffset", 0.0)
    other = world.entity(goal) if goal.tag == "RelativeTargetLane" else None

    def start(entity: Entity) -> Control:
        spot, lane = spot_of(entity, node, world), value
        if other is not None:
            base = _seen_from(spot, spot_of(other, goal, world))
            lane = lane_beside(base.lane, value * base.facing)
        spot = in_lane(spot, lane, goal)
        return _sidestep(world, entity, spot, offset_along_t(node, offset, spot), dynamics)

    return start


def read_lane_offset_action(node: ScenarioNode, world: World) -> PrivateAction:
    limits = node.child("LaneOffsetActionDynamics")
    shape, most = read_shape(limits), limits.number("maxLateralAcc", math.inf, least=0)
    goal = node.child("LaneOffsetTarget/*").resolved("AbsoluteTargetLaneOffset", "RelativeTargetLaneOffset")
    value, continuous = _offset(goal, "value"), node.flag("continuous")
    other = world.entity(goal) if goal.tag == "RelativeTargetLaneOffset" else None

    def start(entity: Entity) -> Control:
        def target(spot: Spot) -> float:
            if other is None:
                return offset_along_t(goal, value, spot)
            base = _seen_from(spot, spot_of(other, goal, world))
            left_m = -value if node.document.is_carla else value
            return base.t + left_m * base.facing - (spot.t - spot.offset)

        def still_to_go() -> float:
            spot = spot_of(entity, node, world)
            return (target(spot) - spot.offset) * spot.facing

        spot, span_s = spot_of(entity, node, world), 0.0
        if shape is not None:
            span_s = math.sqrt(shape.peak_bend * abs(still_to_go()) / most) if most else math.inf
        control = _sidestep(world, entity, spot, target(spot), Dynamics(shape or LINEAR, "time", span_s))
        # The standard gives this action no timing. With any other than esmini's, a chain of them drifts from its own.
        control.keeps_headway, control.wait_s = True, world.step_s
        # An offset from the entity's own place counts from where it is now, or it would run from itself for ever.
        follows = continuous and other not in (None, entity)
        if continuous and not follows:
            node.repair("this continuous <LaneOffsetAction> ends on arrival, since its fixed offset is kept anyway")
        control.still_to_go = still_to_go if follows else None
        return control

    return start
