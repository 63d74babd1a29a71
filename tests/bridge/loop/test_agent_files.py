"""Agent files as people lay them out and save them."""

import json
import signal

import pytest

import bridge
from bridge.loop.agents.pilot import Pilot
from tests.bridge.batch.support import has_ended, in_background, wait_until
from tests.bridge.loop.support import CountingModel, agent_file, scenario


def answer_of(file, seed=0):
    with Pilot(file) as pilot:
        pilot.load(seed)
        answer = pilot.act(None)
        pilot.close()
    return answer, pilot.files


@pytest.mark.parametrize(
    ("folder", "packages", "line"),
    [
        ("team_code", [], "from team_code.gains import STEER"),
        ("my agents (v2.1)", [], "from .gains import STEER"),
        ("json", [""], "from .gains import STEER"),
        ("team/driving", ["", ".."], "from ..driving.gains import STEER; import team.driving"),
    ],
)
def test_a_file_imports_its_neighbours_also_as_a_package(tmp_path, folder, packages, line):
    (home := tmp_path / folder).mkdir(parents=True)
    for package in packages:
        (home / package / "__init__.py").touch()
    text = f"# Größe\r\n{line}\r\ndef act(seen):\r\n    print('é')\r\n    return {{'steer': STEER}}\r\n"
    (file := home / "my agent.PY").write_bytes(text.encode("utf-8-sig"))
    gains = agent_file(home, "STEER = 0.25", "gains.py")
    answer, files = answer_of(file)
    assert answer.steer == 0.25 and {file, gains} <= set(files)


def test_torch_is_seeded_wherever_the_agent_first_imports_it(tmp_path):
    torch = pytest.importorskip("torch")
    file = agent_file(tmp_path, "def act(seen):\n    import torch\n    return {'steer': torch.rand(1)}")
    assert answer_of(file, 7)[0].steer == torch.rand(1, generator=torch.Generator().manual_seed(7)).item()


def test_a_config_with_more_after_a_plus_reaches_the_agent_whole_and_its_file_is_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "c++.json").write_text("{}")
    agent = type("Agent", (), {"reset": lambda _, told: given.append(told.config), "act": lambda *_: {}})
    options, given = {"agent": agent, "model": CountingModel(), "rig": "front", "seconds": 0.1}, []
    bridge.drive(scenario(tmp_path), "out", agent_config="c++.json+weights/a.pth+name", **options)
    run = json.loads((tmp_path / "out/run.json").read_text())
    assert str(given[0]) == run["settings"]["agent_config"] == f"{config}+weights/a.pth+name"
    assert str(config) in run["inputs"]
    with pytest.raises(bridge.InputError, match=r"lost\.json\+name: no such file"):
        bridge.drive(scenario(tmp_path), "other", agent_config="lost.json+name", **options)


def test_ctrl_c_in_the_middle_of_a_run_leaves_no_file_and_no_process(tmp_path):
    text = f"import time\ndef act(seen):\n    if seen.step > 1:\n        open({str(tmp_path / 'begun')!r}, 'w')\n"
    agent = agent_file(tmp_path, text + "        time.sleep(1000)\n    return {}")
    options = "--agent", agent, "--model", "preview", "--rig", "front"
    with in_background("drive", "cut_in", "-o", tmp_path / "out", *options) as job:
        wait_until((tmp_path / "begun").exists)
        children = job.children()
        job.send_signal(signal.SIGINT)
        assert job.wait(60) == 1 and "Traceback" not in job.stdout.read()
    assert all(map(has_ended, children)) and sorted(path.name for path in tmp_path.iterdir()) == ["agent.py", "begun"]
