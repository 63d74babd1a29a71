"""The heights and angles that decide where a box's centre is."""

import math

import numpy as np
import pytest

from bridge.scene import load_rig
from bridge.sources.openscenario import read_scenario
from tests.bridge.sources.builders import (
    act,
    at,
    at_time,
    cubic,
    event,
    follow,
    play,
    polyline,
    road,
    speed,
    start,
    state_at,
    tag,
    teleport,
    vehicle,
    write_scenario,
)

HILL = tag("elevationProfile", cubic("elevation", 0, 0.1, s=0))


def having(**values):
    return {"Ego": vehicle(tag("Properties", *(tag("Property", name=k, value=v) for k, v in values.items())))}


def through(*positions):
    return speed(10) + follow(tag("Polyline", *(tag("Vertex", position) for position in positions)))


def test_a_position_with_no_height_beside_a_road_is_at_the_level_of_that_road(tmp_path):
    player = play(tmp_path, init={"Ego": teleport(at(200, -10))}, roads=road(HILL))
    assert state_at(player, 0).place.z == pytest.approx(20)


@pytest.mark.parametrize("side_m", [20, 100])
def test_a_high_trajectory_stays_high_over_the_road_that_it_crosses(tmp_path, side_m):
    player = play(tmp_path, init={"Ego": through(at(100, -side_m, z=10), at(100, side_m, z=10))})
    assert state_at(player, side_m / 10).place[:3] == pytest.approx((100, 0, 10))


@pytest.mark.parametrize(("stated", "pitch"), [({}, -math.atan(0.25)), ({"p": 0}, 0)])
def test_a_climb_off_the_ground_pitches_the_body_unless_its_pitch_is_stated(tmp_path, stated, pitch):
    player = play(tmp_path, init={"Ego": through(at(100, -2, **stated), at(140, -2, z=10, **stated))})
    place = state_at(player, 2).place
    assert (place.z, place.pitch) == pytest.approx((5, pitch))


def test_a_body_points_along_its_lane_where_the_bank_changes(tmp_path):
    twist = tag("lateralProfile", cubic("superelevation", 0, 0.02, s=0))
    player = play(tmp_path, init={"Ego": start(30, 1, lane=-2)}, roads=road(twist, length=60))
    here, then = state_at(player, 0).place, state_at(player, 0.05).place
    dx, dy, dz = np.subtract(then[:3], here[:3])
    wanted = math.atan2(dy, dx), -math.atan2(dz, math.hypot(dx, dy))
    assert (here.heading, here.pitch) == pytest.approx(wanted, abs=1e-3)


def test_a_point_where_a_steep_banked_road_leans_over_its_end_is_on_it(tmp_path):
    bank = tag("lateralProfile", cubic("superelevation", 0.5, s=0))
    player = play(tmp_path, init={"Ego": teleport(at(100.1, -6))}, roads=road(HILL, bank, length=100))
    assert state_at(player, 0).place.roll == pytest.approx(0.5)


def test_a_position_relative_to_an_object_counts_from_its_whole_attitude(tmp_path):
    upright = tag("Orientation", type="relative", r=-math.pi / 2)
    beside = tag("Position/RelativeObjectPosition", upright, entityRef="Ego", dx=0, dy=0, dz=1)
    player = play(tmp_path, init={"Ego": teleport(at(100, -2, r=math.pi / 2)), "Other": teleport(beside)})
    assert state_at(player, 0, "Other").place[:6] == pytest.approx((100, -3, 0, 0, 0, 0))


def test_a_relative_heading_with_ds_lane_counts_from_the_traffic_of_the_lane(tmp_path):
    aligned = tag("Orientation", type="relative", h=0)
    opposite = tag("Position/RelativeLanePosition", aligned, entityRef="Ego", dLane=1, dsLane=10)
    place = state_at(play(tmp_path, init={"Ego": start(100), "Other": teleport(opposite)}), 0, "Other").place
    assert (place.x, place.y, math.cos(place.heading)) == pytest.approx((110, 2, -1))


def test_a_body_led_by_its_front_axle_trails_behind_it(tmp_path):
    story = act(event(follow(polyline((100, -2), (100, 38))), at_time(0)))
    init = {"Ego": teleport(at(100, -2)) + speed(0.5)}
    path = write_scenario(tmp_path, story, init=init, bodies=having(refpoint_x_offset=3))
    scene = read_scenario(path, rig=load_rig(), seconds=10)
    # The rear axle, which carries the ego frame, draws a tractrix.
    run = 0.5 * scene.time_s
    axle = np.column_stack([100 - 3 / np.cosh(run / 3), run - 2 - 3 * np.tanh(run / 3)])
    assert np.allclose(scene.ego.position[:, :2], axle, rtol=0, atol=0.02)
    assert scene.boxes.pose.position[0] == pytest.approx((98, -2, 0.75))


@pytest.mark.parametrize(("turning", "heading"), [("corner", 1.5), ("segment", 0.2), ("off", 2)])
def test_a_body_that_ignores_headings_faces_on_after_a_stated_one(tmp_path, turning, heading):
    init = {"Ego": through(at(100, -2, h=2), at(110, -2), at(120, -2))}
    player = play(tmp_path, init=init, bodies=having(ignoreHeadingForTrajMotion="true", plineInterpolation=turning))
    assert state_at(player, 0.9).place.heading == pytest.approx(heading)
    assert state_at(player, 1.5).place[:4] == pytest.approx((115, -2, 0, 0))
