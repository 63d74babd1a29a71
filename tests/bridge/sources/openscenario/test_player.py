import pytest

from generator.errors import InputError
from tests.bridge.sources.builders import act, at_time, by_entity, event, play, speed, start, state_at, tag, vehicle
from tests.bridge.sources.references import MOST_SENSITIVITY_M, rows, sample_player, trajectory_miss

# docs/openscenario.md gives the cause of each.
KNOWN_TO_DIFFER = {
    *(
        "InitAddEntityAction",
        "InitAddEntityAction_standard",
        "StoryDeleteEntityAction",
        "StoryDeleteEntityAction_standard",
    ),
    *("PedestrianCrossingFront_standard", "unit_direction_dimension_trig", "unit_init_actions_reorder"),
    *("unit_follow_route_multiple_scenario_waypoints", "unit_multi_lane_changes"),
}


def test_samples_match_their_references(samples):
    folder, judged, differing = samples / "data/openscenario", 0, {}
    for row in rows(folder / "index.csv"):
        expected, slack_m = folder / row["expected"], float(row["step_sensitivity"])
        miss = trajectory_miss(sample_player(folder / row["scenario"]), expected, bool(row["stop_time"]))
        judged += slack_m <= MOST_SENSITIVITY_M
        if slack_m <= MOST_SENSITIVITY_M and not miss.matches(slack_m):
            differing[expected.stem] = row["suite"]
    assert judged == 198
    assert len(differing) <= 0.05 * judged
    assert not {"alks", "ncap"} & set(differing.values())
    assert differing.keys() == KNOWN_TO_DIFFER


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
