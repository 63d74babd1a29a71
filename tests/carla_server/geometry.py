"""Unreal's rotations, written without the product's code."""

from math import asin, atan2, cos, degrees, radians, sin


def _matrix(pitch, yaw, roll):
    (cp, sp), (cy, sy), (cr, sr) = ((cos(radians(angle)), sin(radians(angle))) for angle in (pitch, yaw, roll))
    return (
        (cp * cy, cy * sp * sr - sy * cr, -cy * sp * cr - sy * sr),
        (cp * sy, sy * sp * sr + cy * cr, -sy * sp * cr + cy * sr),
        (sp, -cp * sr, cp * cr),
    )


def _dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def attached(parent, mount):
    """The world pose of something mounted on `parent`. Poses are x, y, z, pitch, yaw, roll."""
    outer, inner = _matrix(*parent[3:]), _matrix(*mount[3:])
    both = [[_dot(row, column) for column in zip(*inner, strict=True)] for row in outer]
    position = [start + _dot(row, mount[:3]) for start, row in zip(parent[:3], outer, strict=True)]
    angles = asin(max(-1.0, min(1.0, both[2][0]))), atan2(both[1][0], both[0][0]), atan2(-both[2][1], both[2][2])
    return (*position, *map(degrees, angles))
