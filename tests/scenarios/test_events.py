"""Each case's critical event really happens."""

import math
from itertools import combinations

import numpy as np
import pytest
import shapely

from bridge.scene.poses import transform_points
from tests.scenarios.measures import CASES, FPS, declared_parameters, first, gap, play, time_to_collision

NEAR_MISSES = [name for name in CASES if name not in ("cut_in", "lane_splitting_motorcycle")]


def seen_from_ego(run, name):
    """Metres ahead of the ego's rear axle, and to its left, for each frame."""
    centres = run.scene.boxes[run.scene.boxes.name == name].pose.position
    return transform_points(np.linalg.inv(run.scene.ego.matrices()), centres[:, None])[:, 0, :2].T


def braking_frame(track):
    return first(track.speed < track.speed[0] - 0.2)


def sight_is_blocked(run, frame, target, screen):
    """Whether, in plan, every line from the front camera to a corner of `target` passes through `screen`."""
    camera = next(camera for camera in run.scene.rig.cameras if camera.name == "CAM_FRONT")
    eye = (run.scene.world_from_ego(frame) @ camera.ego_from_camera)[:2, 3]
    lines = shapely.linestrings([[eye, corner] for corner in run[target].corners[frame]])
    return shapely.intersects(lines, run[screen].footprint[frame]).all()


def crossing_angle(run, name):
    """Degrees from the ego's heading to another's, at the critical moment."""
    turn = run[name].heading - run["Ego"].heading
    return math.degrees(turn[run.critical_frame]) % 360


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_it_is_a_near_miss(name):
    run = play(name)
    assert 0.5 < run.gap.min() < 3.5
    assert 0.3 < run.time_to_collision.min() < 1.5


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_slow_reaction_makes_it_a_collision(name):
    *_, slowest = declared_parameters(name)["ReactionTime_s"]
    assert play(name, ReactionTime_s=slowest).gap.min() == 0


def test_cut_in():
    run = play("cut_in")
    ahead, left = seen_from_ego(run, "CutIn")
    assert run.scene.time_s[-1] == 8
    assert left[1 * FPS] > 3.4
    assert np.abs(left[4 * FPS :]).max() < 0.4
    assert ((ahead[1 * FPS : 4 * FPS + 1] > 10) & (ahead[1 * FPS : 4 * FPS + 1] < 15)).all()
    assert min(gap(a, b).min() for a, b in combinations(run.tracks.values(), 2)) > 0.5
    in_the_way = first(left < 1.85)
    assert run.gap[in_the_way] / run["Ego"].speed[in_the_way] < 0.7
    assert play("cut_in", Gap_m=5, ExtraSpeed_kph=-5).gap.min() == 0


def test_cut_out():
    run = play("cut_out")
    swerve = first(seen_from_ego(run, "Lead")[1] > 0.3)
    assert all(sight_is_blocked(run, frame, "Stopped", "Lead") for frame in range(2 * FPS))
    assert 2 * FPS < swerve < braking_frame(run["Ego"])
    assert run["Lead"].speed.min() > 22
    assert gap(run["Lead"], run["Stopped"]).min() < 1.5
    assert run["Stopped"].speed.max() == run["Ego"].speed[-1] == 0


def test_child_behind_van():
    run = play("child_behind_van")
    sets_off = first(run["Child"].speed > 0)
    assert all(sight_is_blocked(run, frame, "Child", "Van") for frame in range(sets_off + 1))
    assert run.pixels(0).sum() == run.pixels(sets_off).sum() == 0
    assert run.pixels(braking_frame(run["Ego"])).sum() > 0
    _, left = seen_from_ego(run, "Child")
    assert left[0] < -3 < 3 < left[-1]


def test_red_light_runner():
    run = play("red_light_runner")
    lights = run.scene.lights
    # Each light is on the right of those whom it governs: (7.6, -19) on the south arm, (-19, -7.6) on the west arm.
    for entity, axis, place, state in [("Runner", 1, (7.6, -19), "red"), ("Ego", 0, (-19, -7.6), "green")]:
        passing = first(run[entity].corners[..., axis].max(axis=1) > -19)
        now = lights.at(passing)
        assert passing > 0
        assert now.state[np.linalg.norm(now.position[:, :2] - place, axis=1) < 0.1].tolist() == [state]
    assert run["Runner"].speed == pytest.approx(50 / 3.6)
    assert crossing_angle(run, "Runner") == pytest.approx(90)


