from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import bridge
from bridge.projection import Projector
from bridge.projection.lines import LineCanvas, Segments
from bridge.projection.styles import lane_sides
from bridge.scene import Camera, Poses, Rig, load_rig
from tests.bridge.builders import box, element, rectangle, scene_of, straight_road
from tests.bridge.projection.golden import layout_errors


@pytest.mark.parity
@pytest.mark.parametrize("size", [(448, 256), (1600, 900)])
def test_layout_matches_the_reference(samples, size):
    errors = layout_errors(samples / "reference" / "layout", size)
    print(f"mean {np.mean(list(errors.values())):.3%}, worst {max(errors.values()):.3%}")
    assert len(errors) == 12
    assert max(errors.values()) < 0.02


coordinate = st.floats(-300, 700)
colors = st.sampled_from([(255, 0, 0), (128, 255, 0), (255, 255, 255)])


@given(
    st.lists(st.tuples(coordinate, coordinate, coordinate, coordinate, colors), min_size=1, max_size=8),
    st.sampled_from([8, 10]),
    st.sampled_from([(112, 64), (50, 37), (400, 300), (640, 480)]),
)
def test_lines_match_pillow_drawing_and_resizing(lines, pen, size):
    lines = [line for line in lines if np.hypot(line[0] - line[2], line[1] - line[3]) > 3]
    image = Image.new("RGB", (400, 300))
    for *ends, color in lines:
        ImageDraw.Draw(image).line(ends, color, pen)
    expected = np.asarray(image.resize(size, Image.Resampling.BILINEAR), int)

    ends = np.array([[(x0, y0, 1), (x1, y1, 1)] for x0, y0, x1, y1, _ in lines], float).reshape(-1, 2, 3)
    segments = Segments(ends, np.array([line[4] for line in lines], np.uint8).reshape(-1, 3))
    out = np.zeros((3, size[1], size[0]), np.uint8)
    LineCanvas(Camera("c", 400, 300, np.eye(3), np.eye(4)), size, 400, pen).draw(segments, np.eye(4), 10.0, out)
    assert np.abs(out.transpose(1, 2, 0) - expected).sum() <= 0.02 * expected.sum() + 2 * 765


def images(scene, size=(448, 256), view=0):
    """The box and the map image as [H, W, 3]."""
    layout = bridge.project(scene, size).layout[0, view].transpose(1, 2, 0)
    return layout[..., :3], layout[..., 3:]


def test_a_box_lands_where_the_pinhole_puts_it():
    # The near face is 10 m from the camera, which is 1.51 m up and has a focal length of 1255.7 px at 1600 x 900.
    boxes, _ = images(scene_of([box(13.72, 0)]), (1600, 900))
    rows, columns = np.nonzero(boxes.any(axis=2))
    expected = [800 - 125.6 - 4, 800 + 125.6 + 4, 450 + 1 - 4, 450 + 189.6 + 4]
    np.testing.assert_allclose([columns.min(), columns.max(), rows.min(), rows.max()], expected, atol=2)


@pytest.mark.parametrize(
    ("style", "category", "color"),
    [
        ("nuscenes", "truck", (255, 255, 0)),
        ("nuscenes", "emergency", (255, 128, 128)),
        ("waymo", "truck", (0, 0, 255)),
        ("waymo", "bicycle", (0, 255, 0)),
        ("av2", "bicycle", (128, 255, 0)),
        ("av2", "bus", (128, 0, 255)),
    ],
)
def test_box_colours(style, category, color):
    rig = replace(load_rig("front"), style=style)
    boxes, _ = images(scene_of([box(12, 0, category=category)], rig=rig), (1600, 900))
    assert tuple(boxes.max(axis=(0, 1))) == color


def test_the_ego_other_things_and_what_is_behind_are_not_drawn():
    rows = [box(10, 0, is_ego=True), box(10, 0, category="other", track="b"), box(-10, 0, track="c")]
    assert not bridge.project(scene_of(rows)).layout.any()


def test_the_map_ends_at_65_m_and_boxes_do_not():
    def seen(x):
        boxes, lines = images(scene_of([box(x, 0)], [rectangle("crosswalk", x, x + 3, -5, 5)]))
        return boxes.any(), lines.any()

    assert (seen(66), seen(67.5)) == ((True, True), (True, False))


