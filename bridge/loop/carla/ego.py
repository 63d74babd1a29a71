"""The one actor that CARLA's physics moves."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from bridge.loop.control import Control
from bridge.loop.vehicle import Vehicle, wheelbase_of
from bridge.sources.carla.actors import CarlaBox
from bridge.sources.carla.cast import ego_frame
from bridge.sources.carla.connection import import_carla, simulator_calls
from bridge.sources.carla.owner import Owner

_SETTLE_S = 1.0


def vehicle_of(actor: Any, box: CarlaBox) -> Vehicle:
    """For the agent and for tracking trajectories. Its engine and brakes are taken to be an ordinary car's."""
    with simulator_calls("describing the ego's wheels"):
        wheels = actor.get_physics_control().wheels
        # CARLA gives wheels' places in centimetres, and the first is at the front and the third behind it.
        wheelbase_m = wheels[0].position.distance(wheels[2].position) / 100 if len(wheels) > 2 else 0.0
        steering = math.radians(max((wheel.max_steer_angle for wheel in wheels), default=0.0))
    x, y, z = (np.array(box.pose[:3]) * (1, -1, 1) - ego_frame(box, is_walker=False).position[0]).tolist()
    return Vehicle(box.size, (x, y, z), wheelbase_of(box.size[0], wheelbase_m), steering or Vehicle.max_steering)


def settle(owner: Owner, actor: Any, step_s: float) -> None:
    """Turns its physics on, and lets it sink onto its springs."""
    with simulator_calls("turning the ego's physics on"):
        actor.set_simulate_physics(True)
    give(actor, Control(brake=1.0))
    for _ in range(math.ceil(_SETTLE_S / step_s)):
        owner.tick()


def launch(actor: Any, speed: float) -> None:
    """Gives it this speed at once."""
    with simulator_calls("setting the ego's speed"):
        actor.set_target_velocity(actor.get_transform().get_forward_vector() * speed)


def give(actor: Any, control: Control) -> None:
    with simulator_calls("applying the control"):
        actor.apply_control(import_carla().VehicleControl(**asdict(control)))


def speed_of(actor: Any) -> float:
    """Forward, at the latest tick."""
    return float(actor.get_velocity().dot(actor.get_transform().get_forward_vector()))
