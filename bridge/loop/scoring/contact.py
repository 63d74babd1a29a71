"""Collisions, and the time left until one."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.loop.scoring.fault import Referee
from bridge.loop.state import State
from bridge.scene import Boxes
from bridge.scene.poses import Floats, rotation_matrices

HORIZON_S = 5.0
_APART_S = 1.0
"""Touching the same object again within this time is the same collision."""


def contact_times(boxes: Boxes, velocity: Floats, ego: int) -> tuple[Floats, Floats, Floats]:
    """When each box would begin and cease to overlap row `ego` in plan, if all kept their velocity and heading.

    Times count from now and may be negative; the first is the later if they never overlap. The third result [N, 2]
    points from the ego across the edge at which they meet. Two rectangles overlap just when their shadows do on all
    four of their axes.
    """
    forward = rotation_matrices(boxes.pose.rotation)[:, :2, 0]
    forward /= np.maximum(np.linalg.norm(forward, axis=1, keepdims=True), 1e-9)
    own = np.stack([forward, forward[:, ::-1] * [-1, 1]], axis=1)
    axes, half_sides = (
        np.concatenate([np.broadcast_to(own[ego], own.shape), own], axis=1),
        own * boxes.size[:, :2, None],
    )
    reach = (np.abs(axes @ half_sides.swapaxes(1, 2)) + np.abs(axes @ half_sides[ego].T)).sum(axis=2) / 2
    offset = np.einsum("nak,nk->na", axes, boxes.pose.position[:, :2] - boxes.pose.position[ego, :2])
    rate = np.einsum("nak,nk->na", axes, velocity[:, :2] - velocity[ego, :2])
    moves = np.abs(rate) > 1e-9
    pace = np.where(moves, rate, 1.0)
    middle, half = np.where(moves, -offset / pace, 0.0), reach / np.abs(pace)
    half = np.where(moves, half, np.where(np.abs(offset) < reach, np.inf, -np.inf))
    rows, last = np.arange(len(axes)), (middle - half).argmax(axis=1)
    normal = axes[rows, last] * np.where(moves, -np.sign(rate), np.sign(offset))[rows, last, None]
    return (middle - half)[rows, last], (middle + half).min(axis=1), normal


class Contacts:
    def __init__(self, referee: Referee, towed: Collection[str], touch_m: float = 0.0) -> None:
        self._referee, self._touch_m = referee, touch_m
        self.collisions: list[dict[str, Any]] = []
        self.nearest: dict[str, Any] | None = None
        """The least time to collision, with when it was and against whom."""
        self._towed, self._touched_s = list(towed), dict[str, float]()

    def update(self, before: State, state: State) -> list[dict[str, Any]]:
        """The collisions that began in the last step, also those that were over before its end."""
        boxes, now_s, step_s = state.frame.boxes, state.time_s, state.time_s - before.time_s
        speeds = [before.ego.speed, state.ego.speed]
        if self._touch_m:
            # Bodies are solid, so the blow has already slowed the ego.
            boxes, speeds[1] = replace(boxes, size=boxes.size + self._touch_m), before.ego.speed
        ego = int(boxes.is_ego.argmax())
        begin, end, normal = contact_times(boxes, state.velocity, ego)
        offset = boxes.pose.position - boxes.pose.position[ego]
        # Heights count from the ego's own plane, so that a slope parts nothing and a bridge does.
        rise = np.minimum(np.abs(offset @ state.ego.world_from_ego[:3, 2]), np.abs(offset[:, 2]))
        meets = (begin < end) & (rise < (boxes.size[:, 2] + boxes.size[ego, 2]) / 2) & ~boxes.is_ego
        if self._towed:
            meets &= ~np.isin(boxes.track, self._towed)
        self._touched_s = {track: when for track, when in self._touched_s.items() if now_s - step_s - when < _APART_S}
        found = []
        for row in np.flatnonzero(meets & (end > -step_s) & (begin <= HORIZON_S)).tolist():
            name, track = boxes.name[row] or boxes.track[row], boxes.track[row]
            time_s = now_s + float(np.clip(begin[row], -step_s, 0))
            if self.nearest is None or max(begin[row], 0) < self.nearest["seconds"]:
                self.nearest = {"seconds": max(float(begin[row]), 0.0), "time_s": time_s, "name": name}
            if begin[row] >= 0:
                continue
            if track not in self._touched_s:
                collision = {"time_s": time_s, "name": name, "track": track, "category": boxes.category[row]}
                relative = float(np.linalg.norm(state.velocity[row] - state.velocity[ego]))
                side = _side(normal[row], state.ego.heading)
                speed = float(np.interp(time_s, [before.time_s, now_s], speeds))
                collision |= {"side": side, "at_fault": self._referee.blames_ego(row, side, speed), "ego_speed": speed}
                found.append(collision | {"relative_speed": relative})
            self._touched_s[track] = now_s
        found.sort(key=lambda collision: collision["time_s"])
        self.collisions += found
        return found


def _side(normal: Floats, heading: float) -> str:
    quarter = round((math.atan2(normal[1], normal[0]) - heading) / (math.pi / 2)) % 4
    return ("front", "left", "rear", "right")[quarter]
