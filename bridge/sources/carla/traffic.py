"""What an owner adds to a world for a recording: seeded traffic, and the cameras of a rig."""

import random
from dataclasses import replace
from typing import Any

from bridge.scene import Rig
from bridge.sources.carla.actors import Body, Description, find_ego
from bridge.sources.carla.cameras import RGB_CAMERA, pinhole, sensor_for
from bridge.sources.carla.cast import ego_frame
from bridge.sources.carla.connection import SimulatorError, simulator_calls
from bridge.sources.carla.owner import Owner, transform_of
from bridge.sources.carla.remarks import Remarks

MAX_TRAFFIC = 10_000


def spawn_traffic(owner: Owner, count: int, seed: int, ego: str | None) -> tuple[list[int], int]:
    """Spawns vehicles, and one more as the ego if there is none. Returns their ids, and how many found no room."""
    world, chance = owner.world, random.Random(seed)
    with simulator_calls("listing its spawn points"):
        places = list(world.get_map().get_spawn_points())
        there = [Description(actor.id, actor.type_id, actor.attributes) for actor in world.get_actors()]
    chance.shuffle(places)
    models = sorted(blueprint.id for blueprint in owner.library.filter("vehicle.*"))
    if not models:
        raise SimulatorError("CARLA has no vehicle blueprints to make traffic from")
    roles, ids = ["autopilot"] * count, []
    if find_ego(there, ego, Remarks()) is None:
        roles.append(ego or "hero")
    # The shipped rigs fit a saloon car.
    saloon = next((model for model in reversed(models) if "lincoln" in model), models[0])
    while roles and places:
        model = chance.choice(models) if roles[-1] == "autopilot" else saloon
        if vehicle := owner.spawn(model, {"role_name": roles[-1]}, places.pop()):
            roles.pop()
            ids.append(vehicle.id)
    return ids, len(roles)


def as_carla_makes_it(rig: Rig) -> Rig:
    """CARLA's cameras have square pixels and their principal point in the middle."""
    cameras = (pinhole(one.name, sensor_for(one)[0], one.ego_from_camera) for one in rig.cameras)
    return replace(rig, cameras=tuple(cameras))


def spawn_cameras(owner: Owner, rig: Rig, ego: Body) -> dict[str, Any]:
    """Mounts the rig on the ego, and returns the sensors by camera name."""
    actor_from_ego = ego_frame(ego.box, ego.category == "pedestrian").matrices()[0]
    with simulator_calls("finding the ego"):
        parent = owner.world.get_actor(ego.description.id)
    sensors = {}
    for camera in rig.cameras:
        attributes, ego_from_sensor = sensor_for(camera)
        sensors[camera.name] = owner.spawn(
            RGB_CAMERA, attributes, transform_of(actor_from_ego @ ego_from_sensor), parent
        )
    return sensors
