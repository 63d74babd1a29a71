import pytest

from bridge.scene import load_rig
from bridge.sources.openscenario import read_scenario
from bridge.sources.openscenario.signals import light_state
from tests.bridge.sources.builders import (
    act,
    at_time,
    by_value,
    event,
    play,
    road,
    speed,
    state_at,
    tag,
    write_scenario,
)

ROADS = road(tag("signals/signal", id=7, s=150, t=-9, zOffset=3, dynamic="yes"))


def controller(**attributes):
    phases = [
        tag("Phase", tag("TrafficSignalState", trafficSignalId=7, state=state), name=name, duration=seconds)
        for name, state, seconds in [("go", "off;off;on", 2), ("wait", "off;on;off", 1), ("stop", "on;off;off", 2)]
    ]
    return tag("TrafficSignals/TrafficSignalController", *phases, name="c", **attributes)


def signal_action(kind, **attributes):
    return tag(f"GlobalAction/InfrastructureAction/TrafficSignalAction/{kind}", **attributes)


def lights(tmp_path, *acts, **options):
    return read_scenario(
        write_scenario(tmp_path, *acts, roads=ROADS, **options), rig=load_rig(), fps=1, seconds=7
    ).lights


def initials(table):
    return "".join(state[0] for state in table.state)


def test_phases_cycle_into_the_scene(tmp_path):
    table = lights(tmp_path, signals=controller())
    assert (initials(table), set(table.signal), table.position[0].tolist()) == ("ggyrrgg", {"7"}, [150, -9, 0])
    assert initials(lights(tmp_path, signals=controller(delay=1))) == "rggyrrg"


def test_actions_set_a_phase_or_a_state(tmp_path):
    jump = signal_action("TrafficSignalControllerAction", trafficSignalControllerRef="c", phase="stop")
    assert initials(lights(tmp_path, act(event(jump, at_time(0.5))), signals=controller())) == "grrggyr"
    by_place = signal_action("TrafficSignalStateAction", name="pos=150,9", state="Yellow")
    assert lights(tmp_path, act(event(by_place, at_time(4.5)))).frame.tolist() == [5, 6]


@pytest.mark.parametrize(
    "test",
    [
        tag("TrafficSignalCondition", name=7, state="red"),
        tag("TrafficSignalControllerCondition", trafficSignalControllerRef="c", phase="stop"),
    ],
)
def test_a_story_can_wait_for_a_signal(tmp_path, test):
    player = play(tmp_path, act(event(speed(0), by_value(test))), roads=ROADS, signals=controller())
    assert state_at(player, 5).place.x == pytest.approx(130)


def test_wordings_of_a_state():
    texts = ["Red", "on;on;off", "false;true", "off;off;off", "broken;on"]
    assert [light_state(text) for text in texts] == ["red", "red", "green", "off", "unknown"]
