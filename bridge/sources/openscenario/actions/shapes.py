"""The shapes of a transition, each rising from 0 to 1 as its progress goes from 0 to 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bridge.sources.openscenario.document import ScenarioNode


@dataclass(frozen=True)
class Shape:
    _value: Callable[[float], float]
    _slope: Callable[[float], float]
    _area: Callable[[float], float]
    peak_slope: float
    peak_bend: float
    """The greatest second derivative."""

    def value(self, progress: float) -> float:
        return self._value(min(progress, 1.0))

    def slope(self, progress: float) -> float:
        return self._slope(progress) if progress < 1 - 1e-9 else 0.0

    def area(self, progress: float) -> float:
        """The integral of `value` from 0."""
        return self._area(min(progress, 1.0)) + max(progress - 1, 0.0)


# A straight ramp has no finite bend; where one is needed, it is timed like the cubic.
LINEAR = Shape(lambda p: p, lambda p: 1.0, lambda p: p * p / 2, 1.0, 6.0)
CUBIC = Shape(lambda p: p * p * (3 - 2 * p), lambda p: 6 * p * (1 - p), lambda p: p**3 * (1 - p / 2), 1.5, 6.0)
_SHAPES = {
    "step": None,
    "linear": LINEAR,
    "cubic": CUBIC,
    "sinusoidal": Shape(
        lambda p: (1 - math.cos(math.pi * p)) / 2,
        lambda p: math.pi / 2 * math.sin(math.pi * p),
        lambda p: (p - math.sin(math.pi * p) / math.pi) / 2,
        math.pi / 2,
        math.pi**2 / 2,
    ),
}


def read_shape(node: ScenarioNode) -> Shape | None:
    """None for a step."""
    return _SHAPES[node.choice("dynamicsShape", _SHAPES)]


@dataclass(frozen=True)
class Dynamics:
    shape: Shape
    dimension: str
    value: float

    @classmethod
    def read(cls, node: ScenarioNode) -> "Dynamics":
        shape = read_shape(node)
        dimension = node.choice("dynamicsDimension", ("time", "distance", "rate"))
        # The mode "follow" leaves the accuracy to the player, so following exactly serves for both.
        node.choice("followingMode", ("position", "follow"), "position")
        # Files write a deceleration with either sign.
        value = abs(node.number("value")) if dimension == "rate" else node.number("value", least=0)
        return cls(shape, dimension, value) if shape else cls(LINEAR, "time", 0.0)

    def span(self, change: float) -> float:
        """Seconds or, in the dimension `distance`, metres. A rate is the greatest one on the way."""
        return span_at_rate(self.shape, change, self.value) if self.dimension == "rate" else self.value


def span_at_rate(shape: Shape, change: float, rate: float) -> float:
    if abs(change) < 1e-9:
        return 0.0
    return shape.peak_slope * abs(change) / rate if rate else math.inf
