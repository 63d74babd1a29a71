"""Whole folders of the shaded preview, in which a stand-in for the detector finds cars by their blue paint."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from bridge.cli import main
from bridge.evaluation.adherence import Judge, evaluate_adherence, judge_folder, read_judge_config, run
from bridge.evaluation.adherence.config import SegmenterConfig
from bridge.evaluation.adherence.judge import in_shape
from bridge.projection.preview import Preview
from bridge.scene import load_rig
from bridge.scene.adherence_file import read_adherence
from bridge.scene.model import Origin
from generator.errors import InputError
from generator.evaluation.detections import Detections
from tests.bridge.builders import box, scene_of, straight_road
from tests.bridge.evaluation.films import write_rendered

SIZE, FRAMES = (224, 128), 20
NAME = "=cmd()<script>\x1b[2J"


def blue(picture):
    """Below the horizon."""
    red, _, blue = picture.astype(int).transpose(2, 0, 1)
    return (blue > 2 * red + 20) & (np.arange(len(picture)) > len(picture) / 2)[:, None]


def blue_cars(pictures):
    found = []
    for picture in pictures:
        patches = cv2.connectedComponentsWithStats(blue(picture).astype(np.uint8))[2][1:]
        left, top, width, height = patches[patches[:, 4] > 60, :4].T
        boxes = np.stack([left, top - height, left + width, top + 1.3 * height], axis=1) / (picture.shape[1::-1] * 2)
        found.append(Detections(boxes, np.ones(len(boxes)), np.full(len(boxes), "car", object)))
    return found


JUDGE = Judge(read_judge_config().model_copy(update={"input_px": 224}), blue_cars)


def traffic(left=range(FRAMES), right=(), **more):
    rows = [box(13, 3, track=NAME, frame=frame) for frame in left] + [box(13, -3, track="b", frame=n) for n in right]
    return scene_of(rows, straight_road(), frames=FRAMES, **more)


@pytest.fixture(scope="module")
def frames():
    """The labelled car is gone in frames 4 and 17, and frame 9 has one more."""
    preview = Preview(traffic(set(range(FRAMES)) - {4, 17}, [9]), SIZE)
    return [preview.color(frame) for frame in range(FRAMES)]


@pytest.fixture
def folder(tmp_path, frames):
    return write_rendered(tmp_path / "an output", traffic(), frames)


def test_failures_are_found_in_their_frames(folder):
    (folder / "run.json").unlink()
    content = judge_folder(folder, JUDGE)
    assert content == json.loads((folder / "adherence.json").read_text())
    stored = read_adherence(folder)
    assert [(one.frame, one.kind, one.name) for one in stored.failures] == [
        (4, "missed", NAME),
        (9, "invented", None),
        (17, "missed", NAME),
    ]
    assert stored.failures[0].box[2] < SIZE[0] / 2 < stored.failures[1].box[0]
    assert (stored.score, stored.flagged, stored.flagged_frames, stored.size) == (36 / 39, False, [4, 17], SIZE)
    assert (stored.overall.road_iou, stored.overall.vehicle_iou) == (None, None)
    strict = judge_folder(folder, JUDGE, threshold=0.95)
    assert (strict["flagged"], strict["flagged_frames"]) == (True, [4, 9, 17])


def test_the_command(folder, monkeypatch, capsys):
    monkeypatch.setattr(run, "load_judge", lambda _, every, load=run.load_judge: load(JUDGE, every))
    monkeypatch.setattr(run, "refresh_report", lambda own: reported.append(read_adherence(own).pictures))
    reported, out = [], folder.parent / "result.json"
    assert main(["eval", "adherence", str(folder), "--every", "4", "--min-adherence", "0.9", "-o", str(out)]) == 0
    printed = capsys.readouterr().out
    assert "=cmd()<script>\\x1b[2J" in printed and "\x1b" not in printed
    assert "1 of 5" in printed and "Score 0.89 (flagged: below 0.9) on 5 pictures" in printed
    assert reported == [5]
    assert json.loads(out.read_text())["flagged_frames"] == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (["--every", "0"], "at least 1"),
        (["--min-adherence", "nan"], "from 0 to 1"),
        (["--detector", "x.yaml"], "x.yaml"),
    ],
)
def test_bad_options_keep_the_earlier_result(folder, option, cause, capsys):
    (folder / "adherence.json").write_text("earlier")
    assert main(["eval", "adherence", str(folder), *option]) == 2
    assert cause in capsys.readouterr().err
    assert (folder / "adherence.json").read_text() == "earlier"


def test_a_scene_without_labels_has_no_score(tmp_path, frames):
    folder = write_rendered(tmp_path / "out", traffic((), origin=Origin(absent=("boxes",))), frames)
    content = judge_folder(folder, JUDGE)
    assert (content["score"], content["flagged"], content["failures"]) == (None, False, [])
    with pytest.raises(InputError, match="has no boxes"):
        evaluate_adherence(folder, detector=JUDGE)


def test_road_and_vehicle_iou(tmp_path, frames):
    def halves(pictures, size):
        """All below the horizon is road, and all on the left a vehicle."""
        found = np.zeros((len(pictures), 2, size[1], size[0]), bool)
        found[:, 0, size[1] // 2 :] = found[:, 1, :, : size[0] // 2] = True
        return found

    config = JUDGE.config.model_copy(update={"segmenter": SegmenterConfig(model="halves", input_px=64), "every": 10})
    masks, judge = Preview(traffic(), (448, 256)).masks(0), Judge(config, blue_cars, halves)
    overall = judge_folder(write_rendered(tmp_path / "a", traffic(), frames), judge)["overall"]
    assert overall["road_iou"] == pytest.approx(2 * masks.road.mean())
    assert overall["vehicle_iou"] == pytest.approx(2 * (masks.instance > 0).mean())
    no_map = write_rendered(tmp_path / "b", replace(traffic(), map=()), frames)
    assert judge_folder(no_map, judge)["overall"]["road_iou"] is None


def test_a_stretched_video_is_judged_in_its_cameras_shape():
    portrait = next(camera for camera in load_rig("av2").cameras if camera.height > camera.width)
    assert in_shape(np.zeros((2, 256, 448, 3), np.uint8), portrait, 896).shape == (2, 896, 672, 3)


def test_a_damaged_file_is_named(tmp_path):
    assert read_adherence(tmp_path) is None
    (tmp_path / "adherence.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match=r"adherence\.json: format_version"):
        read_adherence(tmp_path)
