"""`simreal record --tick`."""

import signal
import socket

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.sources.carla.owner import step_for
from tests.bridge.sources.carla.support import car, hero, record, recorder, result, worst_error_m
from tests.carla_server import Script, Server

WITH_CAMERA = ("--tick", "--save-images", "--rig")


@pytest.fixture
def small_rig(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "rig.yaml"
    path.write_text("cameras: [{name: A, width: 32, height: 16, fov_deg: 60, position: [1, 0, 1.5]}]")
    return path


def free_running(*actors, **more):
    return Script(list(actors), synchronous=False, step_s=None, **more)


def standing(server):
    state = server.state()
    return state["actors"], state["settings"][:3], np.float32(state["settings"][3:]).tolist()


@given(st.floats(0.01, 1000))
def test_the_step_is_short_and_divides_a_frame(fps):
    ticks = 1 / fps / step_for(fps)
    assert step_for(fps) <= 0.05 + 1e-9
    assert ticks == pytest.approx(round(ticks))


def test_it_ticks_at_a_fixed_step_and_puts_the_settings_back(tmp_path):
    with Server(free_running(hero(), car(2, 30, rates=(3, 0, 0, 0, 20, 0)), free_run_hz=20)) as server:
        before = standing(server)
        assert record(server.port, tmp_path, "--tick", "--seconds", 1, "--fps", 12)[0] == 0
        assert standing(server) == before
        history = server.history()
    scene, _ = result(tmp_path)
    assert np.diff(scene.source_frame).tolist() == [2] * 11
    assert worst_error_m(scene, history) < 0.01


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_signals_leave_the_world_as_it_was(tmp_path, small_rig, number):
    with Server(free_running(hero())) as server:
        before = standing(server)
        with recorder(server.port, tmp_path, *WITH_CAMERA, small_rig) as command:
            command.await_line("Recording hero")
            assert standing(server) != before
            command.process.send_signal(number)
            assert command.finish() == 0
        assert standing(server) == before
    assert result(tmp_path)[1]["ended"] == "interrupted"


def test_a_failure_leaves_the_world_as_it_was(tmp_path, small_rig):
    with Server(free_running(hero(), refused={"tick_cue": 30})) as server:
        before = standing(server)
        status, output = record(server.port, tmp_path, *WITH_CAMERA, small_rig)
        assert standing(server) == before
    assert status == 1
    assert f"the {result(tmp_path)[0].frames} frames so far are a valid scene" in output


@pytest.mark.parametrize("fault", ["dies_at", "hangs_at"])
def test_a_server_lost_in_mid_tick_loses_no_frame(tmp_path, fault):
    with Server(Script([hero()], **{fault: 25})) as server:
        status, output = record(server.port, tmp_path, "--tick", "--timeout", 2, "--fps", 20)
    assert status == 1
    assert "could not put its settings back" in output
    assert "died or hung" in output.splitlines()[-1]
    assert result(tmp_path)[0].source_frame[-1] == 5000 + 24


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_traffic_manager_that_aborts_with_its_server_loses_no_frame(tmp_path):
    with Server(Script([], dies_at=25)) as server:
        options = ("--tick", "--traffic", 20, "--tm-port", free_port(), "--timeout", 2, "--fps", 20)
        status, output = record(server.port, tmp_path, *options)
    assert status == 1
    assert "no free spawn point for 13" in output
    assert "died or hung" in output.splitlines()[-1]
    assert result(tmp_path)[0].source_frame[-1] >= 5000 + 23


def drive_in_traffic(out, seed):
    with Server(free_running(car(2, 40, 1.75))) as server:
        before = standing(server)
        options = ("--tick", "--traffic", 4, "--seed", seed, "--tm-port", free_port(), "--seconds", 2)
        status, output = record(server.port, out, *options)
        assert status == 0, output
        assert standing(server) == before
    return result(out)[0].boxes


def test_one_seed_gives_one_traffic(tmp_path):
    first, again, other = (drive_in_traffic(tmp_path / str(i), seed) for i, seed in enumerate([1, 1, 2]))
    start, end = first.at(0), first.at(19)
    assert sorted(start.name) == ["autopilot"] * 4 + ["hero", "vehicle.tesla.model3"]
    assert (end.pose.position - start.pose.position)[:, 0].max() > 1
    np.testing.assert_allclose(first.corners(), again.corners(), atol=1e-3)
    assert not np.allclose(start.corners(), other.at(0).corners(), atol=1)