def test_wrong_way_driver():
    run = play("wrong_way_driver")
    passing = run.gap.argmin()
    assert crossing_angle(run, "WrongWay") == pytest.approx(180, abs=10)
    assert np.linalg.norm(run["Ego"].velocity[passing] - run["WrongWay"].velocity[passing]) > 35
    lanes = [shapely.Polygon(part.points) for part in run.scene.map if part.is_traffic_lane]
    (own,) = [lane for lane in lanes if lane.covers(run["Ego"].footprint[0])]
    assert shapely.covers(own, run["WrongWay"].footprint).all()
    assert own.disjoint(run["Ego"].footprint[-1])


def test_unprotected_left_turn():
    run = play("unprotected_left_turn")
    ego, lights = run["Ego"], run.scene.lights
    assert set(lights.state[np.isin(lights.signal, ["1", "3"])]) == {"green"}
    in_sight = first([not sight_is_blocked(run, frame, "Oncoming", "Truck") for frame in range(run.scene.frames)])
    assert 0 < braking_frame(ego) - in_sight < 1 * FPS
    assert ego.speed[run.gap.argmin()] < 0.1
    assert math.degrees(ego.heading[-1] - ego.heading[0]) == pytest.approx(90, abs=1)


def test_crossing_cyclist():
    run = play("crossing_cyclist")
    ahead, left = seen_from_ego(run, "Cyclist")
    assert run["Cyclist"].category == "bicycle"
    assert crossing_angle(run, "Cyclist") == pytest.approx(90)
    assert left[0] < -10 < 10 < left[-1]
    assert 4 < ahead[first(left > 0)] < 10


def test_braking_in_fog():
    run = play("braking_in_fog")
    lead, ego = run["Lead"], run["Ego"]
    assert gap(ego, run["Queue1"])[braking_frame(lead)] > run.scene.weather_at(0).visibility == 50
    assert np.diff(lead.speed).min() * FPS == pytest.approx(-6.5, abs=0.05)
    assert (braking_frame(ego) - braking_frame(lead)) / FPS == pytest.approx(1.1, abs=0.06)
    assert lead.speed[-1] == ego.speed[-1] == 0


def test_stalled_truck_at_night():
    run = play("stalled_truck_at_night")
    assert run.scene.weather_at(0).sun_elevation < math.radians(-18)
    assert (run["Truck"].category, run["Truck"].speed.max()) == ("truck", 0)
    assert run["Ego"].speed[run.gap.argmin()] > 12
    ahead, left = seen_from_ego(run, "Truck")
    assert left[first(ahead < 0)] < -2


def test_road_works():
    run = play("road_works")
    cones = [track for name, track in run.tracks.items() if name.startswith("Cone")]
    assert {track.category for track in cones} == {"other"}
    assert (run["WorksTruck"].category, run["Worker"].category) == ("truck", "pedestrian")
    assert min(time_to_collision(run["Ego"], cone)[0] for cone in cones) < 3
    _, left = seen_from_ego(run, "Worker")
    assert abs(left[run.time_to_collision.argmin()]) < 1.2
    assert left[-1] < -2
    assert run["Ego"].speed.min() < 1.1 < 4 < run["Ego"].speed[-1]


@pytest.mark.parametrize("clearance", [0.45, 0.2])
def test_lane_splitting_motorcycle(clearance):
    run = play("lane_splitting_motorcycle", Clearance_m=clearance)
    ahead, _ = seen_from_ego(run, "Motorcycle")
    level = first(ahead > 0)
    assert ahead[0] < -20 < 20 < ahead[-1]
    assert run.gap.min() == pytest.approx(clearance, abs=0.01)
    assert gap(run["Motorcycle"], run["Left3"]).min() < 1
    assert run["Motorcycle"].speed[level] - run["Ego"].speed[level] == pytest.approx(25 / 3.6, abs=0.1)


def test_crowd_at_crossing():
    run = play("crowd_at_crossing")
    (zebra,) = [shapely.Polygon(part.points) for part in run.scene.map if part.kind == "crosswalk"]
    stopped = first(run["Ego"].speed == 0)
    on_it = [run[name] for name in run.hazards if zebra.covers(run[name].footprint[stopped])]
    assert sum(track.velocity[stopped, 1] > 0 for track in on_it) >= 8
    assert sum(track.velocity[stopped, 1] < 0 for track in on_it) >= 8
    assert 0 < zebra.distance(run["Ego"].footprint[-1]) < 2.5
