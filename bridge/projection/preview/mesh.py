"""Flat-coloured triangles, and the few solids that everything in the preview is built from."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridge.scene.poses import Floats, transform_points

Color = tuple[float, float, float]
Range = tuple[float, float]


class Surface(IntEnum):
    """How a triangle takes light and weather. Those up to `MARK` lie on the ground."""

    LAND = 0
    PAVEMENT = 1
    ROAD = 2
    MARK = 3
    SOLID = 4
    BODY = 5
    """A road user's paint or clothes, which take the object's own colour."""
    LAMP = 6


@dataclass(frozen=True, eq=False)
class Mesh:
    """N triangles. A solid's corners run counter-clockwise seen from outside."""

    corners: Floats
    """[N, 3, 3]."""
    color: Floats
    """[N, 3], from 0 to 1."""
    surface: NDArray[np.uint8]
    instance: NDArray[np.int32]
    """The number of the object that each belongs to, or 0."""

    @classmethod
    def of(cls, corners: Floats, color: ArrayLike, surface: Surface) -> "Mesh":
        count = len(corners)
        return cls(
            corners, np.full((count, 3), color, float), np.full(count, surface, np.uint8), np.zeros(count, np.int32)
        )

    @classmethod
    def join(cls, meshes: Iterable["Mesh"]) -> "Mesh":
        parts = [cls.of(np.empty((0, 3, 3)), 0, Surface.SOLID), *meshes]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, rows: NDArray[Any]) -> "Mesh":
        return Mesh(*(getattr(self, field.name)[rows] for field in fields(self)))

    def placed(self, world_from_body: Floats, size: Floats, body_color: Floats, instance: ArrayLike = 0) -> "Mesh":
        """K copies: stretched to `size` [K, 3], moved by `world_from_body` [K, 4, 4] and given `body_color` [K, 3]."""
        copies, count = len(size), len(self.corners)
        corners = transform_points(world_from_body, self.corners.reshape(-1, 3) * size[:, None]).reshape(-1, 3, 3)
        color = np.where((self.surface == Surface.BODY)[:, None], self.color * body_color[:, None], self.color)
        numbers = np.repeat(np.full(copies, instance, np.int32), count)
        return Mesh(corners, color.reshape(-1, 3), np.tile(self.surface, copies), numbers)

    def mirrored(self) -> "Mesh":
        """Itself and its reflection in the plane y = 0."""
        return Mesh.join([self, replace(self, corners=self.corners[:, ::-1] * [1, -1, 1])])


def quads(corners: Floats) -> Floats:
    """Triangles [2 N, 3, 3] from quadrilaterals [N, 4, 3]."""
    return corners[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3)


def loft(rings: Floats, color: Color, surface: Surface = Surface.SOLID) -> Mesh:
    """The closed solid through convex rings [R, K, 3], each counter-clockwise seen from beyond the last."""
    lower, upper = rings[:-1], rings[1:]
    walls = np.stack([lower, np.roll(lower, -1, axis=1), np.roll(upper, -1, axis=1), upper], axis=2).reshape(-1, 4, 3)
    fan = [[0, corner, corner + 1] for corner in range(1, rings.shape[1] - 1)]
    return Mesh.of(np.concatenate([quads(walls), rings[0][fan][:, ::-1], rings[-1][fan]]), color, surface)


def block(
    x: Range, y: Range, z: Range, color: Color, surface: Surface = Surface.SOLID, top: tuple[Range, Range] | None = None
) -> Mesh:
    """A cuboid, or with `top` (its x and y ranges) one that tapers."""
    rings = [
        [(xs[0], ys[0], height), (xs[1], ys[0], height), (xs[1], ys[1], height), (xs[0], ys[1], height)]
        for (xs, ys), height in zip([(x, y), top or (x, y)], z, strict=True)
    ]
    return loft(np.array(rings), color, surface)


def round_solid(profile: list[tuple[float, float]], color: Color, surface: Surface = Surface.SOLID) -> Mesh:
    """An eight-sided solid of revolution about z, from pairs of radius and height."""
    angles = np.arange(8) * np.pi / 4
    rings = [np.column_stack([r * np.cos(angles), r * np.sin(angles), np.full(8, z)]) for r, z in profile]
    return loft(np.array(rings), color, surface)
