import pytest

from bridge.sources.openscenario import Player
from generator.errors import InputError
from tests.bridge.sources.builders import act, at_time, by_entity, event, play, speed, start, state_at, tag, vehicle
from tests.bridge.sources.references import rows, trajectory_miss

# docs/openscenario.md gives the cause of each.
KNOWN_TO_DIFFER = {
    *("InitAddEntityAction_standard", "StoryDeleteEntityAction_standard", "PedestrianCrossingFront_standard"),
    *("bicycle_fall_over", "distance_test", "highway_merge", "highway_merge_advanced"),
    *("unit_direction_dimension_trig", "unit_follow_trajectory_reverse", "unit_lane_width_and_offset"),
    *("unit_multi_lane_changes", "unit_relative_lane_pos_offset_trajectories", "unit_relative_speed_phases"),
    *("unit_test_action_dynamics", "unit_traj-heading-trig", "unit_traj_use_cases", "unit_trajectory_special_cases"),
}


def test_samples_match_their_references_or_are_refused_at_load(samples):
    folder, matched, differing = samples / "data/openscenario", [], set()
    for row in rows(folder / "index.csv"):
        try:
            player = Player(folder / row["scenario"])
        except InputError as error:
            assert row["suite"] != "alks" and isinstance(error.place, int), error
            continue
        expected = folder / row["expected"]
        miss = trajectory_miss(player, expected, bool(row["stop_time"]))
        if miss.matches(0.0 if row["suite"] == "alks" else float(row["step_sensitivity"])):
            matched.append(row["suite"])
        else:
            differing.add(expected.stem)
    assert differing == KNOWN_TO_DIFFER
    assert matched.count("alks") == 10
    assert len(matched) >= 93


def test_triggers_react_to_an_outside_driver(tmp_path):
    far = by_entity(tag("TraveledDistanceCondition", value=40))
    acts = act(event(speed(0), far), actor="Other"), act(event(speed(0), at_time(1)))
    player = play(tmp_path, *acts, init={"Ego": start(100, 20), "Other": start(200)})
    player.take_over(player.find_ego(), lambda state, s: (state.place._replace(x=state.place.x + 20 * s), 20.0))
    assert [state_at(player, 3, name).place.x for name in ("Ego", "Other")] == pytest.approx([160, 220])


def test_choice_of_ego(tmp_path):
    init = {name: start(10 * index) for index, name in enumerate(["First", "HERO", "Marked"])}
    marked = vehicle(tag("Properties/Property", name="type", value="ego_vehicle"))
    assert play(tmp_path, init=init, bodies={"Marked": marked}).find_ego().name == "Marked"
    assert play(tmp_path, init=init).find_ego().name == "HERO"
    assert play(tmp_path, init=init).find_ego("Marked").name == "Marked"
    with pytest.raises(InputError, match="no entity named 'Nobody'"):
        play(tmp_path, init=init).find_ego("Nobody")
