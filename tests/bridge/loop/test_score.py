"""Each figure of score.json, against geometry worked out by hand."""

import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.loop import Control
from bridge.loop.scoring.contact import contact_times
from bridge.loop.stop_lines import stop_lines
from bridge.sources.opendrive import read_road_network
from tests.bridge.builders import box, boxes_of, element, rectangle, scene_of, straight_road
from tests.bridge.loop.support import scenario, score_of
from tests.bridge.sources.builders import act, at_time, event, lane_change, road, start, tag

PLACES, SPEEDS = st.floats(-12, 12), st.floats(-10, 10)


@given(PLACES, PLACES, st.floats(-3, 3), st.floats(-3, 3), SPEEDS, SPEEDS)
def test_contact_times_agree_with_moving_polygons(x, y, yaw, own_yaw, vx, vy):
    boxes = boxes_of([box(0, 0, yaw=own_yaw), box(x, y, yaw=yaw, size=(7, 1, 2), track="b")])
    begin, end, _ = contact_times(boxes, np.array([[1, 2, 0], [vx + 1, vy + 2, 0]]), 0)
    own, other = boxes.corners()[:, [0, 2, 6, 4], :2]
    for time_s in np.linspace(-3, 3, 61):
        area = shapely.Polygon(own).intersection(shapely.Polygon(other + time_s * np.array([vx, vy])))
        if not 0 < area.length < 1e-3 and not (area.length and area.area < 1e-6):
            assert (begin[1] < time_s < end[1]) == (area.area > 0)


def test_running_into_a_standing_car(tmp_path):
    score = score_of(scenario(tmp_path, init={"Ego": start(100), "Parked": start(127.5, 0)}))
    # The bumpers are at 103 and 126.5 m.
    hit = {"time_s": 2.35, "name": "Parked", "track": "Parked", "category": "car", "side": "front"}
    assert score["collisions"] == [hit | {"at_fault": True, "ego_speed": 10, "relative_speed": 10}]
    assert score["least_time_to_collision"] == {"seconds": 0, "time_s": 2.35, "name": "Parked"}
    assert (score["driving_score"], score["route_completion"], score["distance_m"]) == (60, 1, 50)
    assert [(event["kind"], event["time_s"]) for event in score["events"]] == [
        ("collision", 2.35),
        ("route_completed", 5),
    ]


def test_stopping_short_of_it(tmp_path):
    source = scenario(tmp_path, init={"Ego": start(100), "Parked": start(127.5, 0)})
    score = score_of(source, lambda seen: Control(brake=5 / 9 * (seen.time_s >= 1)))
    # Braking at 5 m/s² from a gap of 13.5 m: the time to collision is least at 5.9 m/s, where it is v / a = 1.18 s.
    assert score["least_time_to_collision"]["seconds"] == pytest.approx(math.sqrt(2 * 5 * 3.5) / 5, abs=0.05)
    assert (score["collisions"], score["route_completion"], score["driving_score"]) == ([], 0.4, 40)
    comfort = score["comfort"]
    assert (comfort["max_braking"], comfort["max_acceleration"], comfort["max_jerk"]) == (5, 0, 10)
    assert comfort["comfortable_share"] == (50 - 20 - 5) / 50


def test_a_collision_between_two_steps_is_found_and_can_end_the_run(tmp_path):
    source = scenario(tmp_path, init={"Ego": start(100, 2), "Fast": start(40, 42)})
    score = score_of(source, fps=1, stop_on_collision=True)
    assert [(hit["time_s"], hit["side"]) for hit in score["collisions"]] == [(1.4, "rear")]
    assert (score["ending"], score["duration_s"]) == ("the ego collided", 2)
    assert not score["collisions"][0]["at_fault"] and score["infraction_penalty"] == 1


def verdicts(score):
    return [(hit["side"], hit["at_fault"]) for hit in score["collisions"]]


def swerve(seen):
    """Right for a second and left for another: at 4 m/s² that is 4 m aside, into the next lane."""
    return Control(steer=math.atan(0.04 * 2.4) / 0.6 * (1 if seen.time_s < 1 else -1 if seen.time_s < 2 else 0))


