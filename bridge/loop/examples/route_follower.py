"""Drives on the true state: follows the route, and brakes for bends, red lights and whatever is about to be in its way.

It never looks at a frame and never swerves by itself, and it answers with a trajectory.
"""

import numpy as np

from bridge.loop import Briefing, Observation, Trajectory

TOWN_SPEED = 8.0
ACCELERATION, GENTLE_BRAKING, SIDEWAYS = 1.5, 2.5, 2.5
STANDING_GAP_M, HEADWAY_S, SIDE_MARGIN_M = 2.5, 0.8, 0.3
FORESIGHT_S = np.arange(0, 3.01, 0.25)
PLAN_STEP_S, PLAN_STEPS = 0.25, 8


class Agent:
    def reset(self, briefing: Briefing) -> None:
        self.briefing, self.cruise = briefing, 0.0

    def act(self, seen: Observation) -> Trajectory:
        route, speed = self.briefing.route, max(seen.ego.speed, 0.0)
        self.cruise = self.cruise or (speed if speed > 1 else TOWN_SPEED)
        ahead_m = np.arange(0, 30 + 5 * speed, 1.0)
        ahead_m = ahead_m[: max(np.searchsorted(ahead_m, route.along_m[-1] - seen.route_m), 3)]
        path = route.at(seen.route_m + ahead_m)[:, :2]

        # The intelligent driver model, against each thing ahead: its distance, and its speed along the route.
        urge = 1 - (speed / min(self.cruise, bend_speed(path))) ** 4
        road_end = (route.along_m[-1] - seen.route_m, 0.0)
        for distance_m, its_speed in [road_end, *self.in_the_way(seen, path), *self.red_lights(seen, path)]:
            gap_m = max(distance_m - self.briefing.vehicle.front_m, 0.01)
            closing_m = speed * (speed - its_speed) / (2 * np.sqrt(ACCELERATION * GENTLE_BRAKING))
            urge = min(urge, 1 - ((STANDING_GAP_M + max(speed * HEADWAY_S + closing_m, 0)) / gap_m) ** 2)
        acceleration = max(ACCELERATION * urge, -self.briefing.vehicle.max_deceleration)

        times = PLAN_STEP_S * np.arange(1, PLAN_STEPS + 1)
        times = np.minimum(times, speed / -acceleration) if acceleration < 0 else times
        planned = route.at(seen.route_m + speed * times + acceleration * times**2 / 2)
        return Trajectory(seen.ego.from_world(planned), PLAN_STEP_S)

    def in_the_way(self, seen: Observation, path: np.ndarray) -> list[tuple[float, float]]:
        """Each road user that is on the path, or will be by about the time that the ego gets there."""
        boxes, vehicle, found = seen.truth.frame.boxes, self.briefing.vehicle, []
        directions = np.gradient(path, axis=0)
        near = np.linalg.norm(boxes.pose.position - seen.ego.position, axis=1) < len(path) + 50
        near &= ~boxes.is_ego & (seen.ego.from_world(boxes.pose.position)[:, 0] > vehicle.centre[0])
        for corners, velocity in zip(boxes[near].corners()[:, ::2, :2], seen.truth.velocity[near, :2], strict=True):
            future = corners + FORESIGHT_S[:, None, None] * velocity
            index = np.linalg.norm(future[:, :, None] - path, axis=3).argmin(axis=2)
            offset, forward = future - path[index], directions[index]
            left = forward[..., 0] * offset[..., 1] - forward[..., 1] * offset[..., 0]
            half_m = vehicle.size[1] / 2 + SIDE_MARGIN_M
            on_path = (left.min(axis=1) < half_m) & (left.max(axis=1) > -half_m) & (index.min(axis=1) < len(path) - 1)
            # What gets there only after the ego has gone by is no danger.
            on_path &= index.max(axis=1) > seen.ego.speed * FORESIGHT_S - 2
            if on_path.any():
                first = int(on_path.argmax())
                along = max(float(velocity @ forward[first, 0]), 0.0)
                found.append((float(index[first].min()) - along * FORESIGHT_S[first], along))
        return found

    def red_lights(self, seen: Observation, path: np.ndarray) -> list[tuple[float, float]]:
        """Each stop line on the path whose light is red, or yellow while there is room to stop."""
        lights, found = seen.truth.frame.lights, []
        states = dict(zip(lights.signal, lights.state, strict=True))
        for line in self.briefing.stop_lines:
            if states.get(line.signal) in ("red", "yellow"):
                away = np.linalg.norm(path - line.ends[:, :2].mean(axis=0), axis=1)
                index = int(away.argmin())
                room_m = index - self.briefing.vehicle.front_m
                needed_m = seen.ego.speed**2 / (4 * GENTLE_BRAKING) if states[line.signal] == "yellow" else 0
                if away[index] < 2 and room_m > needed_m and (path[index] - path[index - 1]) @ line.direction > 0.5:
                    found.append((float(index), 0.0))
        return found


def bend_speed(path: np.ndarray) -> float:
    """The fastest from which gentle braking takes every bend of a path, whose points are a metre apart."""
    steps = np.diff(path[::3], axis=0)
    curvature = np.abs(np.diff(np.unwrap(np.arctan2(steps[:, 1], steps[:, 0])))) / 3
    squares = SIDEWAYS / np.maximum(curvature, 1e-4) + GENTLE_BRAKING * 3 * np.arange(len(curvature))
    return float(np.sqrt(squares.min(initial=1e4)))
