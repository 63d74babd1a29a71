"""A bicycle model, whose engine, brakes and steering differ from the product's so that tests can tell them apart."""

import math

from tests.carla_server.geometry import attached

ACCELERATION, DECELERATION, MAX_STEERING, WHEELBASE_M = 4.0, 8.0, 1.2, 2.9
_SKIN_M = 0.01


def drive(one, step_s, obstacles):
    """Sets the actor's speed and rates for the coming step."""
    throttle, steer, brake, hand_brake, reverse, *_ = one.control
    speed = one.speed + ACCELERATION * throttle * (-1 if reverse else 1) * step_s
    one.speed = math.copysign(max(abs(speed) - DECELERATION * max(brake, hand_brake) * step_s, 0.0), speed)
    if one.speed > 0:
        one.speed = min(
            [one.speed, *(max(_gap_m(one, other), 0.0) / step_s for other in obstacles if other is not one)]
        )
    yaw, turning = math.radians(one.pose[4]), one.speed * math.tan(steer * MAX_STEERING) / WHEELBASE_M
    one.rates = (one.speed * math.cos(yaw), one.speed * math.sin(yaw), 0, 0, math.degrees(turning), 0)


def _gap_m(one, other):
    """From bumper to bumper, for two that stand in line."""
    (x, y, *_), (other_x, other_y, *_) = (attached(body.pose, (*body.box[0], 0, 0, 0)) for body in (one, other))
    yaw = math.radians(one.pose[4])
    ahead = (other_x - x) * math.cos(yaw) + (other_y - y) * math.sin(yaw)
    aside = (other_y - y) * math.cos(yaw) - (other_x - x) * math.sin(yaw)
    in_line = ahead > 0 and abs(aside) < one.box[1][1] + other.box[1][1]
    return ahead - one.box[1][0] - other.box[1][0] - _SKIN_M if in_line else math.inf
