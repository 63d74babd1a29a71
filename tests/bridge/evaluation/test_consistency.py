import json
from dataclasses import replace

import numpy as np
import pytest

import bridge
from bridge.cli import main
from bridge.evaluation.consistency import RigComparison, evaluate_consistency
from bridge.evaluation.recordings import open_recording
from bridge.projection.preview import Preview
from bridge.scene import Rig
from bridge.scene.rig import CameraConfig
from bridge.scene.views import Views
from generator.errors import InputError
from generator.evaluation.overlaps import PATCH_PX, SIZE
from tests.bridge.builders import scene_of
from tests.bridge.evaluation.films import panning, write_rendered, write_video


def pair_rig(yaw_deg):
    cameras = (
        CameraConfig(name=name, width=448, height=256, position=(0, 0, 50), yaw_deg=yaw, fov_deg=90).build()
        for name, yaw in (("a", 0), ("b", yaw_deg))
    )
    return Rig(tuple(cameras))


def scored(scene, views, frame=0):
    comparison = RigComparison(scene.rig)
    comparison.add(views, Views(scene).world_from_ego(slice(frame, frame + 1))[0])
    return comparison.summary()["all"]


def spoilt(views):
    """Shifted and lowered are of every other view."""
    shifted, lowered = views.copy(), views.copy()
    shifted[::2], lowered[::2] = np.roll(views[::2], 60, axis=2), np.roll(views[::2], 12, axis=1)
    return {"swapped": np.roll(views, 2, axis=0), "shifted": shifted, "lowered": lowered}


def test_overlaps_are_those_worked_out_by_hand():
    whole = (SIZE[0] - PATCH_PX + 1) * (SIZE[1] - PATCH_PX + 1) / (SIZE[0] * SIZE[1])
    assert RigComparison(pair_rig(0)).pairs == {(0, 1): pytest.approx(whole)}
    # At 45 degrees each sees at most half of the other's picture.
    assert 0.3 < RigComparison(pair_rig(45)).pairs[0, 1] < 0.5 * whole
    for yaw_deg in (90, 180):
        assert RigComparison(pair_rig(yaw_deg)).summary()["no_overlap"] == [["a", "b"]]


def test_exposure_is_told_apart_from_content_and_plain_pictures_get_no_score():
    scene, picture = scene_of(rig=pair_rig(0)), panning(1)[0].repeat(4, axis=0).repeat(4, axis=1) // 2
    found = scored(scene, np.array([picture, picture + 30]))
    assert (found["match"], found["color_difference"]) == (1, pytest.approx(30))
    assert found["chance"] < 0.1
    assert scored(scene, np.array([picture, np.zeros_like(picture)]))["match"] == 0
    assert scored(scene, np.zeros((2, *picture.shape), np.uint8))["match"] is None


@pytest.mark.parametrize("source", ["nuscenes/v1.0-mini", "nuscenes_lidar", "waymo/v1"])
def test_real_pictures_agree_and_spoilt_ones_do_not(samples, source):
    recording = open_recording(samples / "data" / source)
    views = recording.read([0], SIZE)[0]
    matches = {name: scored(recording.scene, own)["match"] for name, own in {"real": views, **spoilt(views)}.items()}
    assert (real := matches.pop("real")) > 0.5
    assert max(matches.values()) < real / 2


def test_the_preview_agrees_with_itself_through_the_command_line(tmp_path, capsys):
    scene = bridge.load("crowd_at_crossing", seconds=0.1)
    views = Preview(scene).color(0)
    folder = write_rendered(tmp_path / "out put", scene, [views])
    assert main(["eval", "consistency", str(folder), "-o", str(tmp_path / "result.json")]) == 0
    result = json.loads((tmp_path / "result.json").read_text())
    assert "No overlap: CAM_FRONT_LEFT + CAM_FRONT_RIGHT" in capsys.readouterr().out
    assert len(result["pairs"]) + len(result["no_overlap"]) == 15
    matches = {name: scored(scene, own)["match"] for name, own in spoilt(views).items()}
    assert result["all"]["match"] > 0.8
    # Its horizon and kerbs are plain lines, which go on matching in the wrong view.
    assert max(matches.values()) < result["all"]["match"] - 0.4


def test_videos_need_a_rig_and_a_scenario_needs_pictures(tmp_path):
    video = write_video(tmp_path / "a.mp4", panning(3))
    with pytest.raises(InputError, match="has no calibration"):
        evaluate_consistency(video)
    with pytest.raises(InputError, match="has no camera named"):
        evaluate_consistency(video, rig=pair_rig(0))
    name = open_recording(video).scene.rig.cameras[0].name
    with pytest.raises(InputError, match="no two of its cameras overlap"):
        evaluate_consistency(video, rig=Rig((replace(pair_rig(0).cameras[0], name=name),)))
    with pytest.raises(InputError, match="has no pictures to score"):
        evaluate_consistency("cut_in")
