from collections import Counter

import numpy as np
import pytest

import bridge
from bridge.scene.folder import read_scene, write_scene
from bridge.scene.tables import box_table
from bridge.sources.datasets import open_dataset
from bridge.sources.datasets.waymo.features import map_elements
from bridge.sources.datasets.waymo.messages import parse
from generator.errors import InputError
from tests.bridge.sources.datasets.waymo.overlap import overlaps


@pytest.fixture(scope="module")
def waymo(samples):
    return samples / "data" / "waymo"


@pytest.mark.parametrize("version", ["v1", "v2_converted"])
def test_boxes_overlap_waymos_own_projections(waymo, version):
    scene, file = bridge.load(waymo / version), next(waymo.glob("v2_converted/projected_lidar_box/*"))
    iou, _ = overlaps(scene, file)
    assert len(iou) == 62 and np.median(iou) > 0.95
    # A pinhole misses slivers at a picture's edge. Through Waymo's lens model every box overlaps.
    assert overlaps(scene, file, distorted=True)[0].min() > 0.9


def test_both_versions_give_one_scene(waymo, tmp_path):
    one = bridge.load(waymo / "v1")
    write_scene(bridge.load(waymo / "v2_converted"), tmp_path / "scene")
    two = read_scene(tmp_path / "scene")
    assert box_table(one.boxes, one.time_s).equals(box_table(two.boxes, two.time_s))
    assert Counter(one.boxes.name) == {"vehicle": 37, "pedestrian": 12, "sign": 25, "cyclist": 1, "ego": 1}
    assert [camera.height for camera in one.rig.cameras] == [886, 1280, 1280, 1280, 886]
    np.testing.assert_array_equal(one.captures.world_from_ego, two.captures.world_from_ego)
    np.testing.assert_array_equal(bridge.project(one).layout, bridge.project(two).layout)
    assert [p.read_bytes() for p in one.captures.pictures[0]] == [p.read_bytes() for p in two.captures.pictures[0]]
    assert one.weather == two.weather and one.origin.absent == ("map", "lidar")


def test_poses_alone_convert_with_a_rig(waymo, tmp_path):
    assert bridge.load(waymo / "v2_official").origin.absent == ("map", "images", "calibration", "boxes", "lidar")
    write_scene(bridge.load(waymo / "v2_official", rig="nuscenes"), tmp_path / "scene")
    scene = read_scene(tmp_path / "scene")
    assert scene.frames == 199 and len(scene.rig.cameras) == 6
    # The vehicle goes where it points.
    steps = np.diff(scene.ego.position, axis=0)
    assert (steps * scene.ego.matrices()[1:, :3, 0]).sum() > 0.99 * np.linalg.norm(steps, axis=1).sum() > 0


def test_a_motion_scenario_is_named_and_is_no_segment(waymo):
    with pytest.raises(InputError, match="Scenario messages of the Motion dataset"):
        bridge.load(waymo / "motion")
    assert len(open_dataset(waymo).scenes()) == 2


def test_real_map_features(waymo):
    payload = next(waymo.glob("motion/*")).read_bytes()[12:-4]
    elements = list(map_elements(parse("Scenario", payload).map_features))
    assert Counter(e.kind for e in elements) == {"lane": 198, "marking": 58, "road_edge": 28, "crosswalk": 4}
    assert all((e.points[0] == e.points[-1]).all() for e in elements if e.is_outline)
    # The four crossings surround one junction.
    middle = np.mean([e.points.mean(axis=0) for e in elements if e.kind == "crosswalk"], axis=0)
    through = [e for e in elements if e.kind == "lane" and np.linalg.norm(e.points - middle, axis=1).min() < 8]
    assert {lane.subtype for lane in through} == {"connector"}
