"""Projection, the depth test, boxes and the shift, against geometry worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.points import STATIC, Points, shifted
from bridge.points.conditions import filled
from bridge.points.measuring import from_depth, from_returns
from bridge.points.shifting import run_into
from bridge.scene import Poses
from bridge.scene.poses import quaternion_from_euler
from generator.errors import InputError
from tests.bridge.builders import box, boxes_of, scene_of
from tests.bridge.points.support import BLUE, FOCAL, GREEN, HEIGHT_M, RED, SIZE, drawn, grid, view, wall


@given(st.floats(15, 80), st.floats(-2, 2), st.floats(0, 3), st.floats(-4, 4))
def test_a_point_moves_right_by_focal_length_times_shift_over_depth(x, y, z, shift):
    _, depth, hit = drawn(wall(x, y, z, 0.1, RED), view(y=shift))
    expected = np.array([SIZE[1] / 2 + FOCAL * (HEIGHT_M - z) / x, SIZE[0] / 2 + FOCAL * (shift - y) / x])
    assert hit.any()
    assert np.abs(np.argwhere(hit) + 0.5 - expected).max() <= 0.5001
    np.testing.assert_allclose(depth[hit], x, rtol=1e-5)


def test_a_far_wall_does_not_show_between_the_points_of_a_near_one():
    near, far = wall(10, (-1, 1), (0.5, 2.5), 0.25, RED), wall(30, (-15, 15), (-6, 9), 0.1, BLUE)
    color, depth, hit = drawn(Points.join([far, near]), view())
    # The near wall's points are 5 pixels apart, and span 17.5 pixels to each side of the centre.
    inside = np.s_[33:67, 83:117]
    assert (color[inside] == RED).all()
    np.testing.assert_allclose(depth[inside], 10, rtol=1e-5)
    assert hit[inside].mean() < 0.1
    assert (color[:, :75] == BLUE).all()


def test_the_road_does_not_hide_itself():
    ranges = HEIGHT_M / np.tan(np.radians(np.arange(1.4, 13, 1.4)))
    world = np.concatenate([grid(x, (-x / 3, x / 3), 0, x / 100) for x in ranges])
    picture = np.full((*SIZE[::-1], 3), 90, np.uint8)
    assert len(from_returns(world, np.array([0, 0, HEIGHT_M]), boxes_of([]), [view()], [picture]).points) == len(world)


def test_a_return_that_the_camera_cannot_see_takes_no_colour_from_what_hides_it():
    picture = np.full((*SIZE[::-1], 3), BLUE, np.uint8)
    picture[30:70, 80:120] = RED
    near, far = grid(10, (-1, 1), (0.5, 2.5), 0.2), grid(30, (-9, 9), (0, 4), 0.5)
    measured = from_returns(np.concatenate([near, far]), np.array([0, 0, 1.8]), boxes_of([]), [view()], [picture])
    points = measured.points
    is_far, across = points.position[:, 0] == 30, np.abs(points.position[:, 1])
    assert (points.color[~is_far] == RED).all()
    assert (~is_far).sum() == len(near)
    assert across[is_far].min() > 2.6
    assert (points.color[is_far & (across > 3.1)] == BLUE).all()
    # The far wall's top is at row 50 - 200 * 2.25 / 30, and what is above is taken to stand on it.
    above = view().project(measured.backdrop).table
    beside = np.abs(np.abs(above[:, 0] - 100) - 40) < 10
    assert 33 < above[beside, 1].max() < 35
    np.testing.assert_allclose(1 / above[beside, 2], 30, rtol=1e-5)


def test_a_depth_picture_comes_back_pixel_for_pixel():
    random = np.random.default_rng(0)
    picture = random.integers(0, 256, (*SIZE[::-1], 3), np.uint8)
    depth = np.where(np.arange(SIZE[1])[:, None] < 20, np.inf, random.uniform(5, 50, SIZE[::-1])).astype(np.float32)
    measured, camera = from_depth([view(3, 4)], [picture], [depth]), view(3, 4)
    dots = camera.project(measured.points)
    columns, rows = np.floor(dots.table[:, :2]).astype(int).T
    assert (len(dots.index), len(measured.backdrop)) == (80 * 200, 20 * 200)
    np.testing.assert_array_equal(measured.points.color[dots.index], picture[rows, columns])
    np.testing.assert_allclose(1 / dots.table[:, 2], depth[rows, columns], rtol=1e-5)


def test_points_ride_in_their_box_and_go_with_it():
    car, road = wall(18, (-1, 1), (0.5, 1.5), 0.5, RED), wall((18, 22), (-1, 1), 0, 0.5, GREEN)
    points = Points.join([car, road]).carried_by(boxes_of([box(20, 0), box(20, 0, track="own", is_ego=True)]))
    assert (points.owner == STATIC).tolist() == [False] * len(car) + [True] * len(road)
    other = wall(5, 5, 1, 1, BLUE).carried_by(boxes_of([box(5, 5, track="b")]))
    later = Points.join([other, points]).in_world(boxes_of([box(30, 5, yaw=np.pi / 2)]))
    # The car's back was 2 m behind its centre, and it now heads along +y. Track b has gone.
    turned = np.column_stack([30 - car.position[:, 1], np.full(len(car), 3), car.position[:, 2]])
    np.testing.assert_allclose(later.position, np.concatenate([turned, road.position]), atol=1e-9)
    assert not (drawn(points, view())[0] == RED).all(axis=-1).any()
    assert drawn(points, view(rows=[box(12, 0)]))[1].min() == pytest.approx(10)


def test_holes_are_filled_from_around_them_and_the_rest_is_kept():
    picture, support = np.zeros((33, 50, 1), np.float32), np.ones((33, 50), np.float32)
    picture[:, 25:], support[5:15, 2:12], support[20:30, 38:48] = 8, 0, 0
    expected = picture.copy()
    picture[support == 0] = 99
    np.testing.assert_allclose(filled(picture, support), expected, atol=0.3)
    assert not filled(picture, 0 * support).any()


@given(st.floats(-3, 3), st.floats(-20, 20))
def test_a_shift_moves_the_ego_and_its_box_to_its_own_left_and_nothing_else(yaw, metres):
    scene = scene_of([box(1, 0, track="own", is_ego=True), box(20, 3)])
    scene = replace(scene, ego=Poses(scene.ego.position, quaternion_from_euler([yaw])))
    moved, step = shifted(scene, metres), metres * np.array([-np.sin(yaw), np.cos(yaw), 0])
    np.testing.assert_allclose(moved.ego.position[0], step, atol=1e-9)
    np.testing.assert_allclose(moved.boxes.pose.position - scene.boxes.pose.position, [step, 0 * step], atol=1e-9)


@pytest.mark.parametrize("metres", [20.5, -np.inf, np.nan])
def test_a_senseless_shift_is_refused(metres):
    with pytest.raises(InputError, match="from -20 to 20 metres"):
        shifted(scene_of(), metres)


def test_what_a_shifted_ego_runs_into():
    scene = scene_of([box(0, 0, track="own", is_ego=True), box(1, 3.5), box(0, 3, z=6, track="bridge")])
    assert [list(run_into(shifted(scene, metres)).track) for metres in (1.4, 1.6, -3)] == [[], ["a"], []]
