"""The language inside `${...}`."""

import math
import operator
import re
from collections.abc import Callable

MAX_NESTING = 40

Operand = float | bool

_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\$?[A-Za-z_]\w*|\S", re.ASCII)
_BINARY: dict[str, tuple[int, Callable[..., Operand]]] = {
    "or": (1, operator.or_),
    "and": (2, operator.and_),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "*": (5, operator.mul),
    "/": (5, operator.truediv),
    "%": (5, math.fmod),
}
_NOT_BINDING, _MINUS_BINDING = 3, 6
_CONSTANTS: dict[str, Operand] = {"true": True, "false": False, "pi": math.pi}
_FUNCTIONS: dict[str, tuple[int, Callable[..., float]]] = {
    **{
        name: (1, getattr(math, name))
        for name in ("floor", "ceil", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan")
    },
    "round": (1, lambda x: math.copysign(math.floor(abs(x) + 0.5), x)),
    "sign": (1, lambda x: (x > 0) - (x < 0)),
    "abs": (1, abs),
    "pow": (2, math.pow),
    "max": (2, max),
    "min": (2, min),
}


def evaluate(expression: str, lookup: Callable[[str], str]) -> Operand:
    """`lookup` gives a parameter's text by its name. Raises ValueError with the cause."""
    parser = _Parser(expression, lookup)
    try:
        value = parser.expression(0, 0)
    except ZeroDivisionError:
        raise ValueError("division by zero") from None
    except OverflowError:
        raise ValueError("the result is too large") from None
    parser.expect("")
    if not math.isfinite(value):
        raise ValueError("the result is not a finite number")
    return value


class _Parser:
    def __init__(self, expression: str, lookup: Callable[[str], str]) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(expression))]
        self._lookup = lookup

    def expect(self, wanted: str) -> None:
        if self._tokens[-1] != wanted:
            raise ValueError(f"expected {_describe(wanted)} but found {_describe(self._tokens[-1])}")
        self._tokens.pop()

    def expression(self, binding: int, depth: int) -> Operand:
        """Goes on while the operators bind more tightly than `binding`."""
        if depth > MAX_NESTING:
            raise ValueError(f"nested deeper than the limit of {MAX_NESTING}")
        value = self._operand(depth + 1)
        while self._tokens[-1] in _BINARY and _BINARY[self._tokens[-1]][0] > binding:
            symbol = self._tokens.pop()
            strength, function = _BINARY[symbol]
            value = function(_checked(symbol, value), _checked(symbol, self.expression(strength, depth + 1)))
        return value

    def _operand(self, depth: int) -> Operand:
        token = self._tokens.pop()
        if token == "-":
            return -_checked(token, self.expression(_MINUS_BINDING, depth))
        if token == "not":
            return not _checked(token, self.expression(_NOT_BINDING, depth))
        if token == "(":
            value = self.expression(0, depth)
            self.expect(")")
            return value
        if token in _FUNCTIONS:
            count, function = _FUNCTIONS[token]
            arguments = []
            for separator in "(,"[:count]:
                self.expect(separator)
                arguments.append(_checked(token, self.expression(0, depth)))
            self.expect(")")
            try:
                return float(function(*arguments))
            except ValueError:
                raise ValueError(f"{token} is not defined for {', '.join(f'{x:g}' for x in arguments)}") from None
        text = self._lookup(token[1:]) if token.startswith("$") else token
        try:
            return _CONSTANTS[text] if text in _CONSTANTS else float(text)
        except ValueError:
            found = f"{token}, which is {text!r}" if token != text else _describe(token)
            raise ValueError(f"expected a number but found {found}") from None


def _checked(symbol: str, value: Operand) -> Operand:
    is_logical = symbol in ("not", "and", "or")
    if isinstance(value, bool) != is_logical:
        raise ValueError(f"{symbol!r} takes {'true or false' if is_logical else 'numbers'}, not {value}")
    return value


def _describe(token: str) -> str:
    return repr(token) if token else "the end"
