"""`render --shift` and `drive` with the shipped model that takes points."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import bridge
import generator
from bridge.cli.app import app
from bridge.loop import Control
from bridge.loop.episode import Episode
from bridge.loop.opening import open_simulator
from bridge.points import NoPoints, PointProjector, open_world
from bridge.points.previews import Film
from bridge.points.recordings import read_depth
from bridge.sources.datasets.videos.decoding import read_frames
from generator.errors import InputError
from generator.sampling.depth import stream_rgbd
from generator.settings import find_model
from tests.bridge.points.support import psnr, write_lidar_drive

SIZE = (224, 128)


@pytest.fixture(scope="module")
def model():
    return generator.load("draft-shift", "cpu")


@pytest.fixture(autouse=True)
def _no_gpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


def video(folder, frame):
    return read_frames(folder / "video" / "CAM_FRONT.mp4", [frame])[0]


def test_a_shift_gives_the_view_from_there_with_its_depth_and_labels(stored, tmp_path):
    result = CliRunner().invoke(app, ["render", str(stored), "--shift", "2", "-o", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    run, before = json.loads((tmp_path / "out" / "run.json").read_text()), bridge.load(stored)
    assert (run["model"], run["shift_m"], run["points"], run["depth"]) == (
        "draft-shift",
        2,
        "depth",
        "made by the model",
    )
    after = bridge.load(tmp_path / "out")
    np.testing.assert_allclose(
        (np.linalg.inv(before.ego.matrices()) @ after.ego.matrices())[:, :3, 3] - (0, 2, 0), 0, atol=1e-6
    )
    others = ~before.boxes.is_ego
    np.testing.assert_array_equal(after.boxes.pose.position[others], before.boxes.pose.position[others])

    plain = bridge.render(stored, tmp_path / "plain", model="draft", shift=2)
    assert plain["points"] is None
    assert any("only the layout is shifted" in warning for warning in plain["warnings"])
    assert not (tmp_path / "plain" / "depth").exists()
    _, (truth,), (true_depth,) = Film(before, SIZE, 2).take(8)
    assert psnr(video(tmp_path / "out", 8), truth) > psnr(video(tmp_path / "plain", 8), truth) + 3
    depth, near = read_depth(tmp_path / "out" / "depth" / "CAM_FRONT" / "000008.png"), true_depth < 80
    assert np.median(np.abs(depth[near] / true_depth[near] - 1)) < 0.1
    assert str(stored / "video" / "CAM_FRONT.mp4") in run["inputs"]


def test_depth_that_a_model_made_is_not_taken_for_measured(stored, tmp_path, model):
    assert not bridge.render(stored, tmp_path / "made", model=model, shift=1, seconds=0.1)["warnings"]
    again = bridge.render(tmp_path / "made", tmp_path / "again", model=model, shift=1)
    fit = bridge.reconstruct(tmp_path / "made", tmp_path / "fit", size=(32, 20), steps=0, min_psnr=0, language=False)
    assert again["points"] == fit["reconstruction"]["source"] == "model_depth"
    assert all("made by a model, not measured" in run["warnings"][0] for run in (again, fit))
    bridge.render(write_lidar_drive(tmp_path / "drive"), tmp_path / "unshifted", model=model, seconds=0.1)
    assert open_world(bridge.load(tmp_path / "unshifted"), SIZE).kind == "lidar"


def test_without_points_auto_shifts_the_layout_and_a_model_that_needs_them_refuses(tmp_path, model):
    options = {"rig": "front", "seconds": 0.1, "shift": -1}
    assert bridge.render("cut_in", tmp_path / "auto", **options)["model"] == "draft"
    with pytest.raises(NoPoints, match="cut_in: model draft-shift needs points, but the source has no LiDAR or depth"):
        bridge.render("cut_in", tmp_path / "out", model="draft-shift", **options)
    assert not (tmp_path / "out").exists()
    with pytest.raises(NoPoints, match="draft-shift needs points, but the source has no LiDAR"):
        Episode(open_simulator("cut_in", rig="front", seconds=0.2), model)
    with pytest.raises(InputError, match="hold no points"):
        model.generate(bridge.project(bridge.load("cut_in", rig="front", seconds=0.1), SIZE))


def test_a_shift_neither_replaces_its_source_nor_starts_from_its_video(stored, tmp_path):
    for source in (stored, stored / "scene"):
        with pytest.raises(InputError, match="holds the source"):
            bridge.render(source, stored, shift=2, overwrite=True)
    for video in (stored, stored / "video"):
        with pytest.raises(InputError, match="--video: the recorded pictures were not taken from the shifted path"):
            bridge.render(stored, tmp_path, shift=2, video=video)


def test_lidar_serves_another_rig_and_recorded_pictures_are_refused(tmp_path, model):
    source = write_lidar_drive(tmp_path / "drive")
    run = bridge.render(source, tmp_path / "out", model=model, rig="front", shift=1, seconds=0.2)
    assert (run["points"], bridge.load(tmp_path / "out").captures) == ("lidar", None)
    with pytest.raises(InputError, match="--reference: the recorded pictures were not taken from the shifted path"):
        bridge.render(source, tmp_path / "other", model=model, shift=1, reference="recorded")
    run = bridge.drive(source, tmp_path / "driven", agent=lambda _: Control(), model=model, rig="front", seconds=0.2)
    assert run["points"] == "lidar"
    assert bridge.drive(tmp_path / "driven", tmp_path / "again", replay=True)["same_score"]


def test_an_agent_that_steers_away_sees_the_recorded_world_from_there(stored, model):
    episode = Episode(open_simulator(stored), model)
    step = episode.reset()
    for _ in range(8):
        step = episode.step(Control(steer=-0.5))
    frame, recorded = step.observation.truth.frame, bridge.load(stored)
    ego_from_driven = np.linalg.inv(recorded.world_from_ego(8)) @ frame.world_from_ego
    assert ego_from_driven[1, 3] > 1
    camera = recorded.rig.cameras[0]
    camera.ego_from_camera[:] = ego_from_driven @ camera.ego_from_camera
    truth, unmoved = Film(recorded, SIZE).take(8)[1][0], Film(bridge.load(stored), SIZE).take(8)[1][0]
    picture = step.observation.frames["CAM_FRONT"]
    assert psnr(picture, truth) > psnr(picture, unmoved) + 3


def test_depth_comes_with_the_frames_that_generate_gives(stored, model):
    scene = bridge.load(stored)
    source = PointProjector(scene, open_world(scene, SIZE), SIZE)
    _, pictures, true_depth = Film(scene, SIZE).take(0)
    frames, depth = map(np.concatenate, zip(*stream_rgbd(model, source, seed=3, reference=pictures[None]), strict=True))
    np.testing.assert_array_equal(frames, model.generate(source, 3, reference=pictures[None]))
    assert depth.shape == frames.shape[:-1] == (9, 1, 128, 224)
    near = true_depth < 30
    assert np.median(np.abs(depth[:2, near] / true_depth[near] - 1), axis=1).max() < 0.1
    larger = PointProjector(scene, open_world(scene, (448, 256)), (448, 256)).window(0, 1)
    assert [part.shape[:4] for part in next(stream_rgbd(model, larger))] == [(1, 1, 256, 448)] * 2
    with pytest.raises(InputError, match="makes no depth"):
        next(stream_rgbd(generator.load("draft", "cpu"), source))


def test_the_models_files_take_at_most_20_megabytes():
    assert sum(file.stat().st_size for file in find_model("draft-shift").checkpoint.parent.iterdir()) <= 20e6
