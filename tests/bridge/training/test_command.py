import pytest
import yaml

from bridge.cli import main
from generator.settings import find_model
from tests.bridge.training.support import write_drive


def recipe(folder, data, **shape):
    """Two steps of the draft model at a small size."""
    stage = {"name": "tune", "trains": "everything", "schedule": {"steps": 2, "learning_rate": 1e-4}}
    stage |= {"batches": [{"clips": 6, "frames": 1} | shape], "data": [name for name in data if name != "unused"]}
    content = {"model": {"extends": "draft", "size": [64, 32]}, "data": data, "stages": [stage]}
    (folder / "tune.yaml").write_text(yaml.safe_dump(content))
    return ["train", str(folder / "tune.yaml"), "-o", str(folder / "run")]


def test_mixed_camera_counts_train_past_a_corrupt_picture_and_the_model_knows_its_rigs(tmp_path, capsys, caplog):
    for file in write_drive(tmp_path / "logs").glob("sweeps/CAM_BACK/*"):
        file.write_bytes(file.read_bytes()[:300])
    data = {
        "both": {"kind": "nuscenes", "path": "logs", "fps": 5},
        "front": {"kind": "nuscenes", "path": "logs", "cameras": ["CAM_FRONT"]},
        "unused": {"kind": "waymo", "path": "not here"},
    }
    assert main(recipe(tmp_path, data)) == 0
    assert "sweeps/CAM_BACK/CAM_BACK_" in capsys.readouterr().err + caplog.text
    trained = find_model(tmp_path / "run").trained
    assert [abs(camera.yaw_deg) for camera in trained.rigs["both"]] == [0, 180]
    assert [camera.fov_deg for camera in trained.rigs["front"]] == [77.3]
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
