"""The bicycle, the tracker and the two simulators, against motion worked out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.loop import Control, Trajectory
from bridge.loop.vehicle import Vehicle
from bridge.scene import Poses
from bridge.scene.poses import quaternion_from_euler
from tests.bridge.builders import box, scene_of, straight_road
from tests.bridge.loop.support import episode_of, run, scenario
from tests.bridge.sources.builders import (
    act,
    at_time,
    by_entity,
    cubic,
    event,
    in_lane,
    road,
    speed,
    start,
    tag,
    vehicle,
)


def test_braking_stops_at_the_textbook_distance_and_never_reverses():
    move = Vehicle(max_deceleration=8).move(12, Control(brake=0.5), 10)
    assert (move.forward_m, move.speed) == (18, 0)
    assert Vehicle().move(0, Control(throttle=0.5, hand_brake=True), 1) == (0, 0, 0, 0)
    assert Vehicle().move(0, Control(throttle=0.4, reverse=True), 1) == (-1, 0, 0, -2)


def test_a_negative_steer_goes_left_round_the_wheelbase_s_circle():
    move = Vehicle(wheelbase_m=3, max_steering=math.atan(0.3)).move(5, Control(steer=-1), math.pi)
    assert move == pytest.approx((10, 10, math.pi / 2, 5))


@given(st.floats(-8, 70), st.floats(0, 1), st.floats(-1, 1), st.floats(0, 1), st.booleans())
def test_no_control_exceeds_the_tyres_grip(pace, throttle, steer, brake, reverse):
    move = Vehicle().move(pace, Control(throttle, steer, brake, reverse=reverse), 0.1)
    assert abs(move.turn / 0.1 * (pace + move.speed) / 2) <= 9 + 1e-9
    assert abs(move.speed - pace) <= (5 + 9) * 0.1 + 1e-9


@pytest.mark.parametrize("axle", [0, -0.8])
@pytest.mark.parametrize("replayed", [False, True])
def test_both_simulators_turn_about_the_rear_axle(tmp_path, axle, replayed):
    source = scenario(tmp_path, seconds=2, bodies={"Ego": vehicle(axle=axle)})
    episode = episode_of(bridge.load(source, rig="front"), played={}) if replayed else episode_of(source)
    steer = -math.atan(2.4 / 40) / 0.6
    ego = run(episode, lambda seen: Control(steer=steer))[-1].ego
    assert ego.position == pytest.approx([100 + axle + 40 * math.sin(0.5), -2 + 40 * (1 - math.cos(0.5)), 0], abs=1e-6)
    assert (ego.heading, ego.speed) == pytest.approx((0.5, 10))
    assert [*ego.angular_velocity, *ego.acceleration] == pytest.approx([0, 0, 0.25, 0, 2.5, 0], abs=1e-6)


def test_a_library_ego_has_its_file_s_axles_and_limits():
    car = episode_of("cut_in").course.vehicle
    assert (car.wheelbase_m, car.max_steering, car.max_deceleration, car.front_m) == (2.75, 0.5, 8, 3.65)


@pytest.mark.parametrize("replayed", [False, True])
def test_the_ego_climbs_with_the_road(tmp_path, replayed):
    source = scenario(tmp_path, seconds=2, roads=road(tag("elevationProfile", cubic("elevation", 0, 0.1, s=0))))
    episode = episode_of(bridge.load(source, rig="front"), played={}) if replayed else episode_of(source)
    ego = run(episode, lambda seen: Control(throttle=0.4, steer=-0.02))[-1].ego
    assert ego.position[2] == pytest.approx(ego.position[0] / 10, abs=1e-3)
    assert ego.world_from_ego[:3, 2] == pytest.approx(np.array([-0.1, 0, 1]) / math.sqrt(1.01), abs=1e-4)


def test_a_trigger_fires_when_the_agent_gets_there_and_the_script_leaves_the_ego_alone(tmp_path):
    there = by_entity(tag("ReachPositionCondition", in_lane(124), tolerance=1))
    acts = act(event(speed(5), there), actor="Other"), act(event(speed(0), at_time(0.5)))
    source = scenario(tmp_path, *acts, init={"Ego": start(100), "Other": start(200, 0, lane=-2)})

    def first_move(control):
        seen = run(episode_of(source), lambda seen: control)
        return next((one.time_s for one in seen if one.truth.velocity[1, 0] > 0), None)

    # 23 m take 2.3 s at 10 m/s, and 1.63 s with 5 m/s² on top; the brake stops the ego 5.6 m on.
    assert first_move(Control()) == pytest.approx(2.4)
    assert first_move(Control(throttle=1)) == pytest.approx(1.7)
    assert first_move(Control(brake=1)) is None


def test_in_a_replay_the_others_keep_their_tracks_and_an_ego_without_a_box_gets_one():
    rows = [box(30 + frame, 3.5, frame=frame, track="ego") for frame in range(11)]
    episode = episode_of(scene_of(rows, straight_road(), frames=11, speed=8), played={}, control_hz=20)
    seen = run(episode, lambda seen: Control(brake=1))
    assert [one.truth.frame.boxes.pose.position[1, 0] for one in seen] == pytest.approx(30 + np.arange(21) / 2)
    assert seen[0].truth.velocity == pytest.approx(np.array([[8, 0, 0], [10, 0, 0]]))
    assert seen[-1].ego.position[0] == pytest.approx(64 / 18)
    assert list(seen[-1].truth.frame.boxes.track) == ["ego_", "ego"]
    assert "mid-size car" in episode.simulator.origin.notes[0]


def test_a_trajectory_is_tracked_through_a_lane_change_to_a_stop(tmp_path):
    def wanted(time_s):
        run_m = 10 * np.minimum(time_s, 5) - np.minimum(time_s, 5) ** 2
        return np.stack([100 + run_m, -2 - 1.5 * (1 - np.cos(np.pi * np.minimum(run_m / 22, 1))), 0 * run_m], axis=-1)

    def plan(seen):
        return Trajectory(seen.ego.from_world(wanted(seen.time_s + 0.5 * np.arange(1, 7))), 0.5)

    seen = run(episode_of(scenario(tmp_path, seconds=7)), plan)
    assert max(np.linalg.norm(one.ego.position - wanted(np.array(one.time_s))) for one in seen) < 0.3
    assert seen[-1].ego.speed == 0


@pytest.mark.parametrize(
    ("name", "commands"),
    [
        ("unprotected_left_turn", ["follow", "left", "follow"]),
        ("red_light_runner", ["follow", "straight", "follow"]),
        ("road_works", ["follow", "change_left", "follow"]),
        ("wrong_way_driver", ["follow", "change_right", "follow"]),
    ],
)
def test_the_route_is_what_the_file_had_the_ego_do(name, commands):
    route, path = episode_of(name).course.route, bridge.load(name).ego.position
    assert [route.commands[0], *route.commands[1:][route.commands[1:] != route.commands[:-1]]] == commands
    assert route.at(route.goal_m) == pytest.approx(path[-1], abs=0.5)
    assert route.along_m[-1] > route.goal_m + 100


@pytest.mark.parametrize("replayed", [False, True])
def test_a_standing_ego_is_sent_along_its_lane(tmp_path, replayed):
    source = scenario(tmp_path, init={"Ego": start(0, 0)}, roads=road(length=150, shape='<arc curvature="0.01"/>'))
    episode = episode_of(bridge.load(source), played={}) if replayed else episode_of(source)
    route = episode.course.route
    assert np.linalg.norm(route.points[:, :2] - [0, 100], axis=1) == pytest.approx(102, abs=0.35)
    assert route.along_m[-1] == pytest.approx(153, abs=0.5)
    assert 15 < route.goal_m < 42
    assert not any("ego-driver" in note for note in episode.simulator.origin.notes)


def test_a_route_that_repeats_itself_is_followed_lap_by_lap():
    turn = np.arange(251) / 20
    ego = Poses(20 * np.column_stack([np.sin(turn), 1 - np.cos(turn), 0 * turn]), quaternion_from_euler(turn))
    episode = episode_of(replace(scene_of(frames=251), ego=ego), played={})
    seen = run(episode, lambda seen: Control(steer=-math.atan(2.75 / 20) / 0.6))
    assert [one.route_m for one in seen] == pytest.approx(np.arange(251), abs=0.3)


def test_a_recorder_log_is_replayed_with_its_town_s_stop_lines(samples):
    log, town = next(samples.glob("data/carla_logs/**/DistanceBetweenVehicles.log")), samples / "maps/Town01.xodr"
    episode = episode_of(log, played={"map": town, "seconds": 3, "rig": "front"})
    last, recorded = run(episode)[-1].truth.frame, bridge.load(log, map=town, seconds=3, fps=20)
    others = recorded.boxes.at(round(last.time_s * 20))
    assert last.boxes[~last.boxes.is_ego].pose.position == pytest.approx(others[~others.is_ego].pose.position)
    assert {line.signal for line in episode.course.stop_lines} == set(last.lights.signal)
