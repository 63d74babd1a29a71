import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.projection.preview import Preview
from bridge.scene import CATEGORIES, Weather
from bridge.scene.poses import transform_points
from tests.bridge.builders import box, element, rectangle, scene_of, straight_road

SIZE = (400, 225)
FOCAL = 200 / np.tan(np.radians(32.5))


def pixel(depth, y, z=0.0):
    """Row and column of a point `depth` ahead of the front camera."""
    return int(112.5 + FOCAL * (1.51 - z) / depth), int(200 - FOCAL * y / depth)


def test_depth_and_instances_by_hand():
    near = box(12.72, 0, size=(2, 2, 2), category="other", track="near")
    far = box(22.72, 0, size=(2, 8, 2), category="other", track="far")
    preview = Preview(scene_of([far, near, box(1.4, 0, track="ego", is_ego=True)], straight_road()), SIZE)
    masks = preview.masks(0)
    depth, names = masks.depth[0], np.array(["", *preview.tracks])[masks.instance[0]]
    assert (names[pixel(10, 0, 1)], names[pixel(20, 3, 1)], names[pixel(6, 0)]) == ("near", "far", "")
    np.testing.assert_allclose([depth[pixel(10, 0, 1)], depth[pixel(20, 3, 1)]], [10, 20], rtol=1e-5)
    # On the road, and beside it where the map has nothing.
    np.testing.assert_allclose(depth[200, [200, 399]], FOCAL * 1.51 / (200.5 - 112.5), rtol=1e-5)
    assert depth[0, 200] == np.inf
    places = [(200, 200), (200, 399), (0, 200), pixel(10, 0, 1)]
    assert [masks.road[0][place] for place in places] == [True, False, False, False]


@given(st.sampled_from(CATEGORIES), st.floats(9, 16), st.floats(-1.5, 1.5), st.floats(-np.pi, np.pi))
def test_a_road_user_stays_in_its_box_and_fills_its_height(category, x, y, yaw):
    scene = scene_of([box(x, y, yaw=yaw, size=(3, 1.6, 1.8), category=category)])
    masks, (camera,) = Preview(scene, SIZE).masks(0), scene.rig.cameras
    rows, columns = np.nonzero(masks.instance[0])
    rays = (
        np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))]) @ np.linalg.inv(camera.intrinsics_at(*SIZE)).T
    )
    box_from_camera = np.linalg.inv(scene.boxes.pose.matrices()[0]) @ camera.ego_from_camera
    points = transform_points(box_from_camera, rays * masks.depth[0, rows, columns, None])
    assert (np.abs(points) <= np.array([1.5, 0.8, 0.9]) + 1e-3).all()
    assert np.ptp(points[:, 2]) > 1.6


def test_the_ground_follows_the_map():
    island = rectangle("drivable_area", 9, 14, -2, -0.5, "hole")
    line = element("marking", [(0, 1), (60, 1)], "solid yellow", closed=False)
    picture = (
        Preview(scene_of([], [rectangle("drivable_area", -9, 60, -3, 3), island, line]), SIZE).color(0)[0].astype(int)
    )
    road, grass, hole, paint = (picture[pixel(10, y)] for y in (0, 5, -1.2, 1))
    assert np.ptp(road) < 15
    assert grass[1] > grass[0] + 25
    np.testing.assert_allclose(hole, grass, atol=3)
    assert paint[0] > paint[2] + 100
    assert picture[0, 200, 2] > picture[0, 200, 0] + 60


def test_scenery_stands_beside_the_road_and_is_fixed_in_the_world():
    scene = scene_of([], straight_road(), frames=30, speed=30)
    seen_later = Preview(scene, SIZE)
    seen_later.masks(0)
    depth = seen_later.masks(29).depth[0]
    np.testing.assert_array_equal(depth, Preview(scene, SIZE).masks(29).depth[0])
    rows, columns = np.nonzero(depth[:110] < 100)
    assert len(rows) > 500
    assert np.abs((200 - columns) * depth[rows, columns] / FOCAL - 1.75).min() > 6


@pytest.mark.parametrize("presets", ["night", "sunset", "rain", "fog", "snow", "overcast"])
def test_each_weather_looks_different(presets):
    day, other = (
        Preview(scene_of([], straight_road(), weather=((0.0, weather),)), SIZE).color(0).astype(float)
        for weather in (Weather(), Weather().edited(presets))
    )
    assert np.abs(day - other).mean() > 15
    assert (other.mean() < day.mean() / 2) == (presets == "night")
