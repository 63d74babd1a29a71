"""`drive --sim carla`, through the real client and the test server."""

import math
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import bridge
from bridge.loop import Control
from bridge.loop.episode import Episode
from bridge.loop.opening import open_simulator
from tests.bridge.loop.support import CountingModel, agent_file, read, run, scenario
from tests.bridge.sources.builders import act, by_entity, event, speed, start, tag
from tests.bridge.sources.carla.support import LIMIT_S, Command, isolated, result
from tests.carla_server import Script, Server
from tests.carla_server.motion import ACCELERATION, DECELERATION, MAX_STEERING, WHEELBASE_M

PARKED = {"Ego": start(100), "Parked": start(135, 0)}


def serving(**more):
    return Server(Script(synchronous=False, step_s=None, **more))


def kept(server):
    state = server.state()
    return state["settings"][:3], np.float32(state["weather"]).tolist(), state["actors"], state["frozen"]


def drives(source, port, *controls):
    """One run for each control, in one simulator: its observations and its score."""
    simulator = open_simulator(source, rig="front", sim="carla", port=port, timeout=20)
    episode = Episode(simulator, CountingModel())
    with closing(simulator):
        return simulator.course.vehicle, [(run(episode, lambda _, c=one: c), episode.score()) for one in controls]


def test_carlas_physics_moves_the_ego_and_the_triggers_see_it(tmp_path):
    slowed = by_entity(tag("SpeedCondition", value=5.9, rule="lessThan"))
    source = scenario(tmp_path, act(event(speed(7), slowed), actor="Parked"), init=PARKED, seconds=2)
    controls = Control(brake=0.5), Control(throttle=0.25, steer=0.05), Control(brake=0.5)
    with serving() as server:
        before = kept(server)
        vehicle, ((braked, score), (turned, _), (again, same)) = isolated(drives, source, server.port, *controls)
        assert kept(server) == before
    assert (vehicle.wheelbase_m, vehicle.max_steering) == pytest.approx((WHEELBASE_M, MAX_STEERING), abs=1e-4)
    times = np.array([seen.time_s for seen in braked])
    assert times == pytest.approx(np.arange(21) / 10)
    assert [seen.ego.speed for seen in braked] == pytest.approx(10 - DECELERATION / 2 * times, abs=1e-3)
    assert turned[-1].ego.speed == pytest.approx(10 + ACCELERATION / 2, abs=0.01)
    assert turned[-1].ego.heading == pytest.approx(-22 * math.tan(0.05 * MAX_STEERING) / WHEELBASE_M, rel=0.01)

    def parked_x(seen):
        boxes = seen.truth.frame.boxes
        return boxes.pose.position[boxes.track == "Parked", 0].item()

    # CARLA's brake takes the ego below 5.9 m/s at 1.05 s. The built-in one would at 0.95 s.
    assert [parked_x(seen) for seen in braked] == pytest.approx(136 + 7 * np.maximum(times - 1.05, 0), abs=1e-3)
    assert parked_x(turned[-1]) == pytest.approx(136, abs=1e-3)
    own = braked[0].truth.frame.boxes
    assert own.pose.position[own.is_ego][0] == pytest.approx(braked[0].ego.position + vehicle.centre, abs=1e-3)
    assert own.pose.position[own.is_ego][0, :2] == pytest.approx([101, -2], abs=1e-3)
    assert same == score and np.array_equal(again[-1].ego.position, braked[-1].ego.position)


def test_a_collision_counts_though_solid_bodies_never_overlap(tmp_path):
    with serving(solid=True) as server:
        vehicle, ((seen, score),) = isolated(drives, scenario(tmp_path, init=PARKED), server.port, Control())
    (collision,), boxes = score["collisions"], seen[-1].truth.frame.boxes
    assert np.ptp(boxes.pose.position[:, 0]) > vehicle.size[0] and seen[-1].ego.speed == pytest.approx(0, abs=1e-3)
    assert (collision["name"], collision["at_fault"], collision["ego_speed"]) == ("Parked", True, 10)
    assert collision["time_s"] == pytest.approx((35 - vehicle.size[0]) / 10, abs=0.1)


