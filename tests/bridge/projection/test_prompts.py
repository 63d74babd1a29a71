import pytest

from bridge.projection.prompts import PromptWriter
from bridge.scene import Weather
from tests.bridge.builders import box, rectangle, scene_of, straight_road


def test_each_view_names_what_it_sees():
    rows = [box(12, 0), box(30, 0, track="b"), box(20, 2, track="c", category="pedestrian"), box(200, 0, track="far")]
    rows += [box(-50, 0, track="d", category="emergency"), box(1.4, 0, track="ego", is_ego=True)]
    prompts = PromptWriter(scene_of(rows, straight_road(), rig="nuscenes")).prompts(0)
    assert prompts[1] == "daytime. clear sky. country road. cars, pedestrian. A car is close by."
    assert prompts[4] == "daytime. clear sky. country road. emergency vehicle. An emergency vehicle is in the distance."
    assert prompts[3] == "daytime. clear sky. country road."


@pytest.mark.parametrize(
    ("presets", "text", "expected"),
    [
        ("night,rain", None, "night. rainy, wet road. open ground."),
        ("sunset,fog", None, "sunset. foggy. open ground."),
        ("overcast", "a harbour\nroad.", "daytime. overcast. a harbour road."),
        ("day", "Tokyo at night", "clear sky. Tokyo at night."),
        ("night", "snowy pass", "night. snowy pass."),
    ],
)
def test_weather_and_the_users_text(presets, text, expected):
    assert PromptWriter(scene_of(weather=((0.0, Weather().edited(presets)),)), text).prompts(0) == (expected,)


def test_the_weather_changes_at_its_frame():
    writer = PromptWriter(scene_of(frames=5, weather=((0.0, Weather()), (0.2, Weather().edited("night")))))
    assert [writer.prompts(frame)[0].split(".")[0] for frame in range(4)] == ["daytime", "daytime", "night", "night"]


def test_surroundings_come_from_the_lanes():
    street = [*straight_road(), rectangle("lane", -50, 50, -5, -3, "sidewalk")]
    crossing = [*street, rectangle("lane", 10, 20, -2, 2, "connector")]
    places = [PromptWriter(scene_of([], lanes)).prompts(0)[0].split(". ")[2] for lanes in (street, crossing)]
    assert places == ["urban street scene.", "urban intersection."]