def test_cutting_in_front_of_a_faster_car_is_the_egos_fault_for_three_seconds(tmp_path):
    # The gap closes at 10 m/s, from 26 or 56 m.
    soon = score_of(scenario(tmp_path, init={"Ego": start(100), "Fast": start(70, 20, lane=-2)}), swerve)
    assert verdicts(soon) == [("rear", True)] and soon["infraction_penalty"] == 0.6
    assert soon["collisions"][0]["time_s"] == pytest.approx(2.55, abs=0.03)
    late = score_of(scenario(tmp_path, seconds=6, init={"Ego": start(100), "Fast": start(40, 20, lane=-2)}), swerve)
    assert verdicts(late) == [("rear", False)]


def test_a_car_that_pulls_in_behind_the_ego_and_hits_it_is_at_fault_itself(tmp_path):
    pulls_in = act(event(lane_change(-1), at_time(0)), actor="Fast")
    source = scenario(tmp_path, pulls_in, init={"Ego": start(100), "Fast": start(70, 20, lane=-2)})
    assert verdicts(score_of(source)) == [("rear", False)]


def test_a_side_swipe_and_reversing_into_a_car(tmp_path):
    swipe = score_of(scenario(tmp_path, init={"Ego": start(100), "Beside": start(101, lane=-2)}), swerve)
    assert verdicts(swipe) == [("right", True)]
    # On a circle of 25 m, the front corner is 25 - 24 cos a + 3 sin a = 3 m to the right at a = 0.305.
    assert swipe["collisions"][0]["time_s"] == pytest.approx(0.305 * 25 / 10, abs=0.02)
    source = scenario(tmp_path, seconds=2, init={"Ego": start(100, 0), "Parked": start(92.4, 0)})
    score = score_of(source, lambda seen: Control(throttle=1, reverse=True))
    assert verdicts(score) == [("rear", True)]
    assert (score["collisions"][0]["time_s"], score["collisions"][0]["ego_speed"]) == pytest.approx((1.2, -6), abs=0.01)


def test_an_ego_that_comes_to_rest_within_the_step_of_the_blow_is_still_at_fault(tmp_path):
    # It needs 2.72 m to stop from 7 m/s, and has 2.7 m.
    source = scenario(tmp_path, seconds=1, init={"Ego": start(100, 7), "Parked": start(106.7, 0)})
    assert verdicts(score_of(source, lambda seen: Control(brake=1))) == [("front", True)]


def test_an_overlap_at_the_start_is_not_the_agents_fault(tmp_path):
    score = score_of(scenario(tmp_path, seconds=1, init={"Ego": start(100), "Parked": start(103, 0)}))
    assert [(hit["time_s"], hit["at_fault"]) for hit in score["collisions"]] == [(0, False)]


def test_each_kind_of_object_has_its_penalty_and_a_bridge_or_a_near_miss_has_none():
    things = [
        {"x": 10, "y": 0, "category": "pedestrian", "track": "walker"},
        {"x": 20, "y": 1.9, "category": "other", "track": "grazed"},
        {"x": 30, "y": 1.95, "track": "missed"},
        {"x": 40, "y": 0, "z": 6, "track": "overhead"},
    ]
    rows = [box(**thing, frame=frame) for thing in things for frame in range(51)]
    score = score_of(scene_of(rows, frames=51, speed=10), played={})
    assert [hit["name"] for hit in score["collisions"]] == ["walker", "grazed"]
    assert (score["infraction_penalty"], score["off_road"]) == (0.5 * 0.65, None)


def test_the_distance_off_the_road_lowers_the_score():
    island = element("drivable_area", [(10, -2), (20, -2), (20, 2), (10, 2)], "hole")
    paving = [rectangle("drivable_area", -9, 99, -5, 5), island, rectangle("lane", 10, 20, -2, 2, "sidewalk")]
    score = score_of(scene_of((), paving, frames=41, speed=10), played={})
    # The box's centre is 1.35 m ahead of the axle.
    assert [(event["kind"], event["time_s"]) for event in score["events"]][:2] == [
        ("off_road", 0.9),
        ("back_on_road", 1.9),
    ]
    assert (score["off_road"], score["driving_score"]) == ({"seconds": 1, "distance_m": 10, "share": 0.25}, 75)


