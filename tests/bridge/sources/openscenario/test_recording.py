import math
from pathlib import Path

import numpy as np
import pytest

import scenarios
from bridge.scene import load_rig
from bridge.sources.openscenario import read_scenario
from tests.bridge.sources.builders import act, at_time, event, in_lane, speed, start, tag, vehicle, write_scenario

CUT_IN = Path(scenarios.__file__).parent / "cut_in.xosc"


def read(path, **options):
    return read_scenario(path, rig=load_rig(), **options)


@pytest.mark.parametrize(("fps", "frames"), [(10, 50), (12, 60), (30, 150), (7.5, 38)])
def test_frames_hold_the_state_at_exactly_their_time(tmp_path, fps, frames):
    story = act(event(speed(30, "linear", "rate", 2), at_time(1)))
    scene = read(write_scenario(tmp_path, story, bodies={"Ego": vehicle(axle=-0.5)}), fps=fps, seconds=5)
    time_s = np.arange(frames) / fps
    x = 100 + 10 * time_s + np.maximum(time_s - 1, 0) ** 2
    assert scene.time_s == pytest.approx(time_s)
    assert np.allclose(scene.ego.position, np.column_stack([x - 0.5, 0 * x - 2, 0 * x]), rtol=0, atol=1e-6)
    assert np.allclose(scene.boxes.pose.position, np.column_stack([x + 1, 0 * x - 2, 0 * x + 0.75]), rtol=0, atol=1e-6)
    assert scene.boxes.is_ego.all()


def test_motion_does_not_depend_on_the_frame_rate():
    slow, fast = read(CUT_IN, fps=7.5).boxes, read(CUT_IN, fps=30).boxes
    assert np.allclose(slow.pose.position, fast[fast.frame % 4 == 0].pose.position, rtol=0, atol=1e-9)


def test_the_stop_trigger_ends_a_scene_and_an_endless_one_is_cut(tmp_path):
    stopped = read(write_scenario(tmp_path, stop=at_time(2)), seconds=5)
    assert (stopped.frames, stopped.origin.notes) == (21, ())
    endless = read(write_scenario(tmp_path, init={"Ego": start(0, 0)}), fps=1)
    assert endless.frames == 600
    assert "had not stopped after 600 s" in endless.origin.notes[0]


def test_entities_come_and_go(tmp_path):
    def entity_action(action):
        return tag("GlobalAction/EntityAction", action, entityRef="Other")

    add, delete = entity_action(tag("AddEntityAction", in_lane(200))), entity_action(tag("DeleteEntityAction"))
    story = act(event(add, at_time(1)), event(delete, at_time(2), name="delete"))
    boxes = read(write_scenario(tmp_path, story, init={"Ego": start(100), "Other": ""}), seconds=3).boxes
    assert boxes.frame[boxes.name == "Other"].tolist() == list(range(11, 21))


def test_environments_become_weather(tmp_path):
    def environment(*parts):
        return tag("GlobalAction/EnvironmentAction/Environment", *parts, name="e")

    sun = tag("Sun", elevation=0.3, azimuth=math.pi / 2)
    rain = tag("Precipitation", precipitationType="rain", precipitationIntensity=5)
    day = environment(tag("Weather", sun, rain, tag("Fog", visualRange=80), fractionalCloudCover="sixOktas"))
    night = environment(tag("TimeOfDay", animation="false", dateTime="2024-03-21T00:00:00"))
    scene = read(write_scenario(tmp_path, act(event(night, at_time(1))), globals=day), seconds=2)
    first, last = scene.weather_at(0), scene.weather_at(19)
    assert (first.sun_elevation, first.sun_azimuth, first.cloud, first.rain) == pytest.approx((0.3, 0, 0.75, 0.5))
    assert (last.sun_elevation, last.visibility) == pytest.approx((-math.pi / 4, 80), abs=0.02)
