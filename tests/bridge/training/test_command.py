import json
from pathlib import Path

import pytest
import yaml

import bridge
from bridge.cli import main
from generator.settings import find_model
from tests.bridge.training.support import write_drive


def recipe(folder, data, workers=0, **shape):
    """Two steps of the draft model at a small size."""
    stage = {"name": "tune", "trains": "everything", "schedule": {"steps": 2, "learning_rate": 1e-4}}
    stage |= {"batches": [{"clips": 6, "frames": 1} | shape], "data": [name for name in data if name != "unused"]}
    content = {"model": {"extends": "draft", "size": [64, 32]}, "data": data, "stages": [stage], "workers": workers}
    (folder / "tune.yaml").write_text(yaml.safe_dump(content))
    return ["train", str(folder / "tune.yaml"), "-o", str(folder / "run")]


def test_a_worker_feeds_mixed_rigs_past_corrupt_pictures_and_the_model_knows_the_rigs(tmp_path, capsys, caplog):
    damaged = set(write_drive(tmp_path / "logs").glob("sweeps/CAM_BACK/*"))
    for file in damaged:
        file.write_bytes(file.read_bytes()[:300])
    data = {
        "both": {"kind": "nuscenes", "path": "logs", "fps": 5, "weight": 3},
        "front": {"kind": "nuscenes", "path": "logs", "cameras": ["CAM_FRONT"]},
        "unused": {"kind": "waymo", "path": "not here"},
    }
    assert main(recipe(tmp_path, data, workers=1)) == 0
    # At 5 frames a second there are six clips, each drawn in turn.
    said, listed = capsys.readouterr().err or caplog.text, json.loads((tmp_path / "run/unreadable.json").read_text())
    shown = bridge.load(tmp_path / "logs", fps=5).captures.pictures.flat
    assert set(map(Path, listed)) == damaged & {picture.file for picture in shown}
    assert f"unreadable pictures skipped: {len(listed)}," in said
    assert [said.count(file) for file in listed] == [1] * len(listed)
    trained = find_model(tmp_path / "run").trained
    assert [abs(camera.yaw_deg) for camera in trained.rigs["both"]] == [0, 180]
    assert [camera.fov_deg for camera in trained.rigs["front-2"]] == [77.3], "the draft has a front of its own"
    assert "nuscenes" in trained.rigs
    assert set(trained.fps) == {5, 10}


@pytest.mark.parametrize(
    ("keys", "shape", "message"),
    [({}, {}, "data.logs: no map in scene-0003"), ({"allow_missing": ["map"]}, {"frames": 19}, "clips of 19 frames")],
)
def test_unfit_data_is_refused_before_anything_is_written(tmp_path, capsys, keys, shape, message):
    (write_drive(tmp_path / "logs") / "maps/expansion/boston-seaport.json").unlink()
    assert main(recipe(tmp_path, {"logs": {"kind": "nuscenes", "path": "logs"} | keys}, **shape)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()
