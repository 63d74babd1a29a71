"""`simreal record` as a passive client, and all that can go wrong around it."""

import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

import bridge
from bridge.cli import main
from tests.bridge.sources.carla.support import LIMIT_S, car, hero, record, recorder, result, worst_error_m
from tests.carla_server import Script, Server
from tests.carla_server.script import ORIGIN
from tests.carla_server.world import FIRST_FRAME

READING_CALLS = {
    *("version", "get_episode_info", "get_sensor_token", "get_episode_settings", "get_required_files"),
    *("query_lights_state", "get_map_info", "get_map_data", "get_actors_by_id", "get_actor_bounding_box"),
    *("get_weather_parameters", "get_environment_objects"),
}


def traffic(**more):
    return Script([hero(), car(2, 30, rates=(3, 0, 0, 0, 20, 0))], **more)


def start(server, command):
    """Ticks once, and waits until that frame is on disk."""
    command.await_line("Attached")
    server.advance(1)
    command.await_line("Recording hero")


@pytest.fixture
def unused_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def test_it_only_reads_and_is_right_in_every_frame_with_rendering_off(tmp_path):
    with Server(traffic(no_rendering=True)) as server, recorder(server.port, tmp_path, "--seconds", 2) as command:
        start(server, command)
        server.advance(50)
        assert command.finish() == 0
        calls, history = server.state()["calls"], server.history()
    assert {call for call in calls if not call.startswith("test_")} <= READING_CALLS
    scene, run = result(tmp_path)
    assert scene.source_frame.tolist() == list(range(FIRST_FRAME + 1, FIRST_FRAME + 41, 2))
    assert np.array_equal(scene.time_s, np.arange(20) / 10)
    assert worst_error_m(scene, history) < 0.01
    assert (run["ego"], run["frames"], run["town"], run["ended"]) == ("hero", 20, "Straight", "complete")
    assert any(element.kind == "lane" for element in scene.map)


def test_a_free_running_world_with_variable_steps_is_resampled_by_time(tmp_path):
    script = Script([hero(pose=ORIGIN, rates=(12, 0, 0, 0, 0, 0))], synchronous=False, step_s=None)
    with Server(script) as server:
        assert record(server.port, tmp_path, "--seconds", 1)[0] == 0
    scene, _ = result(tmp_path)
    np.testing.assert_allclose(np.diff(scene.ego.position, axis=0), [[1.2, 0, 0]] * 9, atol=1e-3)


def test_it_follows_the_world_that_a_runner_loads_and_ends_with_the_next(tmp_path):
    with Server(Script([car(2, 30)])) as server, recorder(server.port, tmp_path) as command:
        command.await_line("Attached")
        server.call("load_new_episode", "Straight", False, 0)
        server.call("test_spawn", "vehicle.audi.a2", {"role_name": "hero", "base_type": "car"}, ORIGIN)
        server.call("test_free_run")
        command.await_line("Recording hero")
        server.call("load_new_episode", "Straight", True, 0)
        assert command.finish() == 0
    scene, run = result(tmp_path)
    assert run["ended"] == "another world was loaded"
    assert set(scene.boxes.name) == {"hero"}


def test_it_waits_for_the_hero_ends_with_it_and_notes_missing_ticks(tmp_path):
    script = Script([hero(born=4, dies=15)], silent_ticks=(8,))
    with Server(script) as server, recorder(server.port, tmp_path) as command:
        command.await_line("Attached")
        server.advance(4)
        command.await_line("Recording hero")
        server.advance(15)
        assert command.finish() == 0
    scene, run = result(tmp_path)
    assert (scene.source_frame - FIRST_FRAME).tolist() == [4, 6, -1 - FIRST_FRAME, 10, 12, 14]
    assert "the ego was destroyed; the 6 frames so far are a valid scene" in command.output
    assert f"frames among them are interpolated ({FIRST_FRAME + 8})" in run["notes"][0]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "hung"])
def test_a_lost_server_loses_no_frame(tmp_path, fault):
    with Server(traffic()) as server, recorder(server.port, tmp_path, "--timeout", 3) as command:
        start(server, command)
        server.advance(20)
        history = server.history()
        server.process.send_signal(fault)
        assert command.finish() == 1
    last = command.output.splitlines()[-1]
    assert "died or hung" in last
    assert last.endswith(f"the 11 frames so far are a valid scene in {tmp_path}")
    scene, run = result(tmp_path)
    assert scene.frames == 11
    assert worst_error_m(scene, history) < 0.01
    assert "died or hung" in run["ended"]


