"""The driver behind `--ego-driver follow`: it keeps to its lane or route, and keeps its distance."""

import math

import shapely

from bridge.sources.openscenario.distances import Target
from bridge.sources.openscenario.places import moved
from bridge.sources.openscenario.world import Control, Entity, World

TOWN_SPEED = 30 / 3.6
"""For an ego that the storyboard gives no speed."""
_ACCELERATION, _COMFORTABLE_BRAKING, _HARDEST_BRAKING = 2.0, 3.0, 9.0
_HEADWAY_S, _STANDING_GAP_M, _SIDE_MARGIN_M = 1.2, 2.0, 0.2
_SIGHT_S, _LEAST_SIGHT_M, _SIGHT_STEPS = 6.0, 30.0, 12


class Follower(Control):
    """Treiber's intelligent driver model, behind the nearest box that reaches into the path ahead."""

    def __init__(self, world: World, entity: Entity) -> None:
        super().__init__(world, entity)
        self._wanted = entity.state.speed or TOWN_SPEED
        self._acceleration, self._expected = 0.0, entity.state.speed

    def prepare(self) -> None:
        speed = self.entity.state.speed
        if speed != self._expected and not self.entity.state.at_dead_end:
            # An action has set a speed since the last step, and that is the one to keep.
            self._wanted = speed
        is_free = not any(control.longitudinal for control in self.entity.controls)
        self._acceleration = self._decide(speed) if is_free else 0.0
        self._expected = self.travel(self.world.step_s)[1]

    def travel(self, seconds: float) -> tuple[float, float]:
        speed = self.entity.state.speed
        if self._acceleration < 0 and speed + self._acceleration * seconds < 0:
            return speed**2 / (2 * -self._acceleration), 0.0
        return self.accelerated(self._acceleration, seconds)

    def _decide(self, speed: float) -> float:
        if self._wanted <= 0:
            return 0.0
        urge = 1 - (speed / self._wanted) ** 4
        for gap_m, other_speed in self._obstacles(speed):
            braking_m = speed * (speed - other_speed) / (2 * math.sqrt(_ACCELERATION * _COMFORTABLE_BRAKING))
            wanted_m = _STANDING_GAP_M + max(speed * _HEADWAY_S + braking_m, 0.0)
            urge = min(urge, 1 - (wanted_m / max(gap_m, 0.01)) ** 2)
        body = self.entity.body
        return min(max(_ACCELERATION * urge, -_HARDEST_BRAKING, -body.max_deceleration), body.max_acceleration)

    def _obstacles(self, speed: float) -> list[tuple[float, float]]:
        """The gap to each body in the way, and its speed along the path."""
        me, sight_m = self.entity, max(speed * _SIGHT_S, _LEAST_SIGHT_M)
        places = [me.state.place]
        near = [
            other
            for other in self.world.entities.values()
            if other.present
            and other not in me.train()
            and math.dist(other.state.place[:3], places[0][:3]) < sight_m + other.body.size[0]
        ]
        if not near:
            return []
        network, control, step_m = self.world.network, me.on_path, sight_m / _SIGHT_STEPS
        for step in range(1, _SIGHT_STEPS + 1):
            if control and control.path and (run_m := control.run_m() + step * step_m) < control.path.length_m:
                places.append(control.path.place(network, *control.path.segment(run_m), places[-1].spot))
            else:
                places.append(moved(network, places[-1], step_m, route=me.route.entries)[0])
        path, found = shapely.LineString([place[:2] for place in places]), []
        front_m = me.body.centre[0] + me.body.size[0] / 2
        for other in near:
            corners = Target(other.state.place, other.body).footprint()
            if path.distance(shapely.Polygon(corners)) < me.body.size[1] / 2 + _SIDE_MARGIN_M:
                along = shapely.line_locate_point(path, shapely.points(corners))
                there = places[round(along.min() / sight_m * _SIGHT_STEPS)]
                if (
                    along.max() > front_m
                    and along.min() > 0
                    and abs(there.z - other.state.place.z) < me.body.size[2] + 1
                ):
                    pace = other.state.speed * math.cos(other.state.place.heading - there.heading)
                    found.append((float(along.min()) - front_m, pace))
        return found
