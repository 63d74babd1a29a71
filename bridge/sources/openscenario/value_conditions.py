"""Conditions on time, values and the storyboard, by tag. To add one, write its reader and list it at the end."""

from collections.abc import Callable

from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.values import read_comparison
from bridge.sources.openscenario.world import SAME_TIME_S, World

Test = Callable[[], bool]
_KINDS = ("story", "act", "maneuverGroup", "maneuver", "event", "action")
_STATES = ("standbyState", "runningState", "completeState")
_TRANSITIONS = ("startTransition", "endTransition", "stopTransition", "skipTransition")


def read_value_condition(node: ScenarioNode, world: World) -> Test:
    return node.attempt(lambda: node.pick(_CONDITIONS)(node, world), lambda: False)


def _simulation_time(node: ScenarioNode, world: World) -> Test:
    holds, moment_s = read_comparison(node), node.number("value")

    if node.text("rule") == "equalTo":
        # The moment may fall between two steps; the first step to reach it stands for it.
        return lambda: -SAME_TIME_S <= world.time_s - moment_s < world.step_s - SAME_TIME_S
    return lambda: holds(world.time_s)


def _parameter(node: ScenarioNode, world: World) -> Test:
    parameter = node.parameter(node.text("parameterRef"))
    result = read_comparison(node, parameter.type)(parameter.value)
    return lambda: result


def _variable(node: ScenarioNode, world: World) -> Test:
    variable = node.lookup("variableRef", world.variables, "variable")
    holds = read_comparison(node, variable.type)
    return lambda: holds(variable.value)


def _element_state(node: ScenarioNode, world: World) -> Test:
    kind, name = node.choice("storyboardElementType", _KINDS), node.text("storyboardElementRef")
    wanted, path = node.choice("state", _STATES + _TRANSITIONS), tuple(name.split("::"))
    found = [element for element in world.elements.get((kind, path[-1]), ()) if element.path[-len(path) :] == path]
    if len(found) != 1:
        cause = f"{len(found)} elements of type {kind} are named {name!r}; put a parent first, as in Parent::{name}"
        raise node.error(cause if found else f"there is no {kind} named {name!r}")
    element, seen = found[0], 0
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
    "ParameterCondition": _parameter,
    "VariableCondition": _variable,
    "StoryboardElementStateCondition": _element_state,
}