@pytest.mark.parametrize(("options", "status"), [((), 0), (("--seconds", 100), 1)])
def test_ctrl_c_keeps_the_frames_so_far(tmp_path, options, status):
    with Server(traffic(synchronous=False)) as server, recorder(server.port, tmp_path, *options) as command:
        command.await_line("Recording hero")
        command.process.send_signal(signal.SIGINT)
        assert command.finish() == status
    scene, _ = result(tmp_path)
    assert f"interrupted; the {scene.frames} frames so far are a valid scene" in command.output


def test_a_killed_recorder_can_be_recovered(tmp_path):
    script, out = Script([hero(), car(2, 30, attributes={}), car(3, 60, born=22)]), tmp_path / "out"
    with Server(script) as server, recorder(server.port, out) as command:
        start(server, command)
        server.advance(21)
        # Asking after the newcomer shows that the recorder is done with the ticks before.
        server.call("test_await_call", "get_actor_bounding_box", 3)
        command.process.kill()
        history = server.history()
    assert main(["convert", str(out), "-o", str(tmp_path / "recovered")]) == 0
    scene, run = result(tmp_path / "recovered")
    assert scene.frames == 11
    assert worst_error_m(scene, history) < 0.01
    assert "no known base_type" in run["repairs"][0]
    assert run["notes"] == ["Recovered 11 frames of a recording that was not finished."]
    assert scene.map


def test_no_server(tmp_path, unused_port):
    status, output = record(unused_port, tmp_path / "out", "--timeout", 0.5)
    assert status == 1
    assert output.startswith(f"error: no CARLA server answered at 127.0.0.1:{unused_port} in 0.5 s")
    assert not list(tmp_path.iterdir())


def test_ctrl_c_ends_the_wait_for_a_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(LIMIT_S)
        with recorder(silent.getsockname()[1], tmp_path / "out", "--timeout", 3600) as command, silent.accept()[0]:
            command.process.send_signal(signal.SIGINT)
            assert command.finish() == 1
    assert command.output == "error: interrupted\n"
    assert not list(tmp_path.iterdir())


def test_a_server_that_dies_before_the_hero_comes_is_not_blamed_on_the_hero_alone(tmp_path):
    with Server(Script([car(2, 30)])) as server, recorder(server.port, tmp_path, "--timeout", 4) as command:
        command.await_line("Attached")
        server.advance(1)
        server.call("test_await_call", "get_weather_parameters", 2)
        server.kill()
        assert command.finish() != 0
    assert "died or hung" in command.output


def test_no_hero_leaves_an_earlier_result_alone(tmp_path):
    (tmp_path / "run.json").write_text('{"versions": {"simreal": "0"}}')
    with Server(Script([car(2, 30)], synchronous=False)) as server:
        status, output = record(server.port, tmp_path, "--timeout", 2, "--overwrite")
    assert status == 2
    assert "has the role name hero" in output
    assert "vehicle.tesla.model3 (id 2)" in output
    assert [entry.name for entry in tmp_path.iterdir()] == ["run.json"]


def test_a_version_mismatch_is_caught_before_the_world_is_asked_for(tmp_path):
    with Server(traffic(version="0.9.15")) as server:
        status, output = record(server.port, tmp_path)
        assert set(server.state()["calls"]) == {"version", "test_state"}
    assert status == 1
    assert "version 0.9.15 but the carla package is 0.9.16" in output


def test_a_build_from_source_is_known_by_its_commit(tmp_path):
    with Server(traffic(version="294096eb1-dirty", synchronous=False)) as server:
        assert record(server.port, tmp_path / "release", "--seconds", 0.1)[0] == 0
    with Server(traffic(version="784d9b9f")) as server:
        status, output = record(server.port, tmp_path / "other")
    assert status == 1
    assert "PythonAPI/carla/dist" in output
    assert "pip install carla==784d9b9f" not in output


def test_a_missing_wheel_is_one_line(tmp_path, unused_port):
    # An entry of None is how Python marks a module as not importable.
    code = "import sys; sys.modules['carla'] = None; from bridge.cli import main; sys.exit(main())"
    arguments = ["record", "-o", tmp_path, "--port", str(unused_port)]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "pip install carla" in line


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"traffic": 3}, "needs --tick"),
        ({"traffic": -1, "tick": True}, "traffic must be"),
        ({"save_images": True, "rig": "front"}, "needs --tick"),
        ({"timeout": float("nan")}, "timeout must be"),
        ({"port": 70000}, "port must be"),
        ({"seed": -1}, "seed must be"),
        ({"fps": 0}, "fps must be"),
        ({"seconds": 1e9}, "over the limit"),
    ],
)
def test_bad_options_are_refused_before_connecting(tmp_path, unused_port, options, words):
    with pytest.raises(bridge.InputError, match=words):
        bridge.record(tmp_path / "out", **{"port": unused_port} | options)
    assert not list(tmp_path.iterdir())