@pytest.mark.parametrize(
    ("style", "outlined", "sides", "painted"),
    [("nuscenes", True, True, False), ("av2", False, True, False), ("waymo", False, False, True)],
)
def test_what_each_style_draws_in_green(style, outlined, sides, painted):
    lanes = [rectangle("lane", 11.72, 40, -2, 2, "driving"), rectangle("lane", 5, 40, 3, 4, "sidewalk")]
    lanes += [rectangle("lane", 5, 40, -4, -3, "connector"), element("marking", [(5, 1), (40, 1)], "broken", False)]
    green = images(scene_of([], lanes, rig=replace(load_rig("front"), style=style)), (1600, 900))[1][..., 1]

    def at(depth, y):
        return green[round(450 + 1255.7 * 1.51 / depth), round(800 - 1255.7 * y / depth)] > 200

    assert (at(10, 0), at(15, 2), at(15, 1), at(15, 3), at(15, -3)) == (outlined, sides, painted, False, False)


def test_a_short_lanes_sides_come_from_second_side():
    short = rectangle("lane", 0, 1, 0, 4, "driving", second_side=2)
    assert [side[:, 1].tolist() for side in lane_sides(short)] == [[0, 0], [4, 4]]


@settings(max_examples=10)
@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_the_picture_does_not_depend_on_the_world_origin(x, y):
    scene, shift = scene_of([box(12.1, 0.9, yaw=0.3)], straight_road(), rig="nuscenes"), np.array([x, y, 40.0])

    def moved(poses):
        return Poses(poses.position + shift, poses.rotation)

    elements = tuple(replace(e, points=e.points + shift) for e in scene.map)
    far = replace(scene, ego=moved(scene.ego), boxes=replace(scene.boxes, pose=moved(scene.boxes.pose)), map=elements)
    near_layout, far_layout = (bridge.project(s, (224, 128)).layout.astype(int) for s in (scene, far))
    assert np.abs(near_layout - far_layout).sum() < 0.03 * near_layout.sum()


def test_a_cameras_resolution_does_not_change_its_layout():
    (camera,) = load_rig("front").cameras
    small = Rig((replace(camera, width=320, height=180, intrinsics=camera.intrinsics_at(320, 180)),))
    full, reduced = (bridge.project(scene_of([box(12, 1)], straight_road(), rig=rig)) for rig in ("front", small))
    np.testing.assert_allclose(full.intrinsics, reduced.intrinsics)
    assert np.abs(full.layout.astype(int) - reduced.layout).sum() < 0.02 * full.layout.sum()


def test_windows_are_parts_of_the_whole():
    scene = scene_of([box(30, 3, frame=f) for f in range(12)], straight_road(), frames=12, speed=25, rig="waymo")
    whole, part = bridge.project(scene, (64, 32)), Projector(scene, (64, 32)).window(9, 20)
    assert whole.layout.shape == (12, 5, 6, 32, 64)
    np.testing.assert_array_equal(part.layout, whole.layout[9:])
    np.testing.assert_allclose(part.world_from_ego[:, 4, 0, 3], [22.5, 25, 27.5])
    assert part.prompts == whole.prompts[9:]


@pytest.mark.parametrize("absent", [(), ("boxes",), ("map",), ("boxes", "map")])
def test_conditions_say_which_layers_the_source_lacks(absent):
    scene = bridge.load("cut_in", rig="front", seconds=0.1)
    conditions = bridge.project(replace(scene, origin=replace(scene.origin, absent=absent)), (32, 16))
    assert (conditions.has_boxes, conditions.has_map) == ("boxes" not in absent, "map" not in absent)


def test_a_recycled_array_and_other_sizes_leave_no_marks():
    scene = bridge.load("cut_in", rig="waymo", seconds=0.2)
    expected = bridge.project(scene, (64, 48)).layout
    bridge.project(scene, (160, 16))
    again = Projector(scene, (64, 48)).window(0, 2, lambda shape: np.full(shape, 9, np.uint8)).layout
    assert expected.any()
    np.testing.assert_array_equal(again, expected)
