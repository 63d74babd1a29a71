import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.sources.openscenario import Player, nurbs
from bridge.sources.openscenario.path import Knot, Path
from generator.errors import InputError
from tests.bridge.sources.builders import (
    act,
    at,
    event,
    follow,
    on_state,
    play,
    polyline,
    speed,
    start,
    state_at,
    tag,
    teleport,
    trajectory,
    write_scenario,
)


def clothoid(curvature, length, change=0, **times):
    return tag("Clothoid", at(100, -2, h=0), curvature=curvature, curvaturePrime=change, length=length, **times)


def driving(tmp_path, shape, metres_per_second=10, **options):
    return play(tmp_path, init={"Ego": speed(metres_per_second) + follow(shape, **options)})


@given(st.floats(0.005, 0.1), st.sampled_from([-1, 1]))
def test_an_arc_is_a_circle(tmp_path_factory, curvature, side):
    place = state_at(driving(tmp_path_factory.mktemp("arc"), clothoid(side * curvature, 30)), 2).place
    angle = 20 * curvature
    wanted = 100 + math.sin(angle) / curvature, -2 + side * (1 - math.cos(angle)) / curvature, side * angle
    assert (place.x, place.y, place.heading) == pytest.approx(wanted, abs=2e-3)


def test_a_timed_clothoid_ends_at_the_fresnel_integrals(tmp_path):
    shape = clothoid(0, 10, math.pi / 100, startTime=0, stopTime=2)
    state = state_at(driving(tmp_path, shape, timing="relative"), 2)
    wanted = 100 + 7.798934, -2 + 4.382591, math.pi / 2, 5
    assert (*state.place[:2], state.place.heading, state.speed) == pytest.approx(wanted, abs=2e-3)


def test_a_spline_starts_at_the_entity_and_joins_its_segments(tmp_path):
    def segment(curvature, length, **more):
        return tag("ClothoidSplineSegment", curvatureStart=curvature, curvatureEnd=curvature, length=length, **more)

    spline = tag("ClothoidSpline", segment(0, 10), segment(0.1, 5 * math.pi), segment(0, 50, hOffset=math.pi / 2))
    place = state_at(play(tmp_path, init={"Ego": start(100) + follow(spline)}), 2 + math.pi / 2).place
    assert (place.x, place.y, place.heading) == pytest.approx((110, 8, math.pi), abs=2e-3)


def test_a_weighted_nurbs_is_a_quarter_circle(tmp_path):
    points = [(100, 0, 1), (120, 0, math.sqrt(0.5)), (120, 20, 1)]
    controls = [tag("ControlPoint", at(x, y), weight=weight) for x, y, weight in points]
    shape = tag("Nurbs", *controls, *(tag("Knot", value=value) for value in (0, 0, 0, 1, 1, 1)), order=3)
    place = state_at(driving(tmp_path, shape), 2).place
    assert (place.x, place.y, place.heading) == pytest.approx(
        (100 + 20 * math.sin(1), 20 - 20 * math.cos(1), 1), abs=2e-3
    )


@given(st.integers(2, 5), st.lists(st.floats(0.1, 3), min_size=1, max_size=6))
def test_a_spline_through_its_knot_means_is_the_straight_line(order, spans):
    knots = np.concatenate([np.zeros(order), np.cumsum(spans), np.full(order - 1, np.cumsum(spans)[-1])])
    means = np.array([knots[index + 1 : index + order].mean() for index in range(len(knots) - order)])
    u = np.linspace(0, knots[-1], 50)
    points, shares = nurbs.basis(knots, np.ones(len(means)), order, u)
    assert (shares * means[points]).sum(axis=1) == pytest.approx(u, abs=1e-9)


def test_a_polyline_is_faced_along_and_its_corner_is_turned_over_four_metres(tmp_path):
    player = driving(tmp_path, polyline((100, 0), (110, 0), (110, 20)))
    headings = [state_at(player, time_s).place.heading for time_s in (0.5, 0.8, 0.9, 1, 1.2, 2)]
    assert headings == pytest.approx([0, 0, math.pi / 8, math.pi / 4, math.pi / 2, math.pi / 2])


def test_a_closed_trajectory_goes_round_again(tmp_path):
    square = polyline((100, 0), (110, 0), (110, 10), (100, 10))
    assert state_at(driving(tmp_path, square, closed="true"), 7.5).place[:2] == pytest.approx((100, 5))


