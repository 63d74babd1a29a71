"""ParameterValueDistribution files: one scenario, and the parameter values of each of its cases."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from pathlib import Path
from random import Random

from bridge.sources.openscenario.distributions import listed, only, read_distribution, read_limits
from bridge.sources.xml import Node, read_xml
from generator.errors import InputError

MAX_CASES = 100_000

Case = dict[str, str]
"""Values by parameter name."""
Parameters = Mapping[str, str | float | bool]


@dataclass(frozen=True)
class Variations:
    scenario: Path
    count: int
    cases: Callable[[], Iterator[Case]]
    """Gives the same cases in the same order each time."""


@dataclass(frozen=True)
class Playable:
    """A scenario file, and the values that override its parameters."""

    scenario: Path
    parameters: Case
    cases: int = 1
    """How many its source has, of which this is the first."""


def as_case(parameters: Parameters | None) -> Case:
    """The values as a scenario file writes them."""
    return {name: str(v).lower() if isinstance(v, bool) else str(v) for name, v in (parameters or {}).items()}


def first_case(path: Path, parameters: Parameters | None = None) -> Playable:
    """Of a variation file; a scenario is its own only case. `parameters` win over the file's."""
    variations = read_variations(read_xml(path, "OpenSCENARIO"))
    if variations is None:
        return Playable(path, as_case(parameters))
    return Playable(variations.scenario, next(variations.cases()) | as_case(parameters), variations.count)


def only_case(path: Path, parameters: Parameters | None = None) -> Playable:
    """As `first_case`, but a file with more is refused."""
    case = first_case(path, parameters)
    if case.cases > 1:
        raise InputError(f"has {case.cases} cases; `simreal batch convert` or `simreal batch render` runs them", path)
    return case


def read_variations(root: Node) -> Variations | None:
    """None unless this is the root of a variation file."""
    node = root.find("ParameterValueDistribution")
    if node is None:
        return None
    only(node, "ScenarioFile", "Deterministic", "Stochastic")
    reference = node.child("ScenarioFile")
    scenario = root.file.parent / reference.text("filepath").replace("\\", "/")
    if not scenario.is_file():
        raise reference.error(f"the scenario {scenario} does not exist")
    kinds = node.children("Deterministic") + node.children("Stochastic")
    if len(kinds) != 1:
        raise node.error(f"<{node.tag}> takes one <Deterministic> or one <Stochastic>")
    return (_deterministic if kinds[0].tag == "Deterministic" else _stochastic)(kinds[0], scenario)


def _deterministic(node: Node, scenario: Path) -> Variations:
    """Every combination, with the last distribution changing fastest."""
    only(node, "DeterministicSingleParameterDistribution", "DeterministicMultiParameterDistribution")
    axes: list[list[Case]] = []
    taken: set[str] = set()
    count = 1
    for child in node.children():
        if child.tag == "DeterministicSingleParameterDistribution":
            name = _name(child, "parameterName")
            axis = [{name: value} for value in _values(child)]
        else:
            only(child, "ValueSetDistribution")
            axis = [_value_set(values) for values in listed(child.child(), "ParameterValueSet")]
        _claim(child, {name for case in axis for name in case}, taken)
        count = _checked_count(child, count * len(axis))
        axes.append(axis)

    def cases() -> Iterator[Case]:
        return ({name: value for part in parts for name, value in part.items()} for parts in product(*axes))

    return Variations(scenario, count, cases)


def _values(parent: Node) -> list[str]:
    only(parent, "DistributionSet", "DistributionRange")
    node = parent.child()
    if node.tag == "DistributionSet":
        return [element.text("value") for element in listed(node, "Element")]
    # In decimals, so that steps of 0.1 reach 0.3 exactly.
    lower, upper, step = (Decimal(repr(number)) for number in (*read_limits(node), node.number("stepWidth", least=0)))
    if step == 0 and lower < upper:
        raise node.error(f"<{node.tag}> stepWidth must be above 0")
    count = _checked_count(node, 1 + (math.floor((upper - lower) / step) if step else 0))
    return [f"{(lower + index * step).normalize():f}" for index in range(count)]


def _value_set(node: Node) -> Case:
    case, taken = {}, set[str]()
    for assignment in listed(node, "ParameterAssignment"):
        name = _name(assignment, "parameterRef")
        _claim(assignment, [name], taken)
        case[name] = assignment.text("value")
    return case


def _stochastic(node: Node, scenario: Path) -> Variations:
    count = _checked_count(node, node.integer("numberOfTestRuns", least=1))
    seed = node.number("randomSeed", 0.0, least=-(2.0**64), most=2.0**64)
    quantiles, taken = {}, set[str]()
    for child in listed(node, "StochasticDistribution"):
        name = _name(child, "parameterName")
        _claim(child, [name], taken)
        quantiles[name] = read_distribution(child.child())

    def cases() -> Iterator[Case]:
        # A stream for each parameter, so that more runs or another parameter leave the values so far as they are.
        streams = {name: Random(f"{seed!r} {name}") for name in quantiles}
        for _ in range(count):
            yield {name: quantile(streams[name].random()) for name, quantile in quantiles.items()}

    return Variations(scenario, count, cases)


def _name(node: Node, attribute: str) -> str:
    return node.text(attribute).removeprefix("$")


def _claim(node: Node, names: Iterable[str], taken: set[str]) -> None:
    for name in sorted(names):
        if name in taken:
            raise node.error(f"parameter {name!r} is given values twice")
        taken.add(name)


def _checked_count(node: Node, count: int) -> int:
    if count > MAX_CASES:
        raise node.error(f"this makes more cases than the limit of {MAX_CASES}")
    return count
