"""Polylines in 3D: simplifying many at once, and joining those that continue each other."""

from collections.abc import Sequence

import numpy as np
import shapely

from bridge.scene.poses import Floats

TOLERANCE_M = 0.01
_JOINT_M = 0.05


def share_along(points: Floats, starts: Floats, ends: Floats) -> Floats:
    """[N]: how far along each segment, from 0 to 1, lies its nearest place to each point."""
    step = ends - starts
    squared = np.maximum(np.einsum("ij,ij->i", step, step), 1e-18)
    return np.clip(np.einsum("ij,ij->i", points - starts, step) / squared, 0, 1)


def simplify(lines: Sequence[Floats], tolerance_m: float = TOLERANCE_M) -> list[Floats]:
    """Douglas-Peucker in 3D (shapely's ignores z), with each round of splits done for all the lines together."""
    if not lines:
        return []
    points = np.concatenate(lines)
    stops = np.cumsum([len(line) for line in lines])
    keep = np.zeros(len(points), bool)
    keep[0] = keep[stops - 1] = keep[stops[:-1]] = True
    undecided = np.flatnonzero(~keep)
    while len(undecided):
        kept = np.flatnonzero(keep)
        after = np.searchsorted(kept, undecided)
        point, start, end = points[undecided], points[kept[after - 1]], points[kept[after]]
        error = np.linalg.norm(start + share_along(point, start, end)[:, None] * (end - start) - point, axis=1)
        _, firsts, span = np.unique(after, return_index=True, return_inverse=True)
        worst = np.maximum.reduceat(error, firsts)[span]
        peaks = np.flatnonzero((error == worst) & (worst > tolerance_m))
        keep[undecided[peaks[np.unique(span[peaks], return_index=True)[1]]]] = True
        undecided = undecided[(worst > tolerance_m) & ~keep[undecided]]
    return [line[kept] for line, kept in zip(lines, np.split(keep, stops[:-1]), strict=True)]


def join(lines: Sequence[Floats]) -> list[Floats]:
    """Chains each line to one that starts where it ends and does not turn back."""
    if not lines:
        return []
    starts, ends = ([shapely.Point(line[index]) for line in lines] for index in (0, -1))
    following: dict[int, int] = {}
    followers = set()
    for first, second in shapely.STRtree(starts).query(ends, "dwithin", _JOINT_M).T.tolist():
        a, b = lines[first], lines[second]
        free = first != second and first not in following and second not in followers
        if free and abs(a[-1, 2] - b[0, 2]) < _JOINT_M and (a[-1] - a[-2]) @ (b[1] - b[0]) > 0:
            following[first] = second
            followers.add(second)
    chains, used = [], set()
    # Those that follow another come last, when only closed loops are left of them.
    for index in sorted(range(len(lines)), key=lambda index: index in followers):
        chain = []
        while index >= 0 and index not in used:
            used.add(index)
            chain.append(lines[index])
            index = following.get(index, -1)
        if chain:
            chains.append(np.concatenate(chain))
    return chains
