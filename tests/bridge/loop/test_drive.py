"""`simreal drive` and `simreal batch drive`, as a user runs them."""

import shutil
import subprocess
import sys
import threading
from dataclasses import replace

import imageio.v3 as imageio
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

import bridge
import generator
from bridge import AgentError, InputError
from bridge.projection import Projector
from tests.bridge.batch.support import has_ended, in_background, jobs_in, simreal, wait_until
from tests.bridge.loop.support import CountingModel, agent_file, read, scenario
from tests.bridge.sources.builders import start
from tests.generator import goldens

SMALL = ("--model", "preview", "--rig", "front")
CRASH = {"Ego": start(100), "Parked": start(107.5, 0)}


def test_a_run_is_stored_and_replays_to_the_same_result_without_torch(tmp_path, capsys, monkeypatch):
    text = """
        import random
        from helper import STEER

        control_hz = 20
        rig = [{"name": "nose", "width": 320, "height": 200, "fov_deg": 90, "position": [2, 0, 1.4]}]

        def act(seen):
            print("chatter")
            assert seen.frames["nose"].shape == (256, 448, 3)
            return {"throttle": 2 * random.random(), "steer": STEER}
    """
    agent_file(tmp_path, text, "my agent.py"), agent_file(tmp_path, "STEER = 0.1", "helper.py")
    scenario(tmp_path, seconds=0.6, init=CRASH)
    monkeypatch.chdir(tmp_path)
    for out, seed in [("a", 3), ("b", 3), ("c", 4)]:
        assert simreal("drive", "scenario.xosc", "-o", out, "--agent", "my agent.py", "--seed", seed, *SMALL[:2]) == 0
    assert "collision with Parked" in capsys.readouterr().out
    a, b, c = (pq.read_table(tmp_path / out / "scene/controls.parquet") for out in "abc")
    assert a == b != c and a["frame_age_s"].to_pylist() == [0, 0.05] * 6 + [0]
    run = read(tmp_path / "a", "run.json")
    assert {str(tmp_path / "my agent.py"), str(tmp_path / "helper.py")} < set(run["inputs"])
    assert (run["frames"], run["control_hz"], run["model"]) == (7, 20, "preview") and "clipped" in run["warnings"][0]
    assert len(imageio.imread(tmp_path / "a/video/nose.mp4", plugin="FFMPEG")) == bridge.load("a").frames == 7

    code = "import sys; from bridge.cli import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    command = [sys.executable, "-c", code, "drive", ".", "--replay", "-o", "../again"]
    assert "the same as" in subprocess.run(command, cwd="a", check=True, capture_output=True, text=True).stdout
    for name in ("score.json", "scene/ego.parquet", "scene/boxes.parquet", "scene/controls.parquet", "surround.mp4"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "again" / name).read_bytes()

    scenario(tmp_path, seconds=0.6)
    with pytest.raises(InputError, match=r"scenario\.xosc: is not as it was"):
        bridge.drive("a", "changed", replay=True)
    (tmp_path / "scenario.xosc").unlink()
    with pytest.raises(InputError, match="its source is gone"):
        bridge.drive("a", "changed", replay=True)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (agent.py, line 5)"),
        ("{'steer': float('nan')}", "NaN for steer"),
        ("sys.exit(0)", "SystemExit"),
        ("os.kill(os.getpid(), 9)", "its process died (signal 9"),
        ("ctypes.PyDLL(None).sleep(1000)", "timed out, giving no answer within 2 s"),
    ],
)
def test_a_failing_agent_ends_its_run_with_the_cause_and_the_frames_so_far(tmp_path, capsys, fault, words):
    text = f"import ctypes, os, sys\ndef act(seen):\n    if seen.step < 3:\n        return {{}}\n    return {fault}"
    out, limit = tmp_path / "out", 2 if "sleep" in fault else 60
    options = "--agent", agent_file(tmp_path, text), "--agent-timeout", limit
    assert simreal("drive", scenario(tmp_path), "-o", out, *options, *SMALL) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("error: the agent failed at 0.3 s") and words in last
    assert words in read(out, "score.json")["ending"] and words in read(out, "run.json")["agent_error"]
    assert len(imageio.imread(out / "surround.mp4", plugin="FFMPEG")) == bridge.load(out).frames == 4
    assert not [child for child in psutil.Process().children() if "agents.worker" in " ".join(child.cmdline())]


