"""Axes, classes, the ground and the weather, which live worlds and logs share."""

import carla
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.projection.prompts import time_of_day, weather_words
from bridge.scene import Weather
from bridge.scene.poses import compose
from bridge.sources.carla.actors import CarlaBox, Description, body_of, find_ego
from bridge.sources.carla.axes import pose_to_carla, poses_from_carla
from bridge.sources.carla.ground import Ground
from bridge.sources.carla.remarks import Remarks
from bridge.sources.carla.weather import PARAMETERS, weather_from_carla, weather_to_carla
from bridge.sources.opendrive import RoadNetwork, read_road_network
from tests.bridge.sources.carla.support import transform
from tests.carla_server.script import STRAIGHT_ROAD

FLIP = np.diag([1, -1, 1, 1])
SOUND = CarlaBox((0, 0, 0.7, 0, 0, 0), (2.0, 0.9, 1.5))
POSES = st.tuples(*[st.floats(-100, 100)] * 3, *[st.floats(-540, 540) | st.sampled_from([90, -90, 180])] * 3)


def client_matrix(pose):
    return FLIP @ np.array(transform(pose).get_matrix()) @ FLIP


@given(POSES, POSES)
def test_poses_and_their_products_agree_with_the_client(outer, inner):
    ours = compose(poses_from_carla(outer), poses_from_carla(inner))
    np.testing.assert_allclose(ours.matrices()[0], client_matrix(outer) @ client_matrix(inner), atol=1e-3)


@given(POSES)
def test_poses_go_back_to_carla(pose):
    back = pose_to_carla(poses_from_carla(pose).matrices()[0])
    np.testing.assert_allclose(client_matrix(back), client_matrix(pose), atol=1e-4)


@pytest.mark.parametrize(
    ("type_id", "attributes", "category", "repairs"),
    [
        ("vehicle.acme.one", {"base_type": "Bus"}, "bus", 0),
        ("vehicle.acme.one", {"base_type": "van"}, "car", 0),
        ("vehicle.acme.one", {"base_type": "bycicle"}, "bicycle", 0),
        ("vehicle.acme.one", {"base_type": "car", "special_type": "emergency"}, "emergency", 0),
        ("vehicle.ford.ambulance", {"base_type": "van"}, "emergency", 0),
        ("vehicle.kawasaki.ninja", {"base_type": ""}, "motorcycle", 1),
        ("vehicle.acme.one", {"number_of_wheels": "2"}, "motorcycle", 1),
        ("vehicle.acme.one", {}, "car", 1),
        ("static.prop.barrel", {}, "other", 0),
    ],
)
def test_classes(type_id, attributes, category, repairs):
    remarks = Remarks()
    body = body_of(Description(1, type_id, attributes), SOUND, remarks)
    assert (body.category, body.box, len(remarks.sentences())) == (category, SOUND, repairs)


@given(st.tuples(*[st.floats()] * 3), st.tuples(*[st.floats()] * 3))
def test_whatever_box_is_reported_a_vehicle_gets_a_sound_one(centre, size):
    remarks, reported = Remarks(), CarlaBox((*centre, 0, 0, 0), size)
    box = body_of(Description(1, "vehicle.acme.one", {"base_type": "car"}), reported, remarks).box
    assert all(0.05 <= side <= 30 for side in box.size)
    assert np.linalg.norm(box.pose) < 40
    assert (box is not reported) == bool(remarks.sentences())


def test_among_several_heroes_the_first_vehicle_is_taken_and_said():
    kinds = ["sensor.camera.rgb", "walker.pedestrian.0001", "vehicle.audi.a2", "vehicle.audi.tt"]
    actors, notes = [Description(i, kind, {"role_name": "Hero"}) for i, kind in enumerate(kinds)], Remarks()
    assert find_ego(actors, None, notes).id == 2
    assert "3 actors could be the ego" in notes.sentences()[0]


def test_a_valley_hides_nothing_but_a_hill_does(tmp_path):
    (tmp_path / "slope.xodr").write_text(STRAIGHT_ROAD.replace('s="0" a="0" b="0"', 's="0" a="-100" b="0.2"'))
    ground = Ground(read_road_network(tmp_path / "slope.xodr"))
    places = np.array([(-190, 0, -98), (700, 0, 80), (700, 0, 30), (700, 9e4, 30), (-9e4, 0, -500)], float)
    assert ground.hidden(places, ego_z=80) == [2, 4]
    assert Ground(RoadNetwork()).hidden(places, ego_z=0) == [0, 4]


@pytest.mark.parametrize(
    ("preset", "words"),
    [
        ("Default", "daytime. clear sky"),
        ("ClearNoon", "daytime. clear sky"),
        ("CloudyNoon", "daytime. cloudy"),
        ("ClearSunset", "sunset. clear sky"),
        ("SoftRainSunset", "sunset. light rain"),
        ("HardRainNoon", "daytime. rainy, wet road"),
        ("ClearNight", "night. clear sky"),
        ("HardRainNight", "night. rainy, foggy, wet road"),
        ("DustStorm", "daytime. foggy"),
    ],
)
def test_presets_read_as_their_names(preset, words):
    theirs = getattr(carla.WeatherParameters, preset)
    weather = weather_from_carla({name: getattr(theirs, name) for name in PARAMETERS})
    assert f"{time_of_day(weather)}. {weather_words(weather)}" == words


@pytest.mark.parametrize("presets", ["clear", "sunset,cloudy", "night,rain", "fog"])
def test_our_weather_reads_the_same_after_a_trip_through_carla(presets):
    ours = Weather().edited(presets)
    back = weather_from_carla(dict.fromkeys(PARAMETERS, 0.0) | weather_to_carla(ours))
    assert (time_of_day(back), weather_words(back)) == (time_of_day(ours), weather_words(ours))
    assert back.sun_azimuth == pytest.approx(ours.sun_azimuth, abs=0.01)
