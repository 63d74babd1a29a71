"""Agent files for CARLA's leaderboard."""

import json
import math
from types import SimpleNamespace

import carla
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.loop import Control
from bridge.loop.episode import briefing_for
from bridge.loop.leaderboard.contract import RoadOption, downsample_route
from bridge.loop.leaderboard.geography import Globe, opendrive_text, plans
from bridge.loop.leaderboard.sensors import CAMERA, GNSS, IMU, MAP, SPEEDOMETER, Sensors
from bridge.loop.opening import open_simulator
from tests.bridge.loop.support import CountingModel, agent_file, episode_of, read, run, scenario
from tests.bridge.sources.builders import at, cubic, road, speed, start, tag, teleport, write_map

FRONT = {"type": CAMERA, "id": "front", "x": 1, "y": 0, "z": 1.5, "width": 64, "height": 48, "fov": 90}
DIARY = """
import json
import carla
from agents.navigation.local_planner import RoadOption
from {package}.autoagents.autonomous_agent import AutonomousAgent
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider
from srunner.scenariomanager.timer import GameTime

def get_entry_point():
    return "Mine"

calls = []

class Mine(AutonomousAgent):
    {constructor}

    def set_global_plan(self, gps, world):
        super().set_global_plan(gps, world)
        assert all(option is RoadOption.LANEFOLLOW for _, option in self._global_plan)
        calls.append(["plan", [[p.location.x, p.location.y] for p, _ in self._global_plan_world_coord]])

    def setup(self, path):
        self.path = path
        calls.append(["setup"])

    def sensors(self):
        calls.append(["sensors"])
        return {sensors!r}

    def run_step(self, data, timestamp):
        assert timestamp == GameTime.get_time() and {{frame for frame, _ in data.values()}} == {{GameTime.get_frame()}}
        calls.append(["step", timestamp, data["front"][1].shape, data["front"][1][0, 0].tolist()])
        data["front"][1][:] = 99
        {more}
        return carla.VehicleControl(brake=0.5)

    def destroy(self):
        with open(self.path, "w") as file:
            json.dump([*calls, ["destroy"]], file)
"""


def drive_diary(folder, constructor="", package="leaderboard", sensors=(FRONT,), more=""):
    text = DIARY.format(constructor=constructor, package=package, sensors=list(sensors), more=more)
    (diary := folder / "diary.json").touch()
    options = {"agent": agent_file(folder, text), "agent_config": diary, "model": CountingModel(), "seconds": 0.3}
    return bridge.drive(scenario(folder), folder / "out", **options), json.loads(diary.read_text())