def test_driving_as_the_source_did_completes_the_route_at_any_rate():
    # The recording lasts 2.25 s, and the run's last step is at 2.2 s.
    score = score_of(scene_of(frames=28, fps=12, speed=10), played={})
    assert (score["route_completion"], score["route_m"]) == (1, 22)


def test_progress_away_from_the_route_does_not_count():
    steer = -math.atan(2.75 / 50) / 0.6
    score = score_of(scene_of((), straight_road(), frames=61, speed=10), lambda seen: Control(steer=steer), played={})
    # A circle of 50 m is 10 m from its tangent 30 m on.
    assert score["route_completion"] == pytest.approx(30 / 60, abs=1 / 60)
    assert [event["kind"] for event in score["events"]] == ["off_road", "off_route"]
    assert (score["comfort"]["max_lateral_acceleration"], score["comfort"]["max_yaw_rate"]) == (2, 0.2)


def lit(folder, red_from_s, *validity, orientation="+"):
    signal = tag("signals/signal", *validity, id=7, s=125.5, t=-9, dynamic="yes", orientation=orientation)
    phases = [
        tag("Phase", tag("TrafficSignalState", trafficSignalId=7, state=state), name=state, duration=duration)
        for state, duration in [("green", red_from_s), ("red", 60)]
    ]
    return scenario(
        folder, roads=road(signal), signals=tag("TrafficSignals/TrafficSignalController", *phases, name="c")
    )


def test_a_red_light_counts_when_the_bumper_crosses_its_line(tmp_path):
    score = score_of(lit(tmp_path, 2))
    assert (score["red_lights"], score["driving_score"]) == ([{"time_s": 2.25, "signal": "7", "ego_speed": 10}], 70)
    assert score_of(lit(tmp_path, 2.3))["red_lights"] == []
    assert score_of(lit(tmp_path, 2, orientation="-"))["red_lights"] == []
    assert score_of(lit(tmp_path, 2, tag("validity", fromLane=-2, toLane=-2)))["red_lights"] == []


def test_lights_without_a_road_network_are_not_scored_as_obeyed(tmp_path):
    bridge.convert(lit(tmp_path, 2), tmp_path / "stored")
    assert score_of(tmp_path / "stored")["red_lights"] is None
    assert len(score_of(tmp_path / "stored", played={"map": tmp_path / "map.xodr"})["red_lights"]) == 1
    other = tmp_path / "other.xodr"
    other.write_text((tmp_path / "map.xodr").read_text().replace('id="7"', 'id="8"'))
    assert score_of(tmp_path / "stored", played={"map": other})["red_lights"] is None


@pytest.mark.parametrize("town", ["Town01", "Town10HD"])
def test_a_town_s_stop_lines_face_the_way_of_carla_s_lanes(samples, town):
    carla, file = pytest.importorskip("carla"), samples / f"maps/{town}.xodr"
    theirs, lines = carla.Map(town, file.read_text()), stop_lines(read_road_network(file))
    expected = [
        (mark.id, theirs.get_waypoint_xodr(mark.road_id, lane, mark.s))
        for mark in theirs.get_all_landmarks_of_type("1000001")
        for low, high in mark.get_lane_validities()
        for lane in range(low, high + 1)
    ]
    expected = [(signal, point) for signal, point in expected if point and point.lane_type == carla.LaneType.Driving]
    assert len(expected) > 20
    for signal, point in expected:
        place, forward = point.transform.location, point.transform.get_forward_vector()
        assert any(
            math.dist(line.ends[:, :2].mean(axis=0), (place.x, -place.y)) < 0.1
            and line.direction @ (forward.x, -forward.y) > 0.99
            for line in lines
            if line.signal == signal
        )
