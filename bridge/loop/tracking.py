"""From a trajectory to the control that follows it."""

import numpy as np

from bridge.loop.control import Control, Trajectory
from bridge.loop.vehicle import Vehicle

_HORIZON_S = 0.5
_LOOK_AHEAD_S, _LEAST_LOOK_AHEAD_M = 0.6, 3.0
_STANDING_SPEED, _STANDING_M = 0.2, 0.05


def track(trajectory: Trajectory, speed: float, vehicle: Vehicle) -> Control:
    """Pure pursuit, and the steady acceleration that is on time at a point about half a second ahead.

    It drives forward only: a plan that starts behind the ego stops it.
    """
    points = np.vstack([np.zeros(2), np.asarray(trajectory.points)])
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))
    aim_m = max(_LOOK_AHEAD_S * speed, _LEAST_LOOK_AHEAD_M)
    forward, left = (float(np.interp(aim_m, along, axis)) for axis in points.T)
    if forward < _STANDING_M:
        return Control(brake=1.0)
    index = min(max(round(_HORIZON_S / trajectory.step_s), 1), len(points) - 1)
    distance, seconds = float(along[index]), index * trajectory.step_s
    # A steady acceleration that covers less than this would have to end in reverse: the plan stops sooner.
    if distance < speed * seconds / 2 or distance < _STANDING_SPEED * seconds:
        acceleration = -(speed**2) / (2 * distance) if distance > _STANDING_M else -vehicle.max_deceleration
    else:
        acceleration = 2 * (distance - speed * seconds) / seconds**2
    return vehicle.control_for(acceleration, 2 * left / (forward**2 + left**2))
