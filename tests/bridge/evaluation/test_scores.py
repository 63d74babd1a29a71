"""`eval model` and `eval videos`."""

import json

import numpy as np
import pytest

import generator
from bridge.cli import main
from bridge.evaluation.model import evaluate_model
from bridge.evaluation.videos import evaluate_videos
from bridge.sources.datasets.videos.decoding import read_frames
from generator.errors import InputError
from generator.evaluation import backbones
from generator.settings import find_model
from tests.bridge.builders import scene_of
from tests.bridge.evaluation.films import panning, write_rendered, write_video
from tests.bridge.sources.datasets.nuscenes import drive
from tests.generator.evaluation.thumbnails import THUMBNAILS

SHORT = {"frames": 4, "video_frames": 4, "backbone": THUMBNAILS}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for seed, (name, frames) in enumerate({"val/a": 20, "val/b": 20, "val/c": 20, "val/d": 5, "train/e": 20}.items()):
        write_video(folder / f"{name}.mp4", panning(frames, seed))
    return folder


class Oracle:
    """A model that knows every real clip by its first frames, and continues it `late` frames late."""

    config, size, preset, accelerate = find_model("draft"), (448, 256), "exact", ()

    def __init__(self, data, late=0):
        self._clips = [np.array(read_frames(data / f"val/{name}.mp4", range(10), self.size)) for name in "abc"]
        self._late = late

    def warnings(self, conditions):
        return []

    def generate(self, conditions, seed, reference):
        (clip,) = (clip for clip in self._clips if np.array_equal(clip[:3], reference[:, 0]))
        return np.concatenate([0 * clip[:3], clip[3 + self._late : len(conditions) + self._late]])[:, None]


def values(result):
    return [score["value"] for score in result["scores"].values()]


def counts(result):
    return [(score["real"], score["generated"]) for score in result["scores"].values()]


def test_a_model_that_makes_the_real_frames_scores_zero(data):
    result = evaluate_model(data, model=Oracle(data), images=7, clips=3, **SHORT)
    assert values(result) == pytest.approx([0, 0], abs=1e-6)
    assert counts(result) == [(7, 7), (3, 3)]
    assert min(values(evaluate_model(data, model=Oracle(data, late=1), **SHORT))) > 0.01


def test_short_scenes_and_too_few_samples_are_named(data):
    result = evaluate_model([data, data], model=Oracle(data), protocol="reference", **SHORT)
    assert counts(result) == [(12, 12), (3, 3)]
    assert [entry["scene"][-1] for entry in result["skipped"]] == ["d"]
    for words in ("only 5 of the first 7 frames", "3 of the 480 clips", "image FD is inflated", "no boxes, map"):
        assert any(words in warning for warning in result["warnings"]), words
    with pytest.raises(InputError, match=r"no scene of the 4 gives a clip.* of the first 35 frames"):
        evaluate_model(data, model="draft", protocol="reference", backbone=THUMBNAILS)


def test_the_draft_model_on_two_data_sets_with_different_rigs(data, tmp_path):
    drive.write(tmp_path)
    model = generator.load("draft")
    first, again = (evaluate_model([tmp_path, data / "val/a.mp4"], model=model, split="all", **SHORT) for _ in range(2))
    views = sorted(clip["views"] for clip in first["clips"])
    assert views[0] == 1 < views[1]
    assert counts(first) == [(4 * sum(views),) * 2, (sum(views),) * 2]
    assert values(first) == values(again)
    assert min(values(first)) > 0


def test_rendered_folders_count_without_their_surround_videos(data, tmp_path):
    for name in "abc":
        frames = np.array(read_frames(data / f"val/{name}.mp4", range(20)))
        write_rendered(tmp_path / "batch" / name, scene_of(frames=20), frames[:, None])
    options = {"backbone": THUMBNAILS, "video_frames": 4}
    same = evaluate_videos(data, tmp_path / "batch", split="val", skip=5, frames=10, **options)
    assert counts(same) == [(30, 30), (6, 6)]
    other = evaluate_videos(data / "train", tmp_path / "batch/a", **options)
    assert counts(other) == [(20, 20), (5, 5)]
    assert values(same)[0] < values(other)[0] / 5


def test_the_command_prints_a_table_and_replaces_only_its_own_results(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(backbones, "image_backbone", lambda *_: THUMBNAILS)
    command = ["eval", "videos", str(data / "val"), str(data / "train"), "--backbone", "thumbnails", "-o"]
    file = tmp_path / "scores.json"
    assert main([*command, str(file)]) == 0
    assert counts(json.loads(file.read_text())) == [(65, 20), (3, 1)]
    last = capsys.readouterr().out.splitlines()[-1]
    assert " ".join(last.split()) == "video FD thumbnails over time - 3 1 too few samples"
    before = file.read_bytes()
    assert main([*command, str(file)]) == 2
    assert main([*command, str(file), "--overwrite", "--skip", "99"]) == 2
    assert file.read_bytes() == before
    assert main([*command, str(file), "--overwrite", "--skip", "1"]) == 0
    assert file.read_bytes() != before
    (notes := tmp_path / "notes.json").write_text("{}")
    assert main([*command, str(notes), "--overwrite"]) == main([*command, str(notes / "below.json")]) == 2
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["notes.json", "scores.json"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clips", "0"], "--clips: must be a whole number of at least 1"),
        (["--frames", "8"], "8 frames are fewer than --video-frames, 16"),
        (["--split", "test"], "has no scene in the split 'test'"),
        (["--fps", "0"], "fps must be above 0"),
    ],
)
def test_bad_options_are_refused_before_anything_is_loaded(data, tmp_path, capsys, options, message):
    assert main(["eval", "model", str(data), "--model", "draft", "--backbone", str(tmp_path), *options]) == 2
    assert message in capsys.readouterr().err