def test_the_mode_follow_reaches_each_vertex_on_time_without_a_jump_in_speed(tmp_path):
    player = driving(tmp_path, polyline((100, -2, 0), (130, -2, 2), (150, -2, 4)), timing="absolute", mode="follow")
    states = [state_at(player, time_s) for time_s in (1, 2, 3)]
    assert [(state.place.x, state.speed) for state in states] == [
        pytest.approx(p) for p in [(112.5, 15), (130, 20), (145, 10)]
    ]


def test_a_position_beside_a_trajectory(tmp_path):
    position = tag("Position/TrajectoryPosition", trajectory(clothoid(0.05, 40)), s=10 * math.pi, t=3)
    place = state_at(play(tmp_path, init={"Ego": teleport(position)}), 0).place
    assert (place.x, place.y, place.heading) == pytest.approx((117, 18, math.pi / 2), abs=2e-3)


def test_a_tilt_outlasts_the_trajectory(tmp_path):
    fall = tag("Polyline", tag("Vertex", at(100, -2)), tag("Vertex", at(110, -2, r=1.5)))
    place = state_at(driving(tmp_path, fall), 3).place
    assert (place.x, place.roll) == pytest.approx((130, 1.5))


@given(st.floats(-3, 3), st.floats(-5, 25), st.floats(-4, 4))
def test_locating_a_point_undoes_going_to_it(heading, run, left):
    cos, sin = math.cos(heading), math.sin(heading)
    path = Path([Knot(s * cos, s * sin, 0.0) for s in (0, 7, 7, 20)])
    assert path.locate(run * cos - left * sin, run * sin + left * cos) == pytest.approx((run, left), abs=1e-6)


def test_a_trajectory_catalog_that_refers_to_itself_is_refused(tmp_path):
    reference = tag("TrajectoryRef/CatalogReference", catalogName="Lines", entryName="t")
    position = tag("Position/TrajectoryPosition", reference, s=0)
    entry = tag("Trajectory", tag("Shape/Polyline", *[tag("Vertex", position)] * 2), name="t")
    (tmp_path / "lines.xosc").write_text(tag("OpenSCENARIO/Catalog", entry, name="Lines"))
    with pytest.raises(InputError, match="circular"):
        play(
            tmp_path,
            head=tag("CatalogLocations/TrajectoryCatalog/Directory", path="."),
            init={"Ego": teleport(position)},
        )


def test_a_long_polyline_keeps_little_for_each_vertex_and_is_still_checked(tmp_path):
    path = write_scenario(tmp_path, init={"Ego": follow(polyline(*((x / 4, -2, x) for x in range(2000))), "absolute")})
    tracemalloc.start()
    Player(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / 2000 < 1600
    path.write_text(path.read_text().replace('time="1500"', 'time="1500" speed="3"'))
    with pytest.raises(InputError, match="the attribute 'speed' of <Vertex> is not supported"):
        Player(path)


def play_with_no_map(folder, *acts, **options):
    path = write_scenario(folder, *acts, **options)
    path.write_text(path.read_text().replace('<LogicFile filepath="map.xodr"/>', ""))
    return Player(path)


def test_with_no_map_the_end_of_a_trajectory_stops_a_change_of_speed_too(tmp_path):
    init = speed(10) + speed(20, "linear", "rate", 1) + follow(polyline((0, 0), (20, 0)))
    player = play_with_no_map(tmp_path, init={"Ego": init})
    state = state_at(player, 5)
    assert state.speed == 0
    assert 20 <= state.place.x <= 20 + 12 * 0.05
    assert any("no road to follow" in note for note in player.world.notes)


def test_with_no_map_a_trajectory_hands_its_speed_to_the_next(tmp_path):
    first = event(follow(polyline((0, 0), (20, 0))), name="first")
    second = event(follow(polyline((20, 0), (20, 30))), on_state("event", "first", "endTransition"))
    player = play_with_no_map(tmp_path, act(first, second), init={"Ego": teleport(at(0, 0)) + speed(10)})
    assert [state_at(player, time_s).place[:2] for time_s in (3, 7)] == [pytest.approx((20, y)) for y in (10, 30)]


def test_a_timed_spline_starts_at_zero_unless_it_says(tmp_path):
    segments = (tag("ClothoidSplineSegment", curvatureStart=0, length=20, **time) for time in ({}, {"timeStart": 4}))
    player = play(tmp_path, init={"Ego": start(100) + follow(tag("ClothoidSpline", *segments, timeEnd=5), "relative")})
    assert [state_at(player, time_s).place.x for time_s in (2, 4.5)] == pytest.approx([110, 130])
