"""Non-uniform rational B-splines."""

import numpy as np
from numpy.typing import NDArray

from bridge.scene.poses import Floats


def basis(knots: Floats, weights: Floats, order: int, u: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Which control points shape the curve at each `u`, and their shares, which sum to 1. Both are [len(u), order]."""
    last_span = np.searchsorted(knots, knots[len(weights)]) - 1
    span = np.clip(np.searchsorted(knots, u, side="right") - 1, order - 1, last_span)
    shares = np.ones((len(u), 1))
    for degree in range(1, order):
        first = span[:, None] + np.arange(1 - degree, 1)
        rise = (u[:, None] - knots[first]) / (knots[first + degree] - knots[first])
        shares = np.pad(shares * (1 - rise), ((0, 0), (0, 1))) + np.pad(shares * rise, ((0, 0), (1, 0)))
    points = span[:, None] + np.arange(1 - order, 1)
    shares = shares * weights[points]
    return points, shares / shares.sum(axis=1, keepdims=True)


def peaks(points: NDArray[np.intp], shares: Floats, u: Floats, count: int) -> Floats:
    """[count]: the `u` at which each control point has its greatest share."""
    found = np.full(count, u[-1])
    by_share = np.argsort(-shares, axis=None, kind="stable")
    which, first = np.unique(points.ravel()[by_share], return_index=True)
    found[which] = u[by_share[first] // shares.shape[1]]
    return np.maximum.accumulate(found)
