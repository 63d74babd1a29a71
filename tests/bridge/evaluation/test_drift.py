import json

import cv2
import numpy as np
import pytest

from bridge.cli import main
from bridge.evaluation.drift import evaluate_drift
from bridge.sources.datasets.videos.decoding import read_frames
from generator.errors import InputError
from generator.evaluation.drift import Instant, drift_curve
from tests.bridge.evaluation.films import panning, write_video
from tests.generator.evaluation.thumbnails import THUMBNAILS


def decayed(frames):
    """Ever more blurred and orange."""
    for frame, share in zip(frames, np.linspace(0.01, 1, len(frames)), strict=True):
        blurred = cv2.GaussianBlur(frame, (0, 0), 3 * share)
        yield np.clip(blurred + share * np.array([40, 10, -40]), 0, 255).astype(np.uint8)


def test_figures_worked_out_by_hand():
    black, white = (np.full((1, 8, 8, 3), level, np.uint8) for level in (0, 255))
    curve = drift_curve([Instant(0, black, black), Instant(1, white, black), Instant(2, white, white)], 2, None)
    assert [point["color_distance"] for point in curve] == pytest.approx([100, 100, 50], abs=0.01)
    assert [point["motion"] for point in curve] == pytest.approx([0, 100, 0], abs=0.01)
    red, green = (black + np.array(color, np.uint8) for color in ([200, 0, 0], [0, 90, 0]))
    curve = drift_curve([Instant(0, own, own) for own in (red, red, red // 2, green)], 2, THUMBNAILS)
    assert [point["feature_distance"] for point in curve] == pytest.approx([0, 0, 0, 1], abs=1e-9)


def test_a_decaying_drive_drifts_and_the_drive_itself_does_not(samples, tmp_path):
    # The video lasts 9 s, and is slowed down to 20.
    frames = read_frames(samples / "data/video/udacity/solidWhiteRight.mp4", range(200), (224, 128))
    steady, decaying = (
        evaluate_drift(write_video(tmp_path / f"{name}.mp4", list(own)), backbone=THUMBNAILS)
        for name, own in (("steady", frames), ("decaying", decayed(frames)))
    )
    assert (steady["seconds"], steady["warnings"], steady["curve"][-1]["time_s"]) == (20, [], pytest.approx(19.9))
    assert abs(steady["figures"]["sharpness"]["change"]) < 0.15
    assert decaying["figures"]["sharpness"]["change"] < -0.5
    for name in ("color_distance", "feature_distance"):
        assert decaying["figures"][name]["last"] > 5 * steady["figures"][name]["last"]
    assert (np.diff([point["color_distance"] for point in decaying["curve"][4::6]]) > 0).all()


def test_a_video_that_freezes_loses_its_motion(tmp_path, capsys):
    video = write_video(tmp_path / "frozen.mp4", panning(25)[np.minimum(np.arange(50), 24)])
    assert main(["eval", "drift", str(video), "--backbone", "none", "-o", str(tmp_path / "new/drift.json")]) == 0
    result, printed = json.loads((tmp_path / "new/drift.json").read_text()), capsys.readouterr()
    assert result["figures"]["motion"]["change"] < -0.95
    assert result["backbone"] is None
    assert "feature_distance" not in result["figures"]
    assert "Last 2 s" in printed.out
    assert "the video lasts 5 s" in printed.err


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "less than twice the --span"), ({"span": 1, "step": 1}, "must hold two steps"), ({"step": np.nan}, "finite")],
)
def test_spans_that_do_not_fit_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        evaluate_drift(write_video(tmp_path / "short.mp4", panning(30)), backbone="none", **options)
