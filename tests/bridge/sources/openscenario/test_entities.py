import math

import pytest

from bridge.scene import load_rig
from bridge.sources.openscenario import Player, read_scenario
from generator.errors import InputError
from tests.bridge.sources.builders import (
    act,
    at,
    at_time,
    by_entity,
    by_value,
    event,
    follow,
    lane_change,
    play,
    speed,
    start,
    state_at,
    tag,
    teleport,
    vehicle,
    write_scenario,
)


def towing(inner):
    return vehicle(tag("TrailerHitch", dx=-1), inner and tag("Trailer", inner))


TRAILER = vehicle(tag("TrailerCoupler", dx=5))


def test_a_trailer_on_a_circle_settles_inside_its_tractor(tmp_path):
    circle = follow(tag("Clothoid", at(100, 0, h=0), curvature=0.05, length=400))
    player = play(tmp_path, init={"Ego": speed(10) + circle}, bodies={"Ego": towing(tag("Trailer", TRAILER, name="t"))})
    assert state_at(player, 0, "Ego+").place[:2] == pytest.approx((94, 0))
    assert math.dist(state_at(player, 10, "Ego+").place[:2], (100, 20)) == pytest.approx(
        math.sqrt(400 + 1 - 25), abs=0.08
    )


def test_a_trailer_is_picked_up_and_left(tmp_path):
    connect = tag("PrivateAction/TrailerAction/ConnectTrailerAction", trailerRef="Cart")
    leave = tag("PrivateAction/TrailerAction/DisconnectTrailerAction")
    story = act(event(connect), event(leave, at_time(2), name="leave"), event(speed(0), at_time(2), name="stop"))
    player = play(
        tmp_path, story, init={"Ego": start(100), "Cart": start(94, 0)}, bodies={"Ego": towing(""), "Cart": TRAILER}
    )
    assert [state_at(player, 3, name).place.x for name in ("Ego", "Cart")] == pytest.approx([120, 124])


def test_a_vehicle_cannot_tow_itself(tmp_path):
    body = vehicle(tag("TrailerHitch", dx=-1), tag("TrailerCoupler", dx=5), tag("Trailer/TrailerRef", entityRef="Ego"))
    with pytest.raises(InputError, match="would tow itself"):
        play(tmp_path, bodies={"Ego": body})


def test_a_selection_acts_as_its_members(tmp_path):
    path = write_scenario(tmp_path, act(event(speed(3)), actor="All"), init={"Ego": start(100), "Other": start(200)})
    selection = tag("EntitySelection", tag("Members/ByType", objectType="vehicle"), name="All")
    path.write_text(path.read_text().replace("</Entities>", selection + "</Entities>"))
    assert [state.speed for state in Player(path).play_to(1).values()] == [3, 3]


def test_a_hidden_entity_moves_on_without_a_box(tmp_path):
    def show(visible, time_s):
        action = tag("PrivateAction/VisibilityAction", graphics=visible, sensors=visible, traffic="true")
        return event(action, at_time(time_s), name=visible)

    story = act(show("false", 0.5), show("true", 1.5), actor="Other")
    path = write_scenario(tmp_path, story, init={"Ego": start(100), "Other": start(200)})
    boxes = read_scenario(path, rig=load_rig(), fps=1, seconds=3).boxes
    assert boxes[boxes.name == "Other"].pose.position[:, 0] == pytest.approx([201, 221])


def angle(kind, value, **more):
    return tag(kind, angleType="heading", angle=value, angleTolerance=0.01, **more)


def clear(*lanes):
    ranges = [tag("RelativeLaneRange", **{"from": lane, "to": lane}) for lane in lanes]
    return tag(
        "RelativeClearanceCondition",
        *ranges,
        oppositeLanes="false",
        freeSpace="false",
        distanceForward=20,
        distanceBackward=5,
    )


