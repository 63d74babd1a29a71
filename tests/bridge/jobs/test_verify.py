import json

import numpy as np
import pytest

import bridge
import generator
from bridge.evaluation.adherence import Judge, read_judge_config
from bridge.labels import camera_labels
from bridge.scene.folder import write_scene
from generator.evaluation.detections import Detections
from tests.bridge.batch.support import jobs_in, simreal
from tests.bridge.builders import box, scene_of, straight_road

SCENE = scene_of([box(12, 2, track="left"), box(12, -3, track="right")], straight_road())


@pytest.fixture(scope="module")
def draft():
    return generator.load("draft")


@pytest.fixture
def source(tmp_path):
    write_scene(SCENE, tmp_path / "source")
    return tmp_path / "source"


def judge_that_finds(*counts):
    """So many of the scene's two cars, in one attempt after another."""
    table, left = camera_labels(SCENE, (1000, 1000)), list(counts)
    cars = np.column_stack([table[side] for side in ("x_min", "y_min", "x_max", "y_max")]) / 1000

    def detect(pictures):
        count = left.pop(0)
        return [Detections(cars[:count], np.ones(count), np.array(["car"] * count, object))]

    return Judge(read_judge_config(), detect)


def stored(folder):
    return json.loads((folder / "adherence.json").read_text())


def test_a_flagged_clip_is_made_again_until_it_passes(source, draft, tmp_path):
    judge = judge_that_finds(0, 2)
    run = bridge.render(source, tmp_path / "out", model=draft, seed=7, detector=judge, min_adherence=0.9, retries=5)
    assert [(tried["seed"], tried["score"]) for tried in run["attempts"]] == [(7, 0), (1_000_007, 1)]
    assert (run["seed"], stored(tmp_path / "out")["flagged"], run["warnings"]) == (1_000_007, False, [])


def test_if_none_passes_the_best_is_kept_and_its_seed_gives_the_same_video(source, draft, tmp_path):
    out, judge = tmp_path / "out", judge_that_finds(0, 1, 0)
    run = bridge.render(source, out, model=draft, detector=judge, min_adherence=0.9, retries=2)
    assert (run["seed"], len(run["attempts"])) == (1_000_000, 3)
    assert (stored(out)["score"], stored(out)["flagged"]) == (pytest.approx(2 / 3, abs=1e-3), True)
    assert "flagged: its adherence is 0.67, below 0.9" in run["warnings"][-1]
    assert sorted(entry.name for entry in out.iterdir()) == sorted([*run["files"], "run.json"])
    for seed in (0, run["seed"]):
        bridge.render(source, tmp_path / str(seed), model=draft, seed=seed)
        is_same = (tmp_path / str(seed) / "surround.mp4").read_bytes() == (out / "surround.mp4").read_bytes()
        assert is_same == (seed == run["seed"])


def test_a_retry_reads_the_footage_again(source, draft, tmp_path):
    bridge.convert(source, tmp_path / "preview", to="preview")
    judge = judge_that_finds(0, 2)
    run = bridge.render(source, tmp_path / "out", model=draft, video=tmp_path / "preview", detector=judge, retries=1)
    assert [tried["flagged"] for tried in run["attempts"]] == [True, False]


def test_a_new_video_does_not_inherit_the_old_verdict(source, draft, tmp_path):
    bridge.render(source, tmp_path / "out", model=draft, detector=judge_that_finds(2))
    assert stored(tmp_path / "out")["score"] == 1
    bridge.render(source, tmp_path / "out", model=draft, seed=1, overwrite=True)
    assert not (tmp_path / "out/adherence.json").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_adherence": 70}, "--min-adherence: must be from 0 to 1"),
        ({"min_adherence": float("nan")}, "--min-adherence: must be from 0 to 1"),
        ({"verify_every": 1.5}, "--verify-every: must be a whole number"),
        ({"retries": -1}, "--retries: must be from 0 to 100"),
        ({"detector": "missing.yaml"}, "missing.yaml"),
        ({"preset": "quick"}, "'quick' is not one of exact, fast"),
        ({"accelerate": ["jit"]}, "'jit' is not one of compile, graphs, fp8"),
    ],
)
def test_bad_options_leave_no_folder(source, tmp_path, options, message):
    with pytest.raises(bridge.InputError, match=message):
        bridge.render(source, tmp_path / "out", model="draft", **options)
    with pytest.raises(bridge.InputError, match=message):
        bridge.run_batch("render", [source], tmp_path / "out", model="draft", **options)
    assert not (tmp_path / "out").exists()


def test_a_loaded_model_is_not_passed_off_as_another_preset(source, draft, tmp_path):
    with pytest.raises(bridge.InputError, match="keeps its own preset"):
        bridge.render(source, tmp_path / "out", model=draft, preset="fast")


def test_a_batch_flags_and_retries_clips_that_the_real_detector_rejects(detr_weights, source, tmp_path, capsys):
    """Nothing in draft video scores 1, least of all in 64 pixels."""
    (detector := tmp_path / "small.yaml").write_text("input_px: 64\n")
    options = ["--model", "draft", "--detector", detector, "--min-adherence", 1, "--retries", 1, "--seed", 3]
    for result in ("done", "up to date"):
        assert simreal("batch", "render", source, "-o", tmp_path / "out", *options) == 0
        ((name, job),) = jobs_in(tmp_path / "out").items()
        assert (job["seed"], job["tried_seeds"], job["adherence"]["flagged"]) == (3, [3, 1_000_003], True)
        assert job["adherence"]["score"] == stored(tmp_path / "out" / name)["score"]
        printed = capsys.readouterr().out
        assert all(text in printed for text in (f"{name}  {result}", "(flagged)", "; 1 flagged"))
    detector.write_text("input_px: 96\n")
    simreal("batch", "render", source, "-o", tmp_path / "out", *options)
    assert not jobs_in(tmp_path / "out")[name]["reused"]