def driving(server, source, out, agent, *more):
    played = ["--sim", "carla", "--port", server.port, "--timeout", 20] if server else []
    return Command("drive", source, "-o", out, "--agent", agent, "--model", "preview", *played, *more)


def test_one_leaderboard_file_stops_behind_a_car_in_both_simulators(tmp_path):
    source, ends = scenario(tmp_path, init=PARKED, seconds=6), []
    with serving() as server:
        before = kept(server)
        for name, simulator in (("builtin", None), ("carla", server)):
            with driving(simulator, source, tmp_path / name, "leaderboard_agent", "--fps", 5) as command:
                assert command.finish() == 0, command.output
            scene, record = result(tmp_path / name)
            assert record["score"]["collisions"] == [] and record["score"]["off_road"]["seconds"] == 0
            assert np.linalg.norm(scene.ego.position[-1] - scene.ego.position[-2]) < 0.2
            ends.append(scene.boxes.pose.position[scene.boxes.is_ego][-1, :2])
        assert kept(server) == before and server.state()["calls"]["apply_control_to_vehicle"] > 50
    assert 120 < ends[0][0] < 131 and ends[1] == pytest.approx(ends[0], abs=1)
    assert "CARLA generated a world from map.xodr." in record["notes"]


STUCK = """
import time
def act(seen):
    if seen.step == 3:
        print("at the third step")
        {}
    return {{}}
"""


@pytest.mark.parametrize("ending", [signal.SIGHUP, "raise"])
def test_the_world_is_put_back_however_the_run_ends(tmp_path, ending):
    agent = agent_file(tmp_path, STUCK.format("1 / 0" if ending == "raise" else "time.sleep(50)"))
    with serving() as server:
        before = kept(server)
        with driving(server, scenario(tmp_path), tmp_path / "out", agent, "--rig", "front") as command:
            command.await_line("at the third step")
            if ending != "raise":
                assert kept(server) != before
                command.process.send_signal(ending)
            command.process.stdout.read()
            assert command.process.wait() == 1
        assert kept(server) == before
    assert (tmp_path / "out").exists() == (ending == "raise")


def test_an_environment_that_is_never_closed_puts_the_world_back_when_python_exits(tmp_path):
    script = """import sys; from bridge.loop.gym import DriveEnv
env = DriveEnv(sys.argv[1], "preview", rig="front", sim="carla", port=int(sys.argv[2]), timeout=20)
env.reset()
print(round(env.step([0, -1])[0]["speed"].item(), 3))"""
    with serving() as server:
        before, command = kept(server), [sys.executable, "-c", script, scenario(tmp_path), str(server.port)]
        assert subprocess.check_output(command, timeout=LIMIT_S, text=True).split()[-1] == "9.2"
        assert kept(server) == before


def drive_until_it_fails(source, out, port):
    with pytest.raises(bridge.SimulatorError) as failure:
        options = {"sim": "carla", "port": port, "timeout": 20, "rig": "front"}
        bridge.drive(source, out, agent=lambda seen: {}, model=CountingModel(), **options)
    return str(failure.value)


def test_a_failure_of_carla_keeps_the_frames_so_far(tmp_path):
    with serving(refused={"tick_cue": 40}) as server:
        message = isolated(drive_until_it_fails, scenario(tmp_path), tmp_path / "out", server.port)
        assert server.state()["actors"] == [] and not server.state()["settings"][0]
    assert "CARLA failed while ticking" in message and "the run so far is in" in message
    scene, record = result(tmp_path / "out")
    assert 5 <= scene.frames <= 10 and record["agent_error"] is None
    assert "CARLA failed" in read(tmp_path / "out", "score.json")["ending"]


def test_an_ego_that_carla_cannot_drive_is_refused_before_it_is_asked():
    with serving() as server:
        with pytest.raises(bridge.InputError, match="drives only a vehicle"):
            open_simulator("child_behind_van", ego="Child", sim="carla", port=server.port)
        assert "version" not in server.state()["calls"]