def test_a_file_is_called_in_the_evaluators_order_at_20_hz_over_10_hz_frames(tmp_path):
    more = "assert CarlaDataProvider.get_map().get_waypoint(carla.Location(100, 2)).lane_id == -1"
    record, calls = drive_diary(tmp_path, more=more)
    assert [call[0] for call in calls] == ["plan", "setup", "sensors", *["step"] * 6, "destroy"]
    expected = [[0.05 * (step + 1), [48, 64, 4], [step // 2] * 3 + [255]] for step in range(6)]
    assert [call[1:] for call in calls[3:-1]] == [[pytest.approx(time_s), *rest] for time_s, *rest in expected]
    plan = np.array(calls[0][1])
    assert plan[0] == pytest.approx([100, 2]) and plan[1] == pytest.approx([302, 2], abs=1.1)
    assert (record["control_hz"], record["frames"]) == (20, 3)
    assert [camera["name"] for camera in read(tmp_path / "out/scene", "scene.json")["cameras"]] == ["front"]
    assert record["score"]["distance_m"] == pytest.approx(10 * 0.25 - 4.5 * 0.25**2 / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("constructor", "package", "chosen", "first_call", "spacing_m"),
    [
        ("def __init__(self, conf, index=None): super().__init__(conf)", "leaderboard", "2", "setup", 50),
        ("def __init__(self, host='', port=0, debug=0): super().__init__(host, port)", "leaderboard", "1", "plan", 200),
        ("def __init__(self, *given): super().__init__(*given)", "leaderboard", "1.0", "setup", 50),
        ("", "srunner", "2", "setup", 1),
    ],
)
def test_the_constructor_tells_the_generation(
    tmp_path, monkeypatch, constructor, package, chosen, first_call, spacing_m
):
    monkeypatch.setenv("SIMREAL_LEADERBOARD", chosen)
    _, calls = drive_diary(tmp_path, constructor, package)
    names = [call[0] for call in calls]
    assert names[0] == first_call and sorted(names[:3]) == ["plan", "sensors", "setup"]
    (x, _), (next_x, _), *_ = calls[names.index("plan")][1]
    assert spacing_m < next_x - x < spacing_m + 2.1


def test_an_installed_leaderboard_comes_before_ours(tmp_path):
    (home := tmp_path / "leaderboard/autoagents").mkdir(parents=True)
    base = """
    from srunner.scenariomanager.timer import GameTime
    class AutonomousAgent:
        def __init__(self, path_to_conf_file, route_index=None):
            self.setup(path_to_conf_file)
        def set_global_plan(self, gps, world):
            self._global_plan, self._global_plan_world_coord = gps[:3], world[:3]
        def __call__(self):
            return self.run_step(self.sensor_interface.get_data(GameTime.get_frame()), GameTime.get_time())
    """
    agent_file(home, base, "autonomous_agent.py")
    with pytest.raises(bridge.AgentError, match=r"at 0.1 s: it raised ZeroDivisionError.*\(agent.py, line 34\)"):
        drive_diary(tmp_path, more="1 / (timestamp < 0.12)")
    calls = read(tmp_path, "diary.json")
    assert [call[0] for call in calls] == ["setup", "plan", "sensors", "step", "step", "step", "destroy"]
    assert len(calls[1][1]) == 3


def test_sensors_that_cannot_be_supplied_are_named_before_the_run(tmp_path):
    sensors = [FRONT, {"type": "sensor.lidar.ray_cast", "id": "top"}, {"type": "sensor.other.radar", "id": "r"}]
    with pytest.raises(bridge.InputError, match=r"'top' \(sensor.lidar.ray_cast\), 'r' \(sensor.other.radar\)"):
        drive_diary(tmp_path, sensors=sensors)
    assert [call[0] for call in read(tmp_path, "diary.json")] == ["plan", "setup", "sensors", "destroy"]
    assert not (tmp_path / "out").exists()


def test_the_simulators_true_state_is_refused_by_name(tmp_path):
    with pytest.raises(bridge.AgentError, match=r"calls CarlaDataProvider\.get_world"):
        drive_diary(tmp_path, more="CarlaDataProvider.get_world()")


@pytest.fixture(scope="module")
def briefing(tmp_path_factory):
    return briefing_for(open_simulator(scenario(tmp_path_factory.mktemp("road"))).course, 10, 0)


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        (None, "must return a list"),
        ([{"id": "a"}], "entry 0 is not a dict with a type and an id"),
        ([FRONT, FRONT], "two sensors have the id 'front'"),
        ([FRONT | {"width": 0}], "'front': width"),
        ([FRONT | {"fov": 180}], "'front': fov"),
        ([FRONT | {"yaw": math.nan}], "'front': yaw"),
        ([{"type": CAMERA, "id": 7}], "7: width: Field required"),
        ([FRONT | {"id": index} for index in range(33)], "at most 32 cameras"),
    ],
)
def test_a_faulty_list_of_sensors_is_refused(briefing, wanted, cause):
    with pytest.raises(bridge.InputError, match=cause):
        Sensors(wanted, briefing, Globe())


def test_the_map_sensor_needs_an_opendrive_file(tmp_path):
    course = open_simulator(bridge.load(scenario(tmp_path, seconds=1))).course
    with pytest.raises(bridge.InputError, match=r"'hd' \(sensor.opendrive_map\), since the source has no OpenDRIVE"):
        Sensors([{"type": MAP, "id": "hd"}], briefing_for(course, 10, 0), Globe())


@given(st.tuples(*[st.floats(-3, 3)] * 3, *[st.floats(-180, 180)] * 3))
def test_a_camera_looks_where_carlas_own_transform_says(briefing, pose):
    mount = dict(zip(("x", "y", "z", "pitch", "yaw", "roll"), pose, strict=True))
    (camera,) = Sensors([FRONT | mount], briefing, Globe()).cameras
    theirs = carla.Transform(carla.Location(*pose[:3]), carla.Rotation(*pose[3:]))
    point = theirs.transform(carla.Location(10, 5, 2))
    # The vehicle's origin is under its box's centre, a metre ahead of the rear axle.
    seen = camera.intrinsics @ np.linalg.solve(camera.ego_from_camera, [point.x + 1, -point.y, point.z, 1])[:3]
    assert seen[:2] / seen[2] == pytest.approx([32 + 32 * 5 / 10, 24 - 32 * 2 / 10], abs=1e-3)


def test_pictures_are_bgra_at_the_size_asked_for_under_any_id(briefing):
    wanted = [FRONT | {"id": "../a b", "width": 384.0}, FRONT | {"id": "../A B", "height": 16}]
    sensors, picture = Sensors(wanted, briefing, Globe()), np.zeros((32, 96, 3), np.uint8)
    picture[:, :48], names = (200, 100, 50), [camera.name for camera in sensors.cameras]
    assert names == ["_a_b", "_A_B_2"]
    wide, low = sensors.read(SimpleNamespace(frame_index=0, frames=dict.fromkeys(names, picture))).values()
    assert (wide.shape, low.shape, wide.dtype) == ((48, 384, 4), (16, 64, 4), np.uint8)
    assert wide[20, 185].tolist() == [50, 100, 200, 255] and wide[20, 198].tolist() == [0, 0, 0, 255]


def test_a_picture_that_the_agent_keeps_or_changes_touches_no_other(briefing):
    sensors, kept = Sensors([FRONT], briefing, Globe()), []
    for index in (0, 0, 0, 1, 1, 2, 3, 3):
        frames = {"front": np.full((16, 32, 3), index, np.uint8)}
        picture = sensors.read(SimpleNamespace(frame_index=index, frames=frames))["front"]
        assert (picture[..., :3] == index).all()
        picture[:] = 100 + len(kept)
        kept.append(picture[:, :, 2::-1] if len(kept) % 3 else picture.copy())
    assert [np.unique(picture).tolist() for picture in kept] == [[100 + step] for step in range(8)]


def readings(source, wanted, control, steps):
    episode = episode_of(source, control_hz=20, seconds=steps / 20)
    sensors = Sensors(wanted, briefing_for(episode.course, 10, 0), Globe.of(episode.course.network.file))
    return sensors, [(seen, sensors.read(seen)) for seen in run(episode, lambda seen: control)]


def test_a_spectators_camera_shows_the_preview_and_is_no_part_of_the_rig(tmp_path):
    source = scenario(tmp_path, init={"Ego": start(100), "Car": start(115, lane=-2)})
    above = FRONT | {"id": "bev", "x": 0, "z": 50, "pitch": -90, "width": 200, "height": 200}
    sensors, ((_, data),) = readings(source, [above], Control(), 1)
    assert not sensors.cameras and "'bev' is 50 m from the ego" in sensors.warnings[0]
    blue, _, red, _ = np.moveaxis(data["bev"].astype(int), -1, 0)
    rows, columns = np.nonzero(blue - red > 40)
    assert (columns.mean(), rows.mean()) == pytest.approx((100 + 2 * 4, 100 - 2 * 15), abs=2.5)


def test_the_imu_and_the_speedometer_in_a_steady_right_turn(tmp_path):
    wanted = [
        {"type": IMU, "id": "axle", "x": -1},
        {"type": IMU, "id": "turned", "x": 1, "yaw": 90},
        {"type": SPEEDOMETER, "id": "speed"},
    ]
    _, (*_, (seen, data)) = readings(scenario(tmp_path), wanted, Control(steer=0.1), 11)
    rate = 10 * math.tan(0.06) / 2.4
    assert seen.time_s == 0.5 and data["speed"] == {"speed": 10}
    assert data["axle"] == pytest.approx([0, 10 * rate, 9.81, 0, 0, rate, math.pi / 2 + rate / 2], abs=1e-6)
    assert data["turned"] == pytest.approx([10 * rate, 2 * rate**2, 9.81, 0, 0, rate, math.pi + rate / 2], abs=1e-6)


def test_the_imu_feels_a_slope_and_the_brake(tmp_path):
    source = scenario(tmp_path, roads=road(tag("elevationProfile", cubic("elevation", b=0.1, s=0))))
    _, (*_, (_, data)) = readings(source, [{"type": IMU, "id": "imu"}], Control(brake=0.5), 5)
    slope = math.atan(0.1)
    assert data["imu"][:3] == pytest.approx([9.81 * math.sin(slope) - 4.5, 0, 9.81 * math.cos(slope)], abs=1e-4)
    _, world = plans(open_simulator(source).course.route, Globe(), RoadOption)
    assert world[5][0].rotation.pitch == pytest.approx(math.degrees(slope), abs=1e-3)


def test_gnss_agrees_with_the_plan_and_with_the_globe(tmp_path):
    roads = tag("header", "<geoReference><![CDATA[+proj=tmerc +lat_0=6e+1 +lon_0=-8]]></geoReference>") + road(
        hdg=math.pi / 2
    )
    source = scenario(tmp_path, roads=roads, init={"Ego": teleport(at(2, 100, h=math.pi / 2)) + speed(10)})
    wanted = [{"type": GNSS, "id": "gps", "x": -1, "z": 2}, {"type": IMU, "id": "imu"}, {"type": MAP, "id": "hd"}]
    _, ((_, data),) = readings(source, wanted, Control(), 1)
    degree_m = 111_319.49
    assert data["gps"] == pytest.approx([60 + 100 / (degree_m / 2) / 2, -8 + 2 / (degree_m / 2), 2], abs=1e-7)
    assert math.sin(data["imu"][6]) == pytest.approx(0, abs=1e-9) and math.cos(data["imu"][6]) > 0
    assert data["hd"] == {"opendrive": (tmp_path / "map.xodr").read_text()}
    ((fix, _), *_), ((place, _), *_) = plans(open_simulator(source).course.route, Globe(60, -8), RoadOption)
    assert [fix["lat"], fix["lon"]] == pytest.approx(data["gps"][:2], abs=1e-9)
    assert (place.location.x, place.location.y, place.rotation.yaw) == pytest.approx((2, -100, -90))


def test_a_map_in_utf_16_is_given_as_text_and_a_bad_origin_is_named(tmp_path):
    file = write_map(tmp_path, tag("header", "<geoReference>+lat_0=north</geoReference>", name="Straße"), road())
    file.write_text(file.read_text(), encoding="utf-16")
    assert 'name="Straße"' in opendrive_text(file)
    with pytest.raises(bridge.InputError, match=r"map\.xodr: line 3: <geoReference>"):
        Globe.of(file)


def test_the_plan_has_the_turn_and_keeps_its_ends_when_thinned():
    route = open_simulator("unprotected_left_turn", rig="front").course.route
    _, world = plans(route, Globe(), RoadOption)
    kept = [world[row] for row in downsample_route(world, 1000)]
    assert [option.name for _, option in kept] == ["LANEFOLLOW", "LEFT", "LANEFOLLOW", "LANEFOLLOW"]
    assert (kept[-1][0].rotation.yaw - kept[0][0].rotation.yaw) % 360 == pytest.approx(270, abs=1)
    assert kept[-1][0].location.y == pytest.approx(-route.points[-1, 1])


def test_thinning_keeps_every_point_of_a_lane_change_but_not_the_one_after():
    options = [RoadOption(value) for value in (4, 4, 5, 5, 4, 4, 4, 4, 4, 2, 2, 4, 4)]
    route = [(carla.Transform(carla.Location(x)), option) for x, option in enumerate(options)]
    assert downsample_route(route, 2) == [0, 2, 3, 7, 9, 11, 12]
