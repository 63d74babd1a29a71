import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import polynomial
from scipy.spatial.transform import Rotation

import bridge
from bridge.exports.clipgt.rig import sensors
from bridge.scene import Rig, load_rig
from bridge.scene.rig import CameraConfig
from tests.bridge.builders import box, scene_of
from tests.bridge.exports.support import FORMULA, SCRIPT, placed, stored, street


def exported(scene, folder):
    bridge.convert(stored(scene, folder / "in"), folder / "out", to="clipgt")
    files = {file.name.split(".")[1]: file for file in (folder / "out/clipgt").iterdir()}
    return {
        name: json.loads(file.read_text()) if file.suffix == ".json" else pq.read_table(file).to_pylist()
        for name, file in files.items()
    }


def numbers(struct):
    return (
        [numbers(one) for one in struct] if isinstance(struct, list) else pytest.approx(list(struct.values()), abs=1e-6)
    )


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return exported(placed(street(7), (-4e4, 5e6, 12.0), 2.5), tmp_path_factory.mktemp("clipgt"))


def test_the_world_starts_at_the_ego(clip):
    for frame, row in enumerate(clip["egomotion_estimate"]):
        assert row["key"]["timestamp_micros"] == frame * 100_000
        assert numbers(row["egomotion_estimate"]["location"]) == [frame / 2, 0, 0]
        assert numbers(row["egomotion_estimate"]["orientation"]) == [0, 0, 0, 1]
    truck = [row["obstacle"] for row in clip["obstacle"] if row["obstacle"]["trackline_id"] == SCRIPT][1]
    turn = 0.05 * np.sin(1) / 2
    assert numbers(truck["center"]) == [15.5, 0.2 * np.sin(1), 1.5] and numbers(truck["size"]) == [6, 2.5, 3]
    assert numbers(truck["orientation"]) == [0, 0, np.sin(turn), np.cos(turn)] and truck["category"] == "heavy_truck"
    assert [shot["timestamp"] for shot in clip["camera_front_wide_120fov"]][::3] == list(range(0, 700_000, 100_000))


def test_a_track_is_cut_at_its_gaps_and_a_lone_box_is_given_twice(clip):
    times = {}
    for row in clip["obstacle"]:
        times.setdefault(row["obstacle"]["trackline_id"], []).append(row["key"]["timestamp_micros"] // 1000)
    assert times.keys() == {SCRIPT, FORMULA, "Child", "cone 1", "follower", "follower@4", "follower@6"}
    assert (times["follower"], times["follower@4"], times["follower@6"]) == ([0, 100], [400, 401], [600, 601])


def test_the_map(clip):
    (lane,), (line,) = ([row[name] for row in clip[name]] for name in ("lane", "lane_line"))
    assert numbers(lane["left_rail"]) == [[-50, 1.75, 0], [80, 1.75, 0]]
    assert numbers(lane["right_rail"]) == [[-50, -1.75, 0], [80, -1.75, 0]]
    assert (line["styles"], line["colors"]) == (["LONG_DASHED_SINGLE"] * 2, ["YELLOW"] * 2)
    assert len(clip["crosswalk"][0]["crosswalk"]["location"]) == 4 and len(clip["road_boundary"]) == 1


def test_one_frame_without_objects_or_map_and_a_teleport(tmp_path):
    clip = exported(scene_of(), tmp_path / "empty")
    assert len(clip["egomotion_estimate"]) == 2 and clip["obstacle"] == clip["lane"] == clip["lane_line"] == []
    jump = exported(scene_of([box(x, 0, frame=n) for n, x in enumerate((0, 1, 90, 91))], frames=4), tmp_path / "jump")
    assert [row["obstacle"]["trackline_id"] for row in jump["obstacle"]] == ["a", "a", "a@2", "a@2"]


def test_cameras_get_the_names_of_those_that_look_their_way():
    names = [sensor.entry["name"].split(":")[1:3] for sensor in sensors(load_rig("nuscenes"))]
    assert " ".join(map("-".join, names)) == "cross-left front-wide cross-right rear-right rear-tele rear-left"
    assert len({sensor.entry["name"] for sensor in sensors(load_rig("av2"))}) == 7


@given(st.floats(20, 90), st.integers(500, 1100), *[st.sampled_from([90.0, -90.0]) | st.floats(-180, 180)] * 3)
def test_an_f_theta_pixel_looks_where_the_pinhole_does(fov, height, yaw, pitch, roll):
    angles = {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}
    camera = CameraConfig(name="a", width=1600, height=height, position=(1, 2, 3), fov_deg=fov, **angles).build()
    (sensor,) = sensors(Rig((camera,)))
    lens, mount = sensor.entry["properties"], sensor.entry["nominalSensor2Rig_FLU"]
    pixels = np.array([[0, 0], [1280, 720], [700, 100], [10, 400]])
    right, down = ((pixels - [float(lens["cx"]), float(lens["cy"])]) / [float(lens["linear-c"]), 1]).T
    radius = np.hypot(right, down)
    reach = np.tan(polynomial.polyval(radius, np.array(lens["polynomial"].split(), float))) / radius
    rays = Rotation.from_euler("xyz", mount["roll-pitch-yaw"], degrees=True).apply(
        np.c_[np.ones(4), -right * reach, -down * reach]
    )
    seen = rays @ camera.ego_from_camera[:3, :3] @ camera.intrinsics_at(1280, 720).T
    assert np.abs(seen[:, :2] / seen[:, 2:] - pixels).max() <= sensor.error_px + 1e-6 < 1 and mount["t"] == [1, 2, 3]
