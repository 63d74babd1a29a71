"""How a passenger would have found it."""

from collections import deque

import numpy as np

from bridge.loop.state import State

BOUNDS = {"acceleration": 2.4, "braking": 4.05, "lateral_acceleration": 4.89, "yaw_rate": 0.95, "jerk": 8.37}
"""Those of nuPlan's comfort metric, in metres, radians and seconds."""
_JERK_S = 0.5
"""Pedals act at once here, so jerk over a single step would only measure the control rate."""


class Comfort:
    def __init__(self) -> None:
        self._most, self._steps, self._comfortable = np.zeros(len(BOUNDS)), 0, 0
        self._recent: deque[tuple[float, float, float]] = deque()

    def update(self, state: State) -> None:
        forward, left, _ = state.ego.acceleration.tolist()
        self._recent.append((state.time_s, forward, left))
        while len(self._recent) > 2 and self._recent[1][0] <= state.time_s - _JERK_S + 1e-6:
            self._recent.popleft()
        then_s, *was = self._recent[0]
        jerk = np.hypot(forward - was[0], left - was[1]) / max(state.time_s - then_s, _JERK_S)
        values = np.array([forward, -forward, abs(left), abs(state.ego.angular_velocity[2]), jerk])
        self._most = np.maximum(self._most, values)
        self._steps += 1
        self._comfortable += bool((values <= np.array(list(BOUNDS.values())) + 1e-9).all())

    def report(self) -> dict[str, float]:
        most = {f"max_{name}": value for name, value in zip(BOUNDS, self._most.tolist(), strict=True)}
        return {"comfortable_share": self._comfortable / self._steps if self._steps else 1.0, **most}
