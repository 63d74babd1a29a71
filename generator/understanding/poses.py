"""Lists of poses in questions and answers. NumPy only.

The paper writes `[PT, [x, y, z, qx, qy, qz, qw], ...]`. The short form is `[PT x y yaw; ...]`, in metres and degrees.
"""

import re

import numpy as np
from numpy.typing import NDArray

Poses = NDArray[np.float64]
"""[N, 7]: x, y, z, and the quaternion with w last, as in the paper and unlike everywhere else here."""

NUMBER = r"-?\d{1,9}(?:\.\d{1,20})?"
_POSE = rf"\[\s*{NUMBER}(?:\s*,\s*{NUMBER}){{6}}\s*\]"
_LONG = re.compile(rf"\[PT(?:\s*,\s*{_POSE})+\s*\]")
_SHORT = re.compile(rf"\[PT( {NUMBER}){{3}}(;( {NUMBER}){{3}})*\]")


def numbers_in(text: str) -> NDArray[np.float64]:
    return np.array(re.findall(NUMBER, text), np.float64)


def write_poses(poses: Poses) -> str:
    return f"[PT, {', '.join(str(pose) for pose in (poses.round(2) + 0.0).tolist())}]"


def read_poses(text: str) -> Poses:
    """Of the first list in the text; none if it has no well-formed one."""
    return numbers_in(found[0] if (found := _LONG.search(text)) else "").reshape(-1, 7)


def yaws(poses: Poses) -> NDArray[np.float64]:
    x, y, z, w = poses[:, 3:].T
    return np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def shortened(text: str) -> str:
    def short(found: re.Match[str]) -> str:
        poses = read_poses(found[0])
        rows = np.column_stack([poses[:, :2].round(1), np.degrees(yaws(poses)).round()]) + 0.0
        return f"[PT {'; '.join(f'{x:g} {y:g} {yaw:g}' for x, y, yaw in rows)}]"

    return _LONG.sub(short, text)


def lengthened(text: str) -> str:
    """Short poses are level and at the height of the ego."""

    def long(found: re.Match[str]) -> str:
        x, y, yaw_deg = numbers_in(found[0]).reshape(-1, 3).T
        half, zero = np.radians(yaw_deg) / 2, np.zeros_like(x)
        return write_poses(np.column_stack([x, y, zero, zero, zero, np.sin(half), np.cos(half)]))

    return _SHORT.sub(long, text)
