"""Conditions on time, values and the storyboard, by tag. To add one, write its reader and list it at the end."""

from collections.abc import Callable
from functools import partial

from bridge.sources.openscenario.actions.environment import read_date_time
from bridge.sources.openscenario.actions.instant import read_variable
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.signals import light_state, read_signal_id
from bridge.sources.openscenario.values import read_comparison, read_rule
from bridge.sources.openscenario.world import SAME_TIME_S, World

Test = Callable[[], bool]
_KINDS = ("story", "act", "maneuverGroup", "maneuver", "event", "action")
_STATES = ("standbyState", "runningState", "completeState")
_TRANSITIONS = ("startTransition", "endTransition", "stopTransition", "skipTransition")


def read_value_condition(node: ScenarioNode, world: World, scope: tuple[str, ...]) -> Test:
    """`scope` is the path of the element whose trigger this is."""
    readers = _CONDITIONS | {"StoryboardElementStateCondition": partial(_element_state, scope=scope)}
    return node.attempt(lambda: node.pick(readers)(node, world), lambda: False)


def _simulation_time(node: ScenarioNode, world: World) -> Test:
    holds, moment_s = read_comparison(node), node.number("value")

    if node.text("rule") == "equalTo" and node.document.is_carla:
        # scenario_runner keeps a condition true once it has been met.
        return lambda: world.time_s > moment_s + SAME_TIME_S
    if node.text("rule") == "equalTo":
        # The moment may fall between two steps; the first step to reach it stands for it.
        return lambda: -SAME_TIME_S <= world.time_s - moment_s < world.step_s - SAME_TIME_S
    return lambda: holds(world.time_s)


def _variable(node: ScenarioNode, world: World) -> Test:
    variable = read_variable(node, world)
    holds = read_comparison(node, variable.type)
    return lambda: holds(variable.value)


def _time_of_day(node: ScenarioNode, world: World) -> Test:
    rule, moment = read_rule(node), read_date_time(node)

    def test() -> bool:
        if world.clock is None:
            raise node.error("<TimeOfDayCondition> needs an <EnvironmentAction> to have set the time of day")
        set_to, since_s = world.clock
        late_s = (set_to - moment).total_seconds() + (0.0 if since_s is None else world.time_s - since_s)
        return rule(round(late_s, 6), 0.0)

    return test


def _signal(node: ScenarioNode, world: World) -> Test:
    signal, wanted = read_signal_id(node, "name", world.network), node.text("state")

    def test() -> bool:
        state = world.signals.states.get(signal, "")
        # A colour may be asked of a signal that was set bulb by bulb.
        return state == wanted or light_state(state) == wanted.lower() != "unknown"

    return test


def _signal_controller(node: ScenarioNode, world: World) -> Test:
    controller = node.lookup("trafficSignalControllerRef", world.signals.controllers, "traffic signal controller")
    phase = controller.read_phase(node)
    return lambda: controller.current is phase


def _element_state(node: ScenarioNode, world: World, scope: tuple[str, ...]) -> Test:
    kind, name = node.choice("storyboardElementType", _KINDS), node.text("storyboardElementRef")
    wanted, path = node.choice("state", _STATES + _TRANSITIONS), tuple(name.split("::"))
    found = [element for element in world.elements.get((kind, path[-1]), ()) if element.path[-len(path) :] == path]
    if not found:
        raise node.error(f"there is no {kind} named {name!r}")
    # A name means the element in the nearest enclosing scope that has one.
    kinship = [sum(element.path[:size] == scope[:size] for size in range(len(scope) + 1)) for element in found]
    element, seen = found[kinship.index(max(kinship))], 0
    if kinship.count(max(kinship)) > 1:
        node.repair(f"several elements of type {kind} are named {name!r}, and the first is taken; write Parent::{name}")
    if wanted in _STATES:
        return lambda: element.state == wanted

    def test() -> bool:
        # A transition may come after this condition's turn in a step, so it counts until the next, but only once.
        nonlocal seen
        count, time_s = element.transitions.get(wanted, (0, 0.0))
        is_new, seen = count > seen, count
        return is_new and world.time_s - time_s <= world.step_s + SAME_TIME_S

    return test


_CONDITIONS: dict[str, Callable[[ScenarioNode, World], Test]] = {
    "SimulationTimeCondition": _simulation_time,
    "ParameterCondition": _variable,
    "VariableCondition": _variable,
    "TimeOfDayCondition": _time_of_day,
    "TrafficSignalCondition": _signal,
    "TrafficSignalControllerCondition": _signal_controller,
}
