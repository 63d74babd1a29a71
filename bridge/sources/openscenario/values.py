"""The standard's value types and comparison rules."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bridge.sources.xml import Node

Value = float | bool | str

_INTEGER_TYPES = ("int", "integer", "unsignedInt", "unsignedShort")
VALUE_TYPES = ("double", *_INTEGER_TYPES, "boolean", "string", "dateTime")
_RULES = {
    "equalTo": operator.eq,
    "notEqualTo": operator.ne,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
}


@dataclass(eq=False)
class Variable:
    type: str
    value: Value


def read_rule(node: Node) -> Callable[[Any, Any], bool]:
    return _RULES[node.choice("rule", _RULES)]


def read_value(node: Node, value_type: str) -> Value:
    """A node's `value` attribute."""
    if value_type == "boolean":
        return node.flag("value")
    if value_type == "double":
        return node.number("value")
    if value_type in _INTEGER_TYPES:
        return node.integer("value", least=0) if value_type.startswith("unsigned") else node.integer("value")
    return node.text("value")


def read_comparison(node: Node, value_type: str = "double") -> Callable[[Value], bool]:
    """The test that a node's `rule` and `value` state. Numbers that differ only by rounding are equal."""
    rule, limit = read_rule(node), read_value(node, value_type)

    def holds(value: Value) -> bool:
        a: Any = value
        b: Any = limit
        if isinstance(a, str):
            # Lane ids are declared as strings, yet constrained as numbers.
            try:
                a, b = float(a), float(b)
            except ValueError:
                return rule(value, limit)
        return rule(b if math.isclose(a, b, rel_tol=1e-12, abs_tol=1e-9) else a, b)

    return holds
