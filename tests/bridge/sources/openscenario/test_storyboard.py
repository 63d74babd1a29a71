import pytest

from bridge.sources.openscenario import Player
from tests.bridge.sources.builders import (
    act,
    at_time,
    by_entity,
    by_value,
    event,
    in_lane,
    lane_change,
    on_state,
    play,
    speed,
    start,
    state_at,
    tag,
    write_scenario,
)

FASTER = speed(tag("RelativeTargetSpeed", entityRef="Ego", value=1, speedTargetValueType="delta", continuous="false"))


def stop_time(player):
    return None if player.play_to(20) is not None else player.time_s


@pytest.mark.parametrize(
    ("condition", "time_s"),
    [
        (at_time(2), 2),
        (at_time(2, "greaterThan"), 2.05),
        (at_time(2.02, "equalTo"), 2.05),
        (at_time(2, delay=1.5), 3.5),
        (at_time(2, edge="rising", delay=1), 3),
        (at_time(0, edge="rising"), None),
        (at_time(2, "lessThan", edge="falling"), 2),
        (at_time(2, "lessThan", edge="risingOrFalling"), 2),
        (at_time(2, edge="rising") + at_time(3), None),
        (at_time(2, edge="rising", delay=1) + at_time(3), 3),
        (at_time(2, "lessThan", delay=2) + at_time(3), 3),
        (at_time(2, "lessThan", delay=2) + at_time(5), None),
    ],
)
def test_edges_delays_and_groups(tmp_path, condition, time_s):
    assert stop_time(play(tmp_path, stop=condition)) == time_s


def distance(element="RelativeDistanceCondition", kind="longitudinal", freespace="true", value=10, **more):
    return tag(
        element,
        entityRef="Lead",
        relativeDistanceType=kind,
        freespace=freespace,
        value=value,
        rule="lessOrEqual",
        **more,
    )


TARGET = tag("TimeToCollisionConditionTarget/EntityRef", entityRef="Lead")


# Ego does 10 m/s from s = 100 and Lead 5 m/s from s = 150, one lane to the right; each is 4 m by 2 m.
@pytest.mark.parametrize(
    ("test", "time_s"),
    [
        (distance(freespace="false"), 8),
        (distance(), 7.2),
        (distance(coordinateSystem="road"), 7.2),
        (distance(kind="euclidianDistance", freespace="false", value=5), 9.4),
        (distance(kind="euclidianDistance", value=2.5), 8.9),
        (distance(kind="lateral", value=2), 0),
        (distance(kind="lateral", value=1.9), None),
        (distance("TimeHeadwayCondition", value=2), 5.2),
        (
            tag("TimeToCollisionCondition", TARGET, value=2, rule="lessOrEqual", freespace="true", alongRoute="true"),
            7.2,
        ),
        (tag("DistanceCondition", in_lane(130), value=7, rule="lessOrEqual", freespace="true"), 2),
        (tag("ReachPositionCondition", in_lane(130), tolerance=1.01), 2.9),
        (tag("TraveledDistanceCondition", value=25), 2.5),
        (tag("RelativeSpeedCondition", entityRef="Lead", value=5, rule="equalTo"), 0),
        (tag("CollisionCondition/EntityRef", entityRef="Lead"), None),
    ],
)
def test_entity_conditions(tmp_path, test, time_s):
    init = {"Ego": start(100), "Lead": start(150, 5, -2)}
    assert stop_time(play(tmp_path, init=init, stop=by_entity(test))) == time_s


def test_collision_standstill_and_all_entities(tmp_path):
    init = {"Ego": start(100), "Lead": start(149.9, 0)}
    touch, still = tag("CollisionCondition/EntityRef", entityRef="Lead"), tag("StandStillCondition", duration=1)
    assert stop_time(play(tmp_path, init=init, stop=by_entity(touch))) == 4.6
    brake = act(event(speed(0, "linear", "rate", 5)))
    assert stop_time(play(tmp_path, brake, init=init, stop=by_entity(still, "Ego", "Lead", rule="all"))) == 3
    assert stop_time(play(tmp_path, brake, init=init, stop=by_entity(still, "Ego", "Lead"))) == 1


@pytest.mark.parametrize(
    ("priority", "speed_at_6", "y_at_4"), [("override", 12, -6), ("parallel", 14, -6), ("skip", 14, -2)]
)
def test_priorities(tmp_path, priority, speed_at_6, y_at_4):
    events = event(speed(14, "linear", "time", 4), name="a"), event(lane_change(-2), at_time(2), priority=priority)
    player = play(tmp_path, act(*events))
    assert state_at(player, 4).place.y == pytest.approx(y_at_4)
    assert (state_at(player, 6).speed, state_at(player, 6).place.y) == pytest.approx((speed_at_6, -6))


@pytest.mark.parametrize(("runs", "final_y"), [(1, -2), (1000, -6)])
def test_from_version_1_3_a_skip_uses_up_a_run(tmp_path, runs, final_y):
    late = event(lane_change(-2), at_time(2), priority="skip", runs=runs)
    path = write_scenario(tmp_path, act(event(speed(14, "linear", "time", 4), name="a"), late))
    path.write_text(path.read_text().replace('revMinor="2"', 'revMinor="3"'))
    assert state_at(Player(path), 7).place.y == pytest.approx(final_y)


@pytest.mark.parametrize(("event_runs", "group_runs"), [(1, 1), (3, 1), (2, 3), (1, 0)])
def test_execution_counts(tmp_path, event_runs, group_runs):
    player = play(tmp_path, act(event(FASTER, at_time(1), runs=event_runs), runs=group_runs))
    assert state_at(player, 5).speed == 10 + event_runs * group_runs


@pytest.mark.parametrize(
    ("state", "act_stop", "time_s"),
    [
        ("endTransition", "", 5),
        ("completeState", at_time(2), 3),
        ("stopTransition", at_time(2), 3),
        ("endTransition", at_time(2), None),
    ],
)
def test_element_states(tmp_path, state, act_stop, time_s):
    story = act(event(speed(14, "linear", "time", 4)), stop=act_stop)
    player = play(tmp_path, story, stop=on_state("event", "maneuver::event", state, delay=1))
    assert stop_time(player) == pytest.approx(time_s, abs=0.051)
    assert player.world.entities["Ego"].state.speed == pytest.approx(12 if act_stop else 14)


def test_a_transition_is_seen_once_wherever_its_watcher_stands(tmp_path):
    watchers = [event(FASTER, on_state("event", "a", "startTransition"), name=name, runs=9) for name in "bc"]
    player = play(tmp_path, act(watchers[0], event(lane_change(-2), at_time(1), name="a"), watchers[1]))
    assert state_at(player, 5).speed == 12


def test_variables(tmp_path):
    head = tag("VariableDeclarations/VariableDeclaration", name="n", variableType="int", value=0)
    count = tag("GlobalAction", tag("VariableAction", tag("ModifyAction/Rule/AddValue", value=2), variableRef="n"))
    stop = by_value(tag("VariableCondition", variableRef="n", rule="equalTo", value=6))
    assert stop_time(play(tmp_path, act(event(count, at_time(1), runs=5)), head=head, stop=stop)) == 1.15
