import math

import numpy as np
import pytest

from bridge.sources.openscenario import Player
from bridge.sources.openscenario.world import STEP_S
from tests.bridge.sources.builders import (
    act,
    by_value,
    event,
    on_state,
    play,
    speed,
    start,
    state_at,
    tag,
    teleport,
    vehicle,
    write_scenario,
)
from tests.bridge.sources.references import rows


def scene(side):
    """Each kind of position, with y, t, headings and offsets multiplied by `side`."""

    def put(kind, *inside, **attributes):
        return teleport(tag(f"Position/{kind}", *inside, **attributes)) + speed(2)

    turned = tag("Orientation", h=0.3 * side, type="relative")
    return {
        "hero": put("WorldPosition", x=100, y=-2 * side, z=0 if side > 0 else 2, h=0),
        "world": put("WorldPosition", x=50, y=5 * side, h=1.2 * side),
        "road": put("RoadPosition", turned, roadId=1, s=20, t=-3 * side),
        "lane": put("LanePosition", turned, roadId=1, s=30, laneId=-2, offset=0.5 * side),
        "oncoming": put("LanePosition", roadId=1, s=300, laneId=1, offset=0.5),
        "object": put("RelativeObjectPosition", entityRef="hero", dx=5, dy=-4 * side),
        "ahead": put("RelativeRoadPosition", entityRef="hero", ds=20, dt=-1 * side),
        "beside": put("RelativeLanePosition", entityRef="hero", ds=9, dLane=-1, offset=0.4 * side),
    }


def test_one_scene_written_both_ways_gives_the_same_poses(tmp_path):
    standard = play(tmp_path, init=scene(1))
    criterion = by_value(tag("ParameterCondition", parameterRef="", value="", rule="lessThan")).replace(
        '"c"', '"criteria_CollisionTest"'
    )
    path = write_scenario(tmp_path, init=scene(-1), description="CARLA:Test", stop=criterion)
    path.write_text(path.read_text().replace("map.xodr", "Town99"))
    (tmp_path / "maps").mkdir()
    (tmp_path / "map.xodr").rename(tmp_path / "maps/Town99.xodr")
    dialect = Player(path)
    for time_s in (0, 2):
        first, second = (
            [state.place[:6] for state in player.play_to(time_s).values()] for player in (standard, dialect)
        )
        assert np.allclose(first, second, rtol=0, atol=1e-9)


def test_a_blueprint_corrects_a_box_that_is_not_its_own(tmp_path):
    bodies = {"Ego": vehicle(name="vehicle.audi.tt"), "Bike": vehicle(name="vehicle.diamondback.century")}
    entities = play(
        tmp_path, init={"Ego": start(0), "Bike": start(50)}, bodies=bodies, description="CARLA:"
    ).world.entities
    assert entities["Ego"].body.size == (4, 2, 1.5)
    assert entities["Bike"].body.category == "bicycle"
    assert entities["Bike"].body.size[0] < 2


def test_examples_start_where_scenario_runner_puts_them(samples):
    folder = samples / "data/openscenario/carla"
    poses = rows(folder / "expected/initial_poses.csv")
    players = {name: Player(folder / name) for name in {row["scenario"] for row in poses}}
    assert len(players) == 11
    for row in poses:
        place = state_at(players[row["scenario"]], 0, row["name"]).place
        assert math.dist(place[:2], (float(row["x"]), float(row["y"]))) < 0.01, row
        assert abs(math.remainder(place.heading - float(row["heading"]), math.tau)) < 1e-3, row


@pytest.mark.parametrize(("description", "x"), [("CARLA:", 130), ("", 100 + 5 * STEP_S)])
def test_a_step_in_speed_lasts_for_its_value_only_in_the_dialect(tmp_path, description, x):
    wait = event(speed(0), on_state("event", "event", "completeState"), name="wait")
    player = play(tmp_path, act(event(speed(5, "step", "distance", 30)), wait), description=description)
    assert state_at(player, 9).place.x == pytest.approx(x)
