"""The standard's stochastic distributions, each as its quantile function.

A value then costs one uniform number, so a seed means the same cases with any version of Python or NumPy.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from statistics import NormalDist

from bridge.sources.xml import Node

MAX_POISSON_MEAN = 1e6

Quantile = Callable[[float], str]
"""From a share in [0, 1) to a parameter's value."""


def read_distribution(node: Node) -> Quantile:
    if node.tag not in _READERS:
        raise node.error(f"<{node.tag}> is not supported; expected one of {', '.join(_READERS)}")
    return _READERS[node.tag](node)


def listed(node: Node, tag: str) -> list[Node]:
    """The children of a node, which must be one or more of `tag` and nothing else."""
    only(node, tag)
    if not (found := node.children()):
        raise node.error(f"<{node.tag}> has no <{tag}>")
    return found


def only(node: Node, *tags: str) -> None:
    """Refuses any other child, since a misspelt one would silently change the cases."""
    for child in node.children():
        if child.tag not in tags:
            raise child.error(f"<{child.tag}> is not supported in <{node.tag}>")


def read_limits(node: Node) -> tuple[float, float]:
    """Of the node's one `<Range>`."""
    only(node, "Range")
    limits = node.child("Range")
    lower = limits.number("lowerLimit")
    return lower, limits.number("upperLimit", least=lower)


def _optional_limits(node: Node) -> tuple[float, float]:
    return read_limits(node) if node.children() else (-math.inf, math.inf)


def _within(value: float, lower: float, upper: float) -> str:
    """Only rounding can put a value outside."""
    return repr(min(max(value, lower), upper) + 0.0).removesuffix(".0")


def _uniform(node: Node) -> Quantile:
    lower, upper = read_limits(node)
    return lambda share: _within(lower + share * (upper - lower), lower, upper)


def _gaussian(node: Node, mean: float, deviation: float, lower: float, upper: float) -> Callable[[float], float]:
    """The quantile function of a normal distribution that is cut to a range."""
    if lower == upper or (deviation == 0 and lower <= mean <= upper):
        return lambda _: min(max(mean, lower), upper)
    # A range above the mean is mirrored, because floats are dense near a probability of 0 and not near 1.
    scale = -deviation if lower > mean else deviation
    start, end = (math.erfc((mean - x) / scale / math.sqrt(2)) / 2 if scale else 0.0 for x in (lower, upper))
    if start == end:
        raise node.error("the distribution has no values in its <Range>")
    least, most, inverse = math.nextafter(0, 1), math.nextafter(1, 0), NormalDist().inv_cdf
    return lambda share: mean + scale * inverse(min(max(start + share * (end - start), least), most))


def _normal(node: Node) -> Quantile:
    limits = _optional_limits(node)
    quantile = _gaussian(node, node.number("expectedValue"), math.sqrt(node.number("variance", least=0)), *limits)
    return lambda share: _within(quantile(share), *limits)


def _log_normal(node: Node) -> Quantile:
    """The expected value and variance are those of the parameter, not of its logarithm."""
    mean, limits = node.number("expectedValue", least=1e-12), _optional_limits(node)
    if limits[1] <= 0:
        raise node.error("the distribution has no values in its <Range>")
    variance = math.log1p(node.number("variance", least=0) / mean**2)
    logs = (math.log(limit) if limit > 0 else -math.inf for limit in limits)
    quantile = _gaussian(node, math.log(mean) - variance / 2, math.sqrt(variance), *logs)
    return lambda share: _within(math.exp(quantile(share)), *limits)


def _poisson(node: Node) -> Quantile:
    mean = node.number("expectedValue", least=1e-12, most=MAX_POISSON_MEAN)
    lower, upper = _optional_limits(node)
    # Counts further from the mean are too rare for any share to select.
    reach = 10 * math.sqrt(mean) + 40
    counts = range(math.ceil(max(lower, mean - reach, 0)), math.floor(min(upper, mean + reach)) + 1)
    if not counts:
        raise node.error("the distribution has no values in its <Range>")
    logs = [count * math.log(mean) - math.lgamma(count + 1) for count in counts]
    peak = max(logs)
    pick = _weighted(node, [math.exp(value - peak) for value in logs])
    return lambda share: str(counts[pick(share)[0]])


def _weighted(node: Node, weights: Sequence[float]) -> Callable[[float], tuple[int, float]]:
    """From a share to the index of the weight that it falls in, and its share of that weight."""
    if not (total := math.fsum(weights)):
        raise node.error(f"the weights in <{node.tag}> are all 0")
    sums = list(accumulate((weight / total for weight in weights), initial=0.0))

    def pick(share: float) -> tuple[int, float]:
        point = min(share * sums[-1], math.nextafter(sums[-1], 0))
        index = bisect_right(sums, point) - 1
        return index, (point - sums[index]) / (sums[index + 1] - sums[index])

    return pick


def _mixture(node: Node, tag: str, read: Callable[[Node], Quantile]) -> Quantile:
    children = listed(node, tag)
    parts = [read(child) for child in children]
    pick = _weighted(node, [child.number("weight", least=0) for child in children])

    def quantile(share: float) -> str:
        index, rest = pick(share)
        return parts[index](rest)

    return quantile


def _constant(node: Node) -> Quantile:
    value = node.text("value")
    return lambda _: value


_READERS: dict[str, Callable[[Node], Quantile]] = {
    "UniformDistribution": _uniform,
    "NormalDistribution": _normal,
    "LogNormalDistribution": _log_normal,
    "PoissonDistribution": _poisson,
    "Histogram": lambda node: _mixture(node, "Bin", _uniform),
    "ProbabilityDistributionSet": lambda node: _mixture(node, "Element", _constant),
}
