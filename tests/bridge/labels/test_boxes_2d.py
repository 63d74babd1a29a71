from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.labels import camera_labels
from bridge.projection.preview import Preview
from bridge.scene import Rig
from bridge.scene.rig import CameraConfig
from generator.evaluation.detections import iou
from tests.bridge.builders import box, element, scene_of

SIZE = (400, 200)
# At SIZE its focal length is 200 pixels, so a point at (x, y, z) lands on (200 - 200 y / x, 100 - 200 (z - 1) / x).
RIG = Rig((CameraConfig(name="eye", width=1600, height=800, position=(0, 0, 1), fov_deg=90).build(),))
SIDES = ("x_min", "y_min", "x_max", "y_max")


def cube(x, y, side=2.0, **more):
    return box(x, y, z=1.0, size=(side,) * 3, category="other", **more)


def labels(rows, elements=()):
    return {row["track"]: row for row in camera_labels(scene_of(rows, elements, rig=RIG), SIZE).to_pylist()}


def bounds(row, prefix=""):
    return [row[prefix + side] for side in SIDES]


def test_a_box_ahead_is_whole_and_at_the_pictures_size():
    row = labels([cube(11, 0)])["a"]
    assert bounds(row) == pytest.approx([180, 80, 220, 120])
    assert bounds(row, "visible_") == [180, 80, 220, 120]
    assert (row["truncation"], row["visible_fraction"], row["visible_pixels"]) == (0, 1, 1600)
    assert (row["camera"], row["frame"], row["distance_m"]) == ("eye", 0, pytest.approx(11))


def test_the_edge_cuts_a_quarter_off_a_plate():
    row = labels([box(10, 9.5, z=1, size=(1e-6, 2, 2), category="other")])["a"]
    assert bounds(row) == pytest.approx([0, 80, 30, 120], abs=1e-3)
    assert (row["truncation"], row["visible_fraction"]) == (pytest.approx(0.25, abs=1e-4), 1)


def test_a_box_that_reaches_behind_the_camera_keeps_the_part_in_front():
    # Only its inner wall, at y = -2, shows: from x = 10 to where it leaves the picture at x = 2.
    row = labels([box(0, -3, z=1, size=(20, 2, 1), category="other")])["a"]
    assert bounds(row) == pytest.approx([240, 50, 400, 150])
    assert 0.5 < row["truncation"] < 1


def test_nearer_objects_hide_farther_ones_in_either_order():
    wall = box(5, 1, z=1, size=(1e-3, 2, 4), category="other", track="wall")
    rows = [cube(11, 0, track="half"), wall, cube(21, 4, track="gone")]
    for found in (labels(rows), labels(rows[::-1])):
        assert [found[name]["visible_fraction"] for name in ("wall", "half", "gone")] == [1, 0.5, 0]
        assert bounds(found["half"], "visible_") == [200, 80, 220, 120]
        assert bounds(found["half"]) == pytest.approx([180, 80, 220, 120])
        assert bounds(found["gone"], "visible_") == [None] * 4


def test_the_ego_and_what_is_out_of_view_have_no_row():
    assert labels([cube(1, 0, is_ego=True), cube(-10, 0, track="behind"), cube(5, 30, track="aside")]) == {}
    assert camera_labels(scene_of(frames=3), SIZE).num_rows == 0


def test_a_crest_hides_what_lies_beyond_it():
    """The ridge is as high as the camera, so it hides the lower half of a box that is centred at that height."""
    slopes = [[(0, -9, 0), (6, -9, 1), (6, 9, 1), (0, 9, 0)], [(6, -9, 1), (9, -9, 0), (9, 9, 0), (6, 9, 1)]]
    row = labels([cube(11, 0)], [element("lane", points, "driving") for points in slopes])["a"]
    assert (row["visible_fraction"], bounds(row, "visible_")) == (0.5, [180, 80, 220, 100])


