"""LateralDistanceAction."""

import math
from dataclasses import dataclass, replace

from bridge.sources.opendrive.plan_view import rotated
from bridge.sources.openscenario.actions.base import PrivateAction
from bridge.sources.openscenario.actions.gap import MAX_GAP_M
from bridge.sources.openscenario.actions.limits import Limits
from bridge.sources.openscenario.actions.shapes import CUBIC
from bridge.sources.openscenario.distances import Measure, Target
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.places import Place, moved, road_heading, shifted
from bridge.sources.openscenario.world import Control, Entity, World

_SIDES = {"leftToReferencedEntity": 1, "rightToReferencedEntity": -1, "any": 0}
_CLOSE_ENOUGH_M = 0.01
_TURN_MARGIN, _TIGHTEST_TURN_M = 1.5, 0.5


@dataclass(frozen=True)
class _SideGap:
    node: ScenarioNode
    other: Entity
    measure: Measure
    distance_m: float
    freespace: bool
    continuous: bool
    limits: Limits

    def error(self, entity: Entity, side: int) -> float:
        """How far the entity has to go to the other's left. `side` is 1 if it is to be on that side, else -1."""
        left_m = self.measure.distance(Target.of(self.other), Target.of(entity))
        if left_m is None:
            raise self.node.error(f"no road joins {entity.name!r} and {self.other.name!r}, so they have no distance")
        # Boxes count as if side by side, since a gap between corners would shrink as the entity steers to widen it.
        own, theirs = entity.body, self.other.body
        boxes_m = side * (own.size[1] + theirs.size[1]) / 2 + theirs.centre[1] - own.centre[1]
        return side * self.distance_m + boxes_m * self.freespace - left_m


class _KeepSideGap(Control):
    lateral = True

    def __init__(self, world: World, entity: Entity, gap: _SideGap, side: int) -> None:
        super().__init__(world, entity)
        self._gap, self._side = gap, side
        self._is_rigid = math.isinf(gap.limits.acceleration) and math.isinf(gap.limits.speed)
        self._sideways = self._acceleration = 0.0
        """Towards the other's left."""
        if self._is_rigid:
            world.teleport(entity, self._shifted(0.0, gap.error(entity, side), 0.0)[0])

    def prepare(self) -> None:
        limits, step_s, error_m = self._gap.limits, self.world.step_s, self._gap.error(self.entity, self._side)
        sideways = error_m / step_s
        if math.isfinite(limits.acceleration):
            limits = replace(limits, deceleration=limits.acceleration, falling_jerk=limits.rising_jerk)
            self._acceleration = limits.pull(error_m, self._sideways, limits.acceleration, self._acceleration, step_s)
            sideways = self._sideways + self._acceleration * step_s
        most = math.inf if self._is_rigid else min(limits.speed, abs(self.entity.state.speed))
        self._sideways = min(max(sideways, -most), most)

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        share = self._sideways / speed if abs(self._sideways) < abs(speed) else 0.0
        return self._shifted(distance, self._sideways * seconds, math.asin(share))

    def _shifted(self, distance: float, shift: float, yaw: float) -> tuple[Place, bool]:
        place, theirs, network = self.entity.state.place, self._gap.other.state.place, self.world.network
        if self._gap.measure.system in ("road", "lane") and place.spot and theirs.spot:
            sense = self._gap.measure.facing_at(theirs.spot, place.spot) * place.spot.facing
            place = place._replace(keeps_lane=True, heading=road_heading(place.spot))
            return moved(network, place, distance, shift * sense, yaw * sense, self.entity.route.entries)
        heading = theirs.heading
        dx, dy = rotated(math.copysign(math.sqrt(max(distance**2 - shift**2, 0.0)), distance), shift, heading)
        return shifted(network, place, dx, dy, heading + yaw), True

    def is_done(self) -> bool:
        gap = self._gap
        if gap.continuous or not gap.other.present:
            return not gap.other.present
        return abs(gap.error(self.entity, self._side)) < _CLOSE_ENOUGH_M


class _SteerToSideGap(_KeepSideGap):
    """With no road to go by, it steers for the line beside the other, no more sharply than its limit allows."""

    _turn = 0.0
    """In the present step."""

    def prepare(self) -> None:
        state, theirs, step_s = self.entity.state, self._gap.other.state.place.heading, self.world.step_s
        error_m, most = self._gap.error(self.entity, self._side), self._gap.limits.acceleration
        if not state.speed or not most:
            self._turn = 0.0
            return
        radius_m = max(_TURN_MARGIN * state.speed**2 / most, _TIGHTEST_TURN_M)
        step_angle = abs(state.speed) * step_s / radius_m
        # Far from the line it makes straight for it. Nearer, it eases round as a circle that touches the line would.
        slant = max(math.acos(max(1 - abs(error_m) / radius_m, 0.0)), step_angle / 2) - step_angle / 4
        urge = 1.0 if abs(error_m) >= radius_m else CUBIC.value(slant / (math.pi / 2)) * (abs(error_m) > 1e-6)
        square, along = (
            math.remainder(theirs + angle - state.place.heading, math.tau)
            for angle in (math.copysign(math.pi / 2, error_m * state.speed), 0.0)
        )
        sharpest = _TURN_MARGIN * step_angle
        self._turn = min(max(urge * square + (1 - urge) * along, -sharpest), sharpest)

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        place = self.entity.state.place
        dx, dy = rotated(distance, 0.0, place.heading + self._turn)
        heading = place.heading + self._turn * seconds / self.world.step_s
        return shifted(self.world.network, place, dx, dy, heading), True


def read_lateral_distance_action(node: ScenarioNode, world: World) -> PrivateAction:
    measure = Measure.read(node, world.network.links, "lateral")
    gap = _SideGap(
        node,
        world.entity(node),
        replace(measure, freespace=False),
        node.number("distance", 0.0, least=-MAX_GAP_M, most=MAX_GAP_M),
        measure.freespace,
        node.flag("continuous"),
        Limits.read(node),
    )
    stated_side = _SIDES[node.choice("displacement", _SIDES, "any")]

    def start(entity: Entity) -> Control:
        world.state_of(gap.other, node)
        side = stated_side or (1 if gap.error(entity, 1) + gap.error(entity, -1) < _CLOSE_ENOUGH_M else -1)
        steers = measure.system == "entity" and math.isfinite(gap.limits.acceleration)
        return (_SteerToSideGap if steers else _KeepSideGap)(world, entity, gap, side).begin()

    return start