def test_an_object_that_hangs_is_left_behind_and_its_run_replays(tmp_path):
    release, model = threading.Event(), CountingModel(lag=2)

    def hangs(seen):
        seen.ego.position[:] = 0
        return {} if seen.step < 2 else release.wait()

    with pytest.raises(AgentError, match=r"at 0\.2 s: it timed out"):
        bridge.drive(scenario(tmp_path), tmp_path / "out", agent=hangs, model=model, agent_timeout=1, rig="front")
    release.set()
    assert list(bridge.load(tmp_path / "out").ego.position[:, 0]) == [100, 101, 102]
    again = bridge.drive(tmp_path / "out", tmp_path / "again", replay=True, model=model)
    assert again["same_score"] and again["frames"] == 3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a process with its parent")
def test_a_hung_agent_does_not_outlive_a_killed_run(tmp_path):
    text = f"import ctypes\nopen({str(tmp_path / 'begun')!r}, 'w')\nctypes.PyDLL(None).sleep(1000)"
    with in_background("drive", "cut_in", "-o", tmp_path / "out", "--agent", agent_file(tmp_path, text), *SMALL) as job:
        wait_until((tmp_path / "begun").exists)
        (worker,) = job.children()
    wait_until(lambda: has_ended(worker))


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("def act(seen:\n", (), "agent.py: line 1: not valid Python"),
        ("\nimport missing_module", (), "No module named 'missing_module' (agent.py, line 2)"),
        ("def drive(seen): ...", (), "defines neither a function act"),
        ("rig = 'av2'\ndef act(seen): ...", (), "--rig cannot be given"),
        ("", ("--control-hz", 15), "15 Hz is not a whole multiple"),
        ("", ("--agent-timeout", 0), "--agent-timeout"),
        ("", ("--agent", "nobody"), "pixel_brake, route_follower)"),
        ("", ("--replay",), "either an agent"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(tmp_path, capsys, text, options, words):
    agent = agent_file(tmp_path, text)
    assert simreal("drive", "cut_in", "-o", tmp_path / "out", "--agent", agent, *SMALL, *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and list(tmp_path.iterdir()) == [agent]


def test_a_batch_goes_on_past_a_failing_agent_and_is_redone_when_the_agent_changes(tmp_path, capsys):
    shutil.move(scenario(tmp_path, seconds=0.5, init=CRASH), tmp_path / "crash.xosc")
    shutil.move(scenario(tmp_path, seconds=0.5), tmp_path / "free.xosc")
    text = "def act(seen):\n    return {'brake': 0 / (len(seen.truth.frame.boxes) + seen.step != %d)}"
    agent, out = agent_file(tmp_path, text % 7), tmp_path / "out"
    command = "batch", "drive", tmp_path / "*.xosc", "-o", out, "--agent", agent, "-j", 1, *SMALL

    assert simreal(*command) == 1
    crash, free = jobs_in(out).values()
    assert (crash["status"], crash["fault"], free["status"]) == ("failed", "agent", "done")
    assert bridge.load(out / crash["folder"]).frames == 6
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows[1][:4] == ["free_front_seed-0", "100.0", "100%", "0"] and "ZeroDivisionError:" in rows[2]

    assert simreal(*command) == 1
    assert [job["reused"] for job in jobs_in(out).values()] == [False, True]
    agent_file(tmp_path, text % 9)
    assert simreal(*command) == 0
    assert [(job["reused"], job["score"]["driving_score"]) for job in jobs_in(out).values()] == [
        (False, 60),
        (False, 100),
    ]


def test_the_streaming_model_lags_five_frames_and_its_video_keeps_step_with_the_scene(samples, tmp_path):
    model, seen = generator.load(goldens.write_golden_model(samples, "streaming", tmp_path)), []
    lag = model.config.sampling.lag
    options = {"agent": lambda one: seen.append(one) or {"steer": 0.3}, "model": model, "seed": 2}
    run = bridge.drive("cut_in", tmp_path / "out", rig="front", seconds=0.8, **options)
    assert lag == 5 and run["frames"] == 8
    assert [(one.frame_index, one.frame_age_s) for one in seen] == [(max(n - 5, 0), min(n, 5) / 10) for n in range(8)]

    # The same pictures, from the stored scene alone.
    projector, stepper = Projector(bridge.load(tmp_path / "out"), model.size), model.stepper(seed=2)
    said = run["prompts"]["CAM_FRONT"]
    made = []
    for frame in [0] * lag + list(range(8)):
        text = [one["text"] for one in said if one["frame"] <= frame][-1]
        made.append(stepper.step(replace(projector.window(frame, frame + 1), prompts=((text,),))))
    expected = np.array([one.images[0] for one in [*made, *stepper.drain()] if one][lag:], float)
    assert np.array_equal(seen[7].frames["CAM_FRONT"], expected[2])
    stored = imageio.imread(tmp_path / "out/video/CAM_FRONT.mp4", plugin="FFMPEG")
    assert np.abs(stored[:, None] - expected).mean(axis=(2, 3, 4)).argmin(axis=1).tolist() == list(range(8))
