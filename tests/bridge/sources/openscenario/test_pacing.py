import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.sources.openscenario import Player
from bridge.sources.openscenario.actions.synchronize import arrival
from tests.bridge.sources.builders import (
    act,
    at,
    event,
    in_lane,
    play,
    start,
    state_at,
    tag,
    teleport,
    vehicle,
    write_scenario,
)


def profile(*entries, mode="position", **limits):
    nodes = [tag("SpeedProfileEntry", speed=v, **({} if t is None else {"time": t})) for t, v in entries]
    constraints = tag("DynamicConstraints", **limits) if limits else ""
    return tag("PrivateAction/LongitudinalAction/SpeedProfileAction", constraints, *nodes, followingMode=mode)


def test_a_profile_joins_its_entries_and_an_untimed_one_takes_the_limit(tmp_path):
    player = play(tmp_path, act(event(profile((2, 20), (1, 20), (None, 0), maxDeceleration=5))))
    states = [state_at(player, time_s) for time_s in (1, 3, 5, 8)]
    assert [(s.place.x, s.speed) for s in states] == [
        pytest.approx(p) for p in [(112.5, 15), (150, 20), (180, 10), (190, 0)]
    ]


@pytest.mark.parametrize(
    ("entries", "end_s", "x"), [([(6, 18)], 6, 184), ([(1, 18)], 4, 156), ([(4, 14), (4, 10)], 9, None)]
)
def test_the_mode_follow_keeps_to_its_limit_on_jerk(tmp_path, entries, end_s, x):
    player = play(tmp_path, act(event(profile(*entries, mode="follow", maxAccelerationRate=2, maxDecelerationRate=2))))
    states = [state_at(player, step / 20) for step in range(end_s * 20 + 1)]
    assert np.abs(np.diff([state.speed for state in states], 2)).max() * 400 == pytest.approx(2, abs=1e-3)
    assert states[-1].speed == pytest.approx(entries[-1][1], abs=1e-4)
    assert x is None or states[-1].place.x == pytest.approx(x, abs=1e-3)


@given(st.floats(0, 30), st.floats(0, 30), st.floats(0.1, 300), st.floats(0.1, 30))
def test_an_arrival_is_on_time_at_its_speed_and_never_backs_up(first, final, distance, seconds):
    pace = arrival(first, final, distance, seconds)
    assert pace.at(seconds) == pytest.approx((distance, final), abs=1e-6)
    assert min(pace.at(time_s)[1] for time_s in np.linspace(0, seconds, 20)) > -1e-6


FINALS = {
    "none": ("", 4.4),
    "absolute": (tag("FinalSpeed/AbsoluteSpeed", value=3), 3),
    "relative": (tag("FinalSpeed/RelativeSpeedToMaster", value=0.5, speedTargetValueType="factor"), 5),
    "steady": (tag("FinalSpeed/AbsoluteSpeed", tag("TargetTimeSteadyState", time=2), value=4), 4),
}


@pytest.mark.parametrize("kind", FINALS)
def test_two_entities_reach_their_targets_together(tmp_path, kind):
    final, last_speed = FINALS[kind]
    targets = at(150, -2, "TargetPositionMaster"), at(216, -6, "TargetPosition")
    action = tag("PrivateAction/SynchronizeAction", *targets, final, masterEntityRef="Ego")
    player = play(tmp_path, act(event(action), actor="Other"), init={"Ego": start(100), "Other": start(200, 2, -2)})
    if kind == "steady":
        assert state_at(player, 3, "Other").place.x == pytest.approx(208, abs=0.01)
    state = state_at(player, 5, "Other")
    assert (state.place.x, state.speed) == pytest.approx((216, last_speed), abs=0.01)


@pytest.mark.parametrize("system", ["entity", "road"])
@pytest.mark.parametrize(
    "limits", ["", tag("DynamicConstraints", maxAcceleration=2), tag("DynamicConstraints", maxSpeed=1)]
)
def test_a_lateral_distance_is_reached_and_kept(tmp_path, system, limits):
    attributes = {"distance": 1, "freespace": "true", "continuous": "true", "coordinateSystem": system}
    action = tag("PrivateAction/LateralAction/LateralDistanceAction", limits, entityRef="Other", **attributes)
    player = play(tmp_path, act(event(action)), init={"Ego": start(100), "Other": start(100, lane=-2)})
    early, late = state_at(player, 0.25).place, state_at(player, 25).place
    assert early.y > -2.3 if limits else early.y == pytest.approx(-3)
    assert (late.y, late.heading) == pytest.approx((-3, 0), abs=0.1)


def test_the_follower_stops_behind_what_is_in_its_lane_and_passes_what_is_not(tmp_path):
    init = {"Ego": start(100, 20), "Beside": start(150, 0, -2), "Ahead": start(250, 0)}
    player = Player(write_scenario(tmp_path, init=init), ego_driver="follow")
    end = state_at(player, 40)
    assert (249 - (end.place.x + 3), end.speed) == pytest.approx((2, 0), abs=0.1)


def test_an_ego_left_to_an_outside_driver_stands_until_the_follower_is_asked_for(tmp_path):
    controller = tag("ObjectController/Controller", name="Outside")
    path = write_scenario(tmp_path, init={"Ego": teleport(in_lane(100))}, bodies={"Ego": vehicle() + controller})
    assert state_at(standing := Player(path), 20).speed == 0
    assert any("--ego-driver follow" in note for note in standing.world.notes)
    assert state_at(Player(path, ego_driver="follow"), 20).speed == pytest.approx(30 / 3.6, abs=0.01)