SWERVE = event(lane_change(-2, "linear", "time", 1), at_time(1), name="swerve")
LEAVE = event(teleport(at(110, -20)), at_time(1), name="leave")
CONDITIONS = {
    "lateral speed": (
        tag("RelativeSpeedCondition", entityRef="Other", value=-3, rule="lessThan", direction="lateral"),
        SWERVE,
        1.05,
    ),
    "angle": (angle("AngleCondition", -math.asin(0.4), coordinateSystem="lane"), SWERVE, 1.05),
    "relative angle": (angle("RelativeAngleCondition", -math.asin(0.4), entityRef="Other"), SWERVE, 1.05),
    "off the road": (tag("OffroadCondition", duration=0.5), LEAVE, 1.55),
    "lane to the right clear": (clear(-1), "", 2.55),
    "own lane clear": (clear(0), "", 0),
    "no lane to the left": (clear(1), "", None),
    "any vehicle hit": (
        tag("CollisionCondition/ByType", type="vehicle"),
        event(lane_change(-2, "step"), name="hop"),
        1.05,
    ),
    "any pedestrian hit": (
        tag("CollisionCondition/ByType", type="pedestrian"),
        event(lane_change(-2, "step"), name="hop"),
        None,
    ),
}


@pytest.mark.parametrize("name", CONDITIONS)
def test_when_conditions_first_hold(tmp_path, name):
    test, action, wanted_s = CONDITIONS[name]
    # Ego closes in on Other, in the next lane, at 6 m/s from 10.1 m behind; "lateral speed" needs them level.
    other = start(110.1, 10 if name == "lateral speed" else 4, -2)
    player = play(
        tmp_path, act(action or event(speed(10))), stop=by_entity(test), init={"Ego": start(100), "Other": other}
    )
    stopped = player.play_to(5) is None
    assert (player.time_s if stopped else None) == wanted_s


def test_a_parameter_action_changes_what_conditions_see(tmp_path):
    head = tag("ParameterDeclarations/ParameterDeclaration", name="n", parameterType="integer", value=1)
    double = tag("GlobalAction/ParameterAction", tag("ModifyAction/Rule/MultiplyByValue", value=2), parameterRef="n")
    stop = by_value(tag("ParameterCondition", parameterRef="n", rule="equalTo", value=8))
    player = play(tmp_path, act(event(double, at_time(1), runs=9)), head=head, stop=stop)
    assert player.play_to(5) is None
    assert player.time_s == pytest.approx(1.15)


def test_the_time_of_day_runs_if_it_is_animated(tmp_path):
    noon = tag("TimeOfDay", animation="true", dateTime="2024-06-21T12:00:00")
    stop = by_value(tag("TimeOfDayCondition", dateTime="2024-06-21T12:00:03", rule="greaterOrEqual"))
    player = play(tmp_path, globals=tag("GlobalAction/EnvironmentAction/Environment", noon, name="e"), stop=stop)
    assert (player.play_to(5), player.time_s) == (None, 3)


def test_a_deleted_entity_can_be_added_relative_to_where_it_was(tmp_path):
    def entity_action(action):
        return tag("GlobalAction/EntityAction", action, entityRef="Ego")

    ahead = tag("AddEntityAction/Position/RelativeLanePosition", entityRef="Ego", ds=50, dLane=0)
    story = act(
        event(entity_action(tag("DeleteEntityAction")), at_time(1)), event(entity_action(ahead), at_time(2), name="add")
    )
    assert state_at(play(tmp_path, story), 3).place.x == pytest.approx(170)


def test_a_continuous_offset_from_the_entity_itself_does_not_run_away(tmp_path):
    target = tag("LaneOffsetTarget/RelativeTargetLaneOffset", entityRef="Ego", value=1)
    dynamics = tag("LaneOffsetActionDynamics", dynamicsShape="cubic", maxLateralAcc=1)
    action = tag("PrivateAction/LateralAction/LaneOffsetAction", dynamics, target, continuous="true")
    assert state_at(play(tmp_path, act(event(action))), 9).place.y == pytest.approx(-1)
