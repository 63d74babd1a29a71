"""Puts the figures of `score.json` together, step by step."""

import math
from typing import Any

from bridge.loop.scoring.comfort import Comfort
from bridge.loop.scoring.contact import Contacts
from bridge.loop.scoring.fault import Referee
from bridge.loop.scoring.road import Paving, Progress, RedLights
from bridge.loop.simulator import Course
from bridge.loop.state import State

Event = dict[str, Any]
"""`time_s`, `kind`, and what else that kind has."""

FORMAT_VERSION = 1
# The factors of CARLA's leaderboard 2.0.
_COLLISION_FACTORS = {"pedestrian": 0.5, "other": 0.65}
_VEHICLE_FACTOR, _RED_LIGHT_FACTOR = 0.6, 0.7


class Scorer:
    def __init__(self, course: Course) -> None:
        self.progress, self._course, self._referee = Progress(course.route), course, Referee()
        self._contacts, self._comfort = Contacts(self._referee, course.towed, course.touch_m), Comfort()
        self._paving, self._lights = Paving(course.rehearsal.map), RedLights(course.stop_lines)
        self._events: list[Event] = []
        self._flags = {"off_road": False, "off_route": False, "route_completed": False}
        self._before: State | None = None
        self._distance_m = self._off_road_m = self._off_road_s = 0.0
        self._signals: set[str] = set()

    def update(self, state: State) -> tuple[Event, ...]:
        """Takes each step's state, from time 0, and returns what has just happened."""
        before, self._before, boxes = self._before or state, state, state.frame.boxes
        step_s, moved_m = state.time_s - before.time_s, math.dist(state.ego.position[:2], before.ego.position[:2])
        self._distance_m += moved_m
        self._signals.update(state.frame.lights.signal)
        self.progress.update(state.ego.position, moved_m)
        is_turning = self._course.route.command_at(self.progress.along_m) not in ("follow", "straight")
        self._referee.update(state, self.progress.left_m, is_turning)
        events = [{"kind": "collision", **collision} for collision in self._contacts.update(before, state)]
        if step_s:
            self._comfort.update(state)
            runs = self._lights.update(before, state, self._course.vehicle.front_m, self._distance_m)
            events += [{"kind": "red_light", **run} for run in runs]
        is_off = self._paving.is_known and not self._paving.holds(boxes.pose.position[boxes.is_ego.argmax()])
        self._off_road_m, self._off_road_s = self._off_road_m + is_off * moved_m, self._off_road_s + is_off * step_s
        flags = {
            "off_road": is_off,
            "off_route": self.progress.is_off,
            "route_completed": self.progress.completion == 1,
        }
        for name, holds in flags.items():
            if holds != self._flags[name]:
                events.append({"kind": name if holds else name.replace("off", "back_on"), "time_s": state.time_s})
        self._flags = flags
        self._events += sorted(events, key=lambda event: event["time_s"])
        return tuple(events)

    def report(self) -> dict[str, Any]:
        """A figure that the source gives no means to judge is None."""
        collisions, nearest = self._contacts.collisions, self._contacts.nearest
        share = self._off_road_m / self._distance_m if self._distance_m else 0.0
        # Scripted and replayed traffic does not give way, and an agent should not pay for that.
        caused = (collision["category"] for collision in collisions if collision["at_fault"])
        penalty = math.prod(_COLLISION_FACTORS.get(category, _VEHICLE_FACTOR) for category in caused)
        penalty *= _RED_LIGHT_FACTOR ** len(self._lights.runs) * (1 - share)
        off_road = {"seconds": self._off_road_s, "distance_m": self._off_road_m, "share": share}
        knows_lights = not self._signals or any(line.signal in self._signals for line in self._course.stop_lines)
        return _rounded(
            {
                "format_version": FORMAT_VERSION,
                "driving_score": 100 * self.progress.completion * penalty,
                "route_completion": self.progress.completion,
                "infraction_penalty": penalty,
                "collisions": collisions,
                "red_lights": self._lights.runs if knows_lights else None,
                "off_road": off_road if self._paving.is_known else None,
                "least_time_to_collision": nearest,
                "comfort": self._comfort.report(),
                "duration_s": self._before.time_s if self._before else 0.0,
                "distance_m": self._distance_m,
                "route_m": self._course.route.goal_m,
                "events": self._events,
            }
        )


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(float(value), 4) + 0.0 if isinstance(value, float) else value
