"""The route for a source: where its own ego went, and then on along the lane."""

import math

import numpy as np

from bridge.loop.lanes import Lanes
from bridge.loop.route import Route, distances_along, points_at
from bridge.scene import Scene
from bridge.scene.poses import Floats
from bridge.scene.timing import TELEPORT_SPEED
from bridge.sources.openscenario.follower import TOWN_SPEED

LEAST_DRIVE_M = 2.0
"""An ego that covers less has not been driven."""
_SPACING_M = 1.0
_SPARE_M, _SPARE_SPEED, _MOST_SPARE_M = 200.0, 20.0, 20_000.0


def driven_rows(scene: Scene) -> list[int]:
    """Frames that mark the ego's path up to its first jump, without the jitter of a recorded standstill."""
    positions, times, rows = scene.ego.position[:, :2].tolist(), scene.time_s.tolist(), [0]
    for row in range(1, scene.frames):
        if math.dist(positions[row], positions[row - 1]) > TELEPORT_SPEED * (times[row] - times[row - 1]):
            break
        if math.dist(positions[row], positions[rows[-1]]) > _SPACING_M / 2:
            rows.append(row)
    return rows


def driven_path(scene: Scene) -> Floats:
    """[N, 3]; only the start if the ego was not driven."""
    path = scene.ego.position[driven_rows(scene)]
    return path if distances_along(path)[-1] >= LEAST_DRIVE_M else path[:1]


def plan_route(scene: Scene) -> Route:
    """The goal is where the scene's ego ends. If that stands still, it is as far as town speed leads in the time."""
    lanes, path, seconds = Lanes(scene.map), driven_path(scene), float(scene.time_s[-1])
    goal_m = float(distances_along(path)[-1]) or TOWN_SPEED * seconds
    facing = scene.world_from_ego(driven_rows(scene)[-1] if len(path) > 1 else 0)[:2, 0]
    facing = facing / max(float(np.linalg.norm(facing)), 1e-9)
    spare_m = min(_SPARE_M + _SPARE_SPEED * seconds, _MOST_SPARE_M)
    onward = lanes.ahead(path[-1], facing, spare_m)
    points = np.vstack([path, path[-1] + np.append(facing * spare_m, 0) if onward is None else onward])
    along = distances_along(points)
    evenly = np.linspace(0, along[-1], max(math.ceil(along[-1] / _SPACING_M), 1) + 1)
    points = points_at(points, along, evenly)
    return Route(points, evenly, lanes.commands(points), min(goal_m, float(along[-1])))
