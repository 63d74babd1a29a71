"""The shipped draft weights, judged by geometry worked out by hand."""

import numpy as np
import pytest

import bridge
import generator
from bridge.scene import Weather
from bridge.training import with_trained_rigs
from generator.settings import DRAFT_FOLDER, find_model
from generator.training.recipe import read_recipe
from tests.bridge.builders import box, scene_of, straight_road

FOCAL = 112 / np.tan(np.radians(32.5))


@pytest.fixture(scope="module")
def draft():
    return generator.load("draft")


def front_view(draft, rows=(), weather="day", size=(224, 128), **options):
    scene = scene_of(rows, straight_road(), weather=((0.0, Weather().edited(weather)),))
    return draft.generate(bridge.project(scene, size), **options)[0, 0].astype(float)


def color_at(picture, depth, y, z=0.0):
    """The mean colour around a point `depth` ahead of the front camera."""
    row, column = int(64 + FOCAL * (1.51 - z) / depth), int(112 - FOCAL * y / depth)
    return picture[row - 2 : row + 3, column - 2 : column + 3].mean(axis=(0, 1))


def test_the_weights_are_small_and_are_those_of_the_shipped_recipe():
    assert sum(file.stat().st_size for file in DRAFT_FOLDER.iterdir()) <= 20_000_000
    files = {"checkpoint", "draft_parts"}
    recipe = with_trained_rigs(read_recipe("draft"))
    assert find_model("draft").model_dump(exclude=files) == recipe.model.model_dump(exclude=files)


def test_the_road_follows_the_map(draft):
    picture = front_view(draft)
    for y in (0, 3.5):
        assert np.ptp(color_at(picture, 8, y)) < 20, "grey asphalt"
    red, green, blue = color_at(picture, 10, -5)
    assert green > max(red, blue) + 20, "grass"


@pytest.mark.parametrize(("here", "elsewhere"), [(0, 3.5), (3.5, 0)])
def test_a_car_stands_in_its_box_and_nowhere_else(draft, here, elsewhere):
    picture = front_view(draft, [box(14.0, here, size=(4.6, 1.9, 1.6))])
    red, _, blue = color_at(picture, 10, here, 0.55)
    assert blue > red + 50
    red, _, blue = color_at(picture, 10, elsewhere, 0.55)
    assert blue < red + 15


def test_night_is_dark_and_rain_is_grey(draft):
    day, night, rain = (front_view(draft, weather=weather) for weather in ("day", "night", "rain"))
    assert night.mean() < day.mean() / 3
    assert np.ptp(rain[:15].mean(axis=(0, 1))) < 20 < 60 < np.ptp(day[:15].mean(axis=(0, 1)))


def test_conditions_of_another_size_give_the_same_picture_at_that_size(draft):
    rows = [box(14.0, 0)]
    small, large = front_view(draft, rows), front_view(draft, rows, size=(448, 256))
    assert large.shape == (256, 448, 3)
    assert np.abs(large.reshape(128, 2, 224, 2, 3).mean(axis=(1, 3)) - small).mean() < 6
    given = np.full((1, 1, 256, 448, 3), 77, np.uint8)
    assert (front_view(draft, rows, size=(448, 256), reference=given) == 77).all()
    assert np.abs(front_view(draft, rows, size=(448, 256), video=given, strength=0.02) - 77).mean() < 15
