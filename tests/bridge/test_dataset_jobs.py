import subprocess
import sys

import imageio.v2 as imageio
import pytest

import bridge
from bridge.jobs import output
from bridge.loading import find_source
from tests.bridge.sources.datasets.nuscenes import drive


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return drive.write(tmp_path_factory.mktemp("data"), drive.tables(["scene-0003", "scene-0012"]))


def test_a_scene_must_be_chosen_among_several(root):
    with pytest.raises(bridge.InputError, match="holds 2 scenes; choose one with --scene: scene-0003, scene-0012"):
        bridge.load(root)
    with pytest.raises(bridge.InputError, match="has no scene 'x'; it has scene-0003, scene-0012"):
        bridge.load(root, scene="x")
    with pytest.raises(bridge.InputError, match="is not a data set"):
        bridge.load("cut_in", scene="x")
    assert bridge.check(root, scene="Scene-0012", seconds=0.5).frames == 5


def test_convert_keeps_the_references_and_loads_no_torch(root, tmp_path):
    script = "import sys, bridge.cli\ntry: bridge.cli.main()\nfinally: assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", script, "convert", root, "--scene", "scene-0003", "-o", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Absent from the source: map." in done.stderr
    stored, read = bridge.load(tmp_path / "out"), bridge.load(root, scene="scene-0003")
    assert (stored.captures.pictures == read.captures.pictures).all()
    assert (bridge.project(stored, (64, 32)).layout == bridge.project(read, (64, 32)).layout).all()


def test_another_rig_and_map(root, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "MAX_HASHED_BYTES", 20_000)
    road = bridge.load("cut_in", seconds=0.1).origin.files
    road = next(file for file in road if file.suffix == ".xodr")
    run = bridge.convert(root, tmp_path, scene="scene-0003", rig="waymo", map=road)
    assert run["absent"] == ["images", "lidar"]
    assert "no longer refers to the recordings" in run["notes"][-1]
    assert not (tmp_path / "scene/captures.parquet").exists()
    kinds = [run["inputs"][str(root / f"v1.0-trainval/{name}.json")][:6] for name in ("sample_data", "scene")]
    assert kinds == ["bytes:", "sha256"]


def test_render_starts_from_the_recorded_pictures(root, tmp_path):
    run = bridge.render(
        root, tmp_path, scene="scene-0003", model="draft", seconds=0.4, reference="recorded", video="recorded"
    )
    frames = imageio.mimread(tmp_path / "video/CAM_FRONT.mp4")
    fired_s = bridge.load(root, scene="scene-0003").captures.time_s[: run["sampling"]["carried_frames"], 0]
    assert len(frames) == 4
    assert [frame.mean() for frame in frames[: len(fired_s)]] == pytest.approx(20 + drive.GREY_PER_S * fired_s, abs=3)


def test_missing_pictures_are_named_before_the_model_loads(tmp_path):
    root = drive.write(tmp_path / "data", files=("samples",))
    with pytest.raises(bridge.InputError, match=r"--video: CAM_FRONT has no real picture at 0\.1 s"):
        bridge.render(root, tmp_path / "out", model="draft", video="recorded")
    with pytest.raises(bridge.InputError, match="--reference: the scene refers to no real pictures"):
        bridge.render(root, tmp_path / "out", model="draft", reference="recorded", rig="front")


def test_videos_beside_scenarios_are_no_data_set(tmp_path):
    (tmp_path / "a.mp4").touch()
    assert find_source(tmp_path) == tmp_path
    (tmp_path / "a.xosc").touch()
    with pytest.raises(bridge.InputError, match="nor is it laid out as a data set"):
        find_source(tmp_path)


def test_a_batch_has_a_job_for_each_scene(root, tmp_path):
    def run(**options):
        jobs = bridge.run_batch("convert", [root], tmp_path / "out", seconds=0.3, jobs=1, **options)["jobs"]
        return [(job["folder"], job["status"], job["reused"]) for job in jobs]

    assert run(scene="SCENE-0012") == [("scene-0012", "done", False)]
    assert run(split="val") == [("scene-0003", "done", False), ("scene-0012", "done", True)]
    for name in ("scene-0003", "scene-0012"):
        stored, read = bridge.load(tmp_path / "out" / name), bridge.load(root, scene=name, seconds=0.3)
        assert (stored.captures.pictures == read.captures.pictures).all()
    with pytest.raises(bridge.InputError, match="holds no scene of the split 'train'"):
        run(split="train")
    with pytest.raises(bridge.InputError, match="apply only to data sets"):
        bridge.run_batch("convert", ["cut_in"], tmp_path / "other", split="val")
