import math

import numpy as np
import pytest
from scipy.integrate import quad

from tests.bridge.sources.builders import (
    act,
    at_time,
    event,
    in_lane,
    lane_change,
    play,
    road,
    speed,
    start,
    state_at,
    tag,
    teleport,
    vehicle,
)

SHAPES = {
    "linear": (lambda p: p, 1),
    "cubic": (lambda p: 3 * p**2 - 2 * p**3, 1.5),
    "sinusoidal": (lambda p: math.sin(p * math.pi / 2) ** 2, math.pi / 2),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dimension", ["time", "distance", "rate"])
def test_speed_changes_are_exact_between_steps(tmp_path, shape, dimension):
    curve, peak = SHAPES[shape]
    value = {"time": 4, "distance": 60, "rate": 2.5 * peak}[dimension]
    player = play(tmp_path, act(event(speed(20, shape, dimension, value))))

    def wanted(time_s):
        return 10 + 10 * curve(min(time_s / 4, 1))

    for time_s in (1 / 3, 2.01, 3.999, 5.5):
        state = state_at(player, time_s)
        assert (state.speed, state.place.x) == pytest.approx((wanted(time_s), 100 + quad(wanted, 0, time_s)[0]))


def test_performance_limits_braking_and_says_so(tmp_path):
    player = play(tmp_path, act(event(speed(0, "linear", "rate", -10))), bodies={"Ego": vehicle(braking=5)})
    assert state_at(player, 3).place.x == pytest.approx(110)
    assert "limit of 5 m/s2" in next(iter(player.world.repairs))


@pytest.mark.parametrize(("continuous", "final"), [("true", 30), ("false", 15)])
def test_relative_speed_in_init_waits_for_its_reference(tmp_path, continuous, final):
    target = tag(
        "RelativeTargetSpeed", entityRef="Ego", value=1.5, speedTargetValueType="factor", continuous=continuous
    )
    init = {"Other": start(0, target), "Ego": start(100)}
    player = play(tmp_path, act(event(speed(20), at_time(1))), init=init)
    assert [state_at(player, time_s, "Other").speed for time_s in (0, 2)] == pytest.approx([15, final])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dimension", ["time", "distance", "rate"])
def test_lane_changes_keep_their_shape_and_speed(tmp_path, shape, dimension):
    curve, peak = SHAPES[shape]
    player = play(
        tmp_path,
        act(event(lane_change(-2, shape, dimension, {"time": 2, "distance": 20, "rate": 2 * peak}[dimension]))),
    )
    times = np.arange(0, 3, 0.02)
    places = np.array([state_at(player, time_s).place[:4] for time_s in times])
    assert places[:, 1] == pytest.approx([-2 - 4 * curve(min(time_s / 2, 1)) for time_s in times])
    assert np.linalg.norm(np.diff(places[:, :2], axis=0), axis=1) == pytest.approx(0.2, abs=1e-3)
    assert places[[50, -1], 3] == pytest.approx([-math.asin(0.2 * peak), 0], abs=1e-6)


@pytest.mark.parametrize(("lane", "lanes", "y"), [(-1, 1, 2), (-1, -1, -6), (1, -1, 6), (2, 2, -2)])
def test_relative_lanes_count_to_the_left_and_skip_the_centre_line(tmp_path, lane, lanes, y):
    target = tag("RelativeTargetLane", entityRef="Ego", value=lanes)
    player = play(tmp_path, act(event(lane_change(target))), init={"Ego": start(100, lane=lane)})
    assert state_at(player, 3).place.y == pytest.approx(y)


def lane_offset(target, continuous="false", shape="sinusoidal"):
    dynamics = tag("LaneOffsetActionDynamics", dynamicsShape=shape, maxLateralAcc=0.5)
    path = "PrivateAction/LateralAction/LaneOffsetAction"
    return tag(path, dynamics, tag("LaneOffsetTarget", target), continuous=continuous)


def test_lane_offset_reaches_its_lateral_acceleration(tmp_path):
    player = play(tmp_path, act(event(lane_offset(tag("AbsoluteTargetLaneOffset", value=1.5)))))
    y = np.array([state_at(player, time_s).place.y for time_s in np.arange(60) / 10])
    assert (y[-1], np.abs(np.diff(y, 2)).max() * 100) == pytest.approx((-0.5, 0.5), abs=0.005)


def test_a_lane_offset_moves_from_its_second_step(tmp_path):
    # 3 m at 0.5 m/s2 take 6 s.
    ramp = lane_offset(tag("AbsoluteTargetLaneOffset", value=-3), shape="linear")
    player = play(tmp_path, act(event(ramp, at_time(1))))
    assert [state_at(player, t).place.y for t in (1.05, 3.05, 7, 7.05)] == pytest.approx([-2, -3, -4.975, -5])


@pytest.mark.parametrize(
    ("action", "heading"),
    [
        (lane_change(-2, "linear"), math.asin(-2 / 10)),
        (lane_offset(tag("AbsoluteTargetLaneOffset", value=3), shape="linear"), math.atan(0.5 / 10)),
        (lane_change(-2, "cubic"), 0),
    ],
)
def test_a_sidestep_in_init_opens_with_the_heading_of_its_slope(tmp_path, action, heading):
    place = state_at(play(tmp_path, init={"Ego": action + start(100)}), 0).place
    assert (place.x, place.y, place.heading) == pytest.approx((100, -2, heading))


def test_a_continuous_lane_offset_follows_its_reference(tmp_path):
    follow = lane_offset(tag("RelativeTargetLaneOffset", entityRef="Ego", value=1), "true")
    player = play(
        tmp_path, act(event(lane_change(-2), at_time(5))), init={"Ego": start(100), "Other": start(50) + follow}
    )
    assert [state_at(player, time_s, "Other").place.y for time_s in (5, 8)] == pytest.approx([-1, -5])


def keep_gap(*children, **attributes):
    return tag("PrivateAction/LongitudinalAction/LongitudinalDistanceAction", *children, entityRef="Ego", **attributes)


@pytest.mark.parametrize(
    ("attributes", "s"),
    [
        ({"distance": 20, "freespace": "false"}, 80),
        ({"distance": 20, "freespace": "true"}, 76),
        ({"timeGap": 2, "freespace": "true", "displacement": "leadingReferencedEntity"}, 124),
        ({"distance": 20, "freespace": "false", "displacement": "any"}, 120),
    ],
)
def test_a_gap_without_constraints_is_set_at_once(tmp_path, attributes, s):
    init = {"Ego": start(100), "Other": start(105) + keep_gap(continuous="false", **attributes)}
    assert state_at(play(tmp_path, init=init), 0, "Other").place.x == pytest.approx(s)


@pytest.mark.parametrize(("system", "ds"), [("road", 30), ("lane", 30 / 1.04), ("entity", 50 * math.asin(30 / 52))])
def test_gaps_on_a_bend_by_coordinate_system(tmp_path, system, ds):
    gap = keep_gap(continuous="false", distance=30, freespace="false", coordinateSystem=system)
    player = play(
        tmp_path,
        init={"Ego": start(100), "Other": start(90) + gap},
        roads=road(shape=tag("arc", curvature=0.02), length=200),
    )
    assert state_at(player, 0, "Other").place.spot.s == pytest.approx(100 - ds, abs=1e-3)


def test_a_constrained_gap_is_closed_within_its_limits(tmp_path):
    limits = tag("DynamicConstraints", maxAcceleration=2, maxDeceleration=3, maxSpeed=16)
    gap = keep_gap(limits, continuous="true", timeGap=1, freespace="true")
    player = play(tmp_path, init={"Ego": start(100), "Other": start(20) + gap})
    states = [state_at(player, time_s, "Other") for time_s in np.arange(301) / 10]
    assert all(-3.001 < state.acceleration < 2.001 and state.speed < 16.001 for state in states)
    assert (states[-1].place.x, states[-1].speed) == pytest.approx((400 - 14, 10), abs=0.01)


def follow(reference, *points):
    vertices = [tag("Vertex", tag("Position/WorldPosition", x=x, y=y), time=time_s) for time_s, x, y in points]
    return tag(
        "PrivateAction/RoutingAction/FollowTrajectoryAction",
        tag("TrajectoryRef/Trajectory", tag("Shape/Polyline", *vertices), closed="false"),
        tag("TimeReference", reference),
        tag("TrajectoryFollowingMode", followingMode="position"),
    )


@pytest.mark.parametrize(
    ("reference", "wanted"),
    [
        (tag("Timing", domainAbsoluteRelative="relative", scale=2, offset=0), [(115, -6), (120, -1), (120, 9)]),
        (tag("Timing", domainAbsoluteRelative="absolute", scale=1, offset=1), [(120, -6), (120, 14), (120, 34)]),
        (tag("None"), [(120, -6), (120, 14), (120, 34)]),
    ],
)
def test_polylines_by_time_reference(tmp_path, reference, wanted):
    player = play(tmp_path, act(event(follow(reference, (0, 110, -6), (1, 120, -6), (2, 120, 4)), at_time(1))))
    assert np.allclose([state_at(player, time_s).place[:2] for time_s in (2, 4, 6)], wanted)


@pytest.mark.parametrize(
    ("position", "wanted"),
    [
        (tag("Position/WorldPosition", x=5, y=60, z=2, h=1), (5, 60, 2, 1)),
        (tag("Position/RoadPosition", roadId=1, s=30, t=3), (-3, 30, 0, math.pi / 2)),
        (in_lane(30, 2, offset=0.5), (-6.5, 30, 0, 1.5 * math.pi)),
        (in_lane(30, -1, tag("Orientation", h=0.2)), (2, 30, 0, 0.2)),
        (tag("Position/RelativeWorldPosition", entityRef="Ego", dx=1, dy=10), (3, 110, 0, math.pi / 2)),
        (tag("Position/RelativeObjectPosition", entityRef="Ego", dx=10, dy=1), (1, 110, 0, math.pi / 2)),
        (tag("Position/RelativeRoadPosition", entityRef="Ego", ds=-10, dt=1), (1, 90, 0, math.pi / 2)),
        (tag("Position/RelativeLanePosition", entityRef="Ego", dLane=-1, ds=5, offset=1), (5, 105, 0, math.pi / 2)),
    ],
)
def test_position_types_on_a_road_that_runs_north(tmp_path, position, wanted):
    player = play(tmp_path, init={"Other": teleport(position), "Ego": start(100)}, roads=road(hdg=math.pi / 2))
    assert state_at(player, 0, "Other").place[:4] == pytest.approx(wanted)
