"""What holds for all of the library's cases."""

from itertools import combinations

import numpy as np
import pytest
import shapely
from PIL import Image

from docs import draw_library
from tests.scenarios.measures import CASES, FPS, LIBRARY, Track, declared_parameters, gap, play, time_to_collision

every_case = pytest.mark.parametrize("name", CASES)


def test_no_file_is_left_untested():
    assert sorted(path.stem for path in LIBRARY.glob("*.xosc")) == sorted(CASES)


def test_the_measures_agree_with_worked_examples():
    def square(start, velocity):
        centre = np.array(start) + np.arange(3)[:, None] / FPS * velocity
        return Track("car", centre[:, None] + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]), np.zeros(3))

    eastwards = square((0, 0), (10, 0))
    assert gap(eastwards, square((12, 0), (5, 0))) == pytest.approx([10, 9.75, 9.5])
    assert time_to_collision(eastwards, square((12, 0), (5, 0))) == pytest.approx([2, 1.95, 1.9])
    assert time_to_collision(eastwards, square((20, -10), (0, 5))) == pytest.approx([1.8, 1.75, 1.7])
    assert np.isinf(time_to_collision(eastwards, square((20, -10), (0, 10)))).all()


@every_case
def test_it_plays_as_written_and_stops_by_itself(name):
    scene = play(name).scene
    assert (scene.origin.ego, scene.origin.repairs, scene.origin.notes) == ("Ego", (), ())
    assert 5 <= scene.time_s[-1] <= 10


@every_case
def test_nobody_touches_anybody(name):
    for (one, a), (other, b) in combinations(play(name).tracks.items(), 2):
        assert gap(a, b).min() > (0.1 if a.category == b.category == "pedestrian" else 0.4), (one, other)


@every_case
def test_vehicles_stay_on_the_road_and_people_on_road_or_pavement(name):
    run = play(name)

    def area(wanted):
        return shapely.union_all([shapely.Polygon(part.points).buffer(0.02) for part in run.scene.map if wanted(part)])

    road = area(lambda part: part.kind == "lane" and part.subtype not in ("sidewalk", "median"))
    paved = area(lambda part: part.kind == "lane" and part.subtype != "median")
    for entity, track in run.tracks.items():
        assert shapely.covers(paved if track.category == "pedestrian" else road, track.footprint).all(), entity


@every_case
def test_motion_is_within_the_grip_of_tyres_and_nothing_slides_sideways(name):
    for entity, track in play(name).tracks.items():
        acceleration = np.linalg.norm(np.gradient(track.velocity, 1 / FPS, axis=0), axis=1)
        assert acceleration.max() < 8, entity
        sideways = track.velocity[:, 1] * np.cos(track.heading) - track.velocity[:, 0] * np.sin(track.heading)
        assert (np.abs(sideways) <= 0.15 * track.speed + 1e-6).all(), entity


@every_case
def test_a_camera_sees_the_hazard_at_the_critical_moment(name):
    run = play(name)
    assert run.pixels(run.critical_frame).max() > 100


@every_case
def test_each_parameter_changes_the_scene_over_its_whole_range(name):
    def outcome(**parameters):
        scene = play(name, **parameters).scene
        return scene.boxes.pose.position, scene.weather

    positions, weather = outcome()
    for key, (_, *limits) in declared_parameters(name).items():
        assert len(limits) == 2, key
        for limit in limits:
            other_positions, other_weather = outcome(**{key: limit})
            assert np.abs(other_positions - positions).max() > 0.2 or other_weather != weather, (key, limit)


@every_case
def test_it_has_a_small_picture(name):
    path = draw_library.PICTURES / f"{name}.jpg"
    assert path.stat().st_size < 30_000
    with Image.open(path) as image:
        assert image.size == draw_library.SIZE


def test_the_tables_in_the_docs_are_up_to_date():
    written = draw_library.PAGE.read_text(encoding="utf-8").partition(draw_library.MARKER)[2]
    assert written == draw_library.tables(), "run python -m docs.draw_library"
