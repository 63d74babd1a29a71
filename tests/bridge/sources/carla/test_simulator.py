"""For a real simulator: `SIMREAL_CARLA=host:port pytest -m simulator`. It spawns a car, ticks, and cleans up."""

import os

import carla
import numpy as np
import pytest

import bridge
from bridge.sources.carla.connection import connect
from bridge.sources.carla.owner import Owner
from tests.bridge.sources.carla.support import hero, isolated, result, vertices
from tests.carla_server import Script, Server

ROLE = "simreal_test"


def _drive(host, port, out):
    errors = []
    with Owner(connect(host, port, 30), 0.05) as owner:
        world, model = owner.world, owner.library.filter("vehicle.lincoln.*")[0].id
        spawns = (owner.spawn(model, {"role_name": ROLE}, place) for place in world.get_map().get_spawn_points())
        vehicle = next(filter(None, spawns))
        vehicle.apply_control(carla.VehicleControl(throttle=0.8, steer=0.02))
        with bridge.attach(owner.client, out, ego=ROLE, timeout=30) as hook:
            for _ in range(60):
                boxes, states = hook.read(world.tick()).boxes, world.get_snapshot()
                for actor in world.get_actors().filter("vehicle.*"):
                    theirs = vertices(actor.bounding_box, states.find(actor.id).get_transform())
                    errors += [np.abs(ours - theirs).max() for ours in boxes.corners()[boxes.track == str(actor.id)]]
    return errors


def check(host, port, out):
    errors = isolated(_drive, host, port, out)
    assert len(errors) >= 60
    assert max(errors) < 0.01
    scene, _ = result(out)
    assert scene.frames == 30
    assert np.linalg.norm(scene.ego.position[-1] - scene.ego.position[0]) > 1
    assert any(element.kind == "lane" for element in scene.map)


@pytest.mark.simulator
def test_with_a_real_simulator(tmp_path):
    if "SIMREAL_CARLA" not in os.environ:
        pytest.fail("set SIMREAL_CARLA to the simulator's host:port")
    host, _, port = os.environ["SIMREAL_CARLA"].rpartition(":")
    check(host, int(port), tmp_path)


def test_the_same_with_the_test_server(tmp_path):
    with Server(Script([hero()], synchronous=False)) as server:
        check("127.0.0.1", server.port, tmp_path)
