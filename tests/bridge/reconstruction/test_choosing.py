from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.points import open_recording
from bridge.points.splatting import View
from bridge.reconstruction.choosing import Shot, blurred, evenly, held_out, sharpness, shots_by_frame
from bridge.reconstruction.stage import Stage
from bridge.sources.footage import read_pictures
from tests.bridge.builders import box, scene_of
from tests.bridge.points.support import write_lidar_drive


@given(st.integers(1, 300), st.integers(1, 50))
def test_frames_are_spread_and_the_ends_are_fitted(count, most):
    chosen, tested = evenly(count, most), held_out(count)
    assert len(set(chosen)) == min(count, most)
    assert chosen[0] == 0
    assert most == 1 or chosen[-1] == count - 1
    assert bool(tested) == (count >= 4)
    assert not {0, count - 1} & set(tested)


def test_a_smeared_real_picture_is_dropped_and_a_darker_one_is_not(samples):
    pictures = bridge.load(samples / "data/nuscenes/v1.0-mini", fps=2).captures.pictures
    for first, second in zip(*(read_pictures(list(frame), (448, 256)) for frame in pictures), strict=True):
        drive = [first, cv2.blur(first, (7, 3)), second, second // 2, second]
        found = blurred({Shot(frame, frame, 0, None): sharpness(picture) for frame, picture in enumerate(drive)})
        assert [shot.frame for shot in found] == [1]


def test_a_picture_with_no_neighbours_is_kept():
    assert not blurred({Shot(0, 0, 0, None): 0.001, Shot(0, 0, 1, None): 1.0})


def test_no_picture_serves_twice(tmp_path):
    scene = bridge.load(write_lidar_drive(tmp_path), fps=30)
    pictures = [shot.picture for frame in shots_by_frame(scene, open_recording(scene)) for shot in frame]
    assert 0 < len(pictures) == len(set(pictures)) < scene.captures.has_picture.sum()


def test_only_what_moves_or_appears_carries_gaussians():
    rows = [box(10, 0.1 * frame, track="parked", frame=frame) for frame in range(2)]
    rows += [box(20 + frame, 0, track="driving", frame=frame) for frame in range(2)]
    rows += [box(30, 0, yaw=frame, track="turning", frame=frame) for frame in range(2)]
    assert Stage.of(scene_of([*rows, box(40, 0, track="late", frame=1)], frames=2)).tracks == (
        "driving",
        "late",
        "turning",
    )
    assert Stage.of(scene_of()).tracks == ()


def test_millions_of_metres_lose_no_millimetre():
    far = np.array([512_345.678, 5_412_345.123, 0])
    scene = scene_of([box(far[0] + 10.001, far[1], z=1.0)])
    stage, camera_from_world = replace(Stage.of(scene), origin=far, tracks=("a", "gone")), np.eye(4)
    camera_from_world[:3, 3] = -far - [0, 0.002, 0]
    pinhole = stage.pinhole(View(camera_from_world, np.eye(3), (16, 16), scene.boxes))
    seen = pinhole.camera_from_origin @ stage.poses(scene.boxes)
    assert seen[0, :3, 3].tolist() == pytest.approx([10.001, -0.002, 1], abs=1e-5)
    assert seen[1].isnan().all()
