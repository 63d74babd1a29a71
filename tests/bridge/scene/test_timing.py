import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.scene import resample, trim
from bridge.scene.poses import rotation_matrices
from bridge.scene.timing import check_timing, frame_count
from generator.errors import InputError
from tests.bridge.builders import box, scene_of

rate = st.sampled_from([2, 7.5, 10, 12, 20, 29.97, 30])


@given(rate, rate)
def test_steady_motion_is_exact_at_any_rate(old, new):
    # The box turns through +-pi, where interpolating angles would go the long way round.
    rows = [box(5 + 3 * frame / old, 1, yaw=3 + frame / old, frame=frame) for frame in range(9)]
    scene = resample(scene_of(rows, frames=9, fps=old, speed=8), new)
    time_s = np.arange(scene.frames) / new
    assert time_s[-1] <= 8 / old + 1e-6 < time_s[-1] + 1 / new
    np.testing.assert_allclose(scene.time_s, time_s)
    np.testing.assert_allclose(scene.ego.position[:, 0], 8 * time_s, atol=1e-9)
    np.testing.assert_allclose(scene.boxes.pose.position[:, 0], 5 + 3 * time_s, atol=1e-9)
    forward = rotation_matrices(scene.boxes.pose.rotation)[:, :2, 0]
    np.testing.assert_allclose(forward, np.column_stack([np.cos(3 + time_s), np.sin(3 + time_s)]), atol=1e-5)


def test_gaps_and_jumps_are_not_bridged():
    gap = [box(0, 0, track="gap", frame=frame) for frame in (0, 2, 3)]
    jump = [box(x, 0, track="jump", frame=frame) for frame, x in enumerate([0, 1, 500, 501])]
    boxes = resample(scene_of(gap + jump, frames=4), 20).boxes
    assert boxes.frame[boxes.track == "gap"].tolist() == [0, 4, 5, 6]
    np.testing.assert_allclose(boxes.pose.position[boxes.track == "jump", 0], [0, 0.5, 1, 1, 500, 500.5, 501])


def test_a_scene_without_boxes_resamples():
    assert resample(scene_of(frames=11), 5).frames == 6


@pytest.mark.parametrize(("seconds", "frames"), [(5, 50), (0.1, 1), (0.01, 1), (1.9, 19), (3.5, 35), (0.3, 3)])
def test_seconds_give_whole_frames(seconds, frames):
    assert frame_count(seconds, 10) == frames
    scene = trim(scene_of([box(0, 0, frame=frame) for frame in range(60)], frames=60), seconds)
    assert (scene.frames, len(scene.ego), len(scene.boxes)) == (frames,) * 3


@pytest.mark.parametrize(
    ("fps", "seconds"), [(0, 1), (-1, 1), (np.nan, 1), (1e9, 1), (10, 0), (10, np.inf), (10, np.nan)]
)
def test_senseless_timing_is_refused(fps, seconds):
    with pytest.raises(InputError, match="must be"):
        check_timing(fps, seconds)