@given(st.floats(-6, 25), st.floats(-12, 12), st.floats(-3.2, 3.2))
def test_bounds_hold_the_points_of_the_box_that_are_in_view(x, y, yaw):
    grid = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 21)] * 3), -1).reshape(-1, 3) * (4, 2, 1.5)
    ahead = x + grid[:, 0] * np.cos(yaw) - grid[:, 1] * np.sin(yaw)
    left = y + grid[:, 0] * np.sin(yaw) + grid[:, 1] * np.cos(yaw)
    front = ahead > 0.1
    pixels = np.array([200, 100]) - 200 * np.column_stack([left, grid[:, 2] - 0.25])[front] / ahead[front, None]
    inside = pixels[((pixels > 0.01) & (pixels < np.subtract(SIZE, 0.01))).all(axis=1)]
    row = labels([box(x, y, yaw=yaw)]).get("a")
    assert row or not len(inside)
    if len(inside):
        assert (inside >= np.subtract(bounds(row)[:2], 1e-6)).all()
        assert (inside <= np.add(bounds(row)[2:], 1e-6)).all()
        assert (row["truncation"] < 1e-3) or len(inside) < len(grid)
        assert 0 <= row["truncation"] < 1


@pytest.mark.parametrize("source", ["child_behind_van", "cut_out"])
def test_visible_pixels_are_those_of_the_previews_instance_masks(source):
    scene, size = bridge.load(source, seconds=4, fps=1), (448, 256)
    preview, cameras = Preview(scene, size), [camera.name for camera in scene.rig.cameras]
    found = np.zeros((scene.frames, len(cameras), len(preview.tracks) + 1), int)
    for row in camera_labels(scene, size, scenery=True).to_pylist():
        found[row["frame"], cameras.index(row["camera"]), preview.tracks.index(row["track"]) + 1] = row[
            "visible_pixels"
        ]
    masks = [preview.masks(frame).instance for frame in range(scene.frames)]
    drawn = np.array([[np.bincount(mask.ravel(), minlength=found.shape[2]) for mask in views] for views in masks])
    assert found.sum() > 1000
    assert np.abs(found - drawn)[..., 1:].max() <= 1


def test_far_from_the_origin_nothing_changes():
    near = scene_of([cube(11, 0.3, yaw=0.4)], rig=RIG)
    shift = np.array([4e6, -5e6, 300])
    far = replace(
        near,
        ego=replace(near.ego, position=near.ego.position + shift),
        boxes=replace(near.boxes, pose=replace(near.boxes.pose, position=near.boxes.pose.position + shift)),
    )
    assert camera_labels(far, SIZE).to_pylist() == [pytest.approx(camera_labels(near, SIZE).to_pylist()[0], abs=1e-5)]


def test_boxes_overlap_waymos_own_rectangles(samples):
    scene = bridge.load(folder := samples / "data/waymo/v2_converted")
    cameras = {camera.name: camera for camera in scene.rig.cameras}
    ours = {(row["camera"], row["track"]): row for row in camera_labels(scene, SIZE).to_pylist() if not row["frame"]}
    overlaps = []
    for row in pq.read_table(next(folder.glob("projected_lidar_box/*"))).to_pylist():
        camera = cameras[["FRONT", "FRONT_LEFT", "FRONT_RIGHT", "SIDE_LEFT", "SIDE_RIGHT"][row["key.camera_name"] - 1]]
        centre, size = (
            np.array([row[f"[ProjectedLiDARBoxComponent].box.{part}.{axis}"] for axis in "xy"]) * SIZE
            for part in ("center", "size")
        )
        theirs = np.r_[centre - size / 2, centre + size / 2] / ((camera.width, camera.height) * 2)
        found = ours.get((camera.name, row["key.laser_object_id"]))
        overlaps.append(iou(np.array([bounds(found)]), theirs[None]).item() if found else 0)
    assert np.median(overlaps) > 0.95
    assert np.mean(np.greater(overlaps, 0.7)) > 0.95
