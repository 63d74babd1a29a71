"""A simple solid for each category, filling the unit cube so that it fills its 3D box."""

import zlib
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from bridge.projection.preview.mesh import Color, Mesh, Range, Surface, block, quads, round_solid
from bridge.scene import Boxes, Category

_PAINT: Color = (1, 1, 1)
_GLASS: Color = (0.10, 0.14, 0.18)
_TYRE: Color = (0.05, 0.05, 0.05)
_SKIN: Color = (0.78, 0.58, 0.45)
_TROUSERS: Color = (0.13, 0.15, 0.25)
_CARGO: Color = (0.85, 0.85, 0.82)
_FULL: Range = (-0.5, 0.5)
_SIDES: Range = (-0.49, 0.49)

# The hue tells the category, much as in the layout images; only the shade varies from track to track.
_BODY_COLORS: dict[Category, Color] = {
    "car": (0.16, 0.36, 0.80),
    "truck": (0.92, 0.74, 0.12),
    "bus": (0.55, 0.25, 0.75),
    "trailer": _CARGO,
    "construction": (0.95, 0.50, 0.08),
    "emergency": (0.95, 0.90, 0.90),
    "bicycle": (0.60, 0.88, 0.15),
    "motorcycle": (0.10, 0.75, 0.55),
    "pedestrian": (0.88, 0.15, 0.12),
    "other": (0.80, 0.42, 0.15),
}


def _wheels(centers_x: list[float], radius_x: float, radius_z: float, y: Range = (0.36, 0.5)) -> Mesh:
    """Wheels on both sides. The two radii differ because the cube is stretched to the vehicle's size."""
    disc = round_solid([(1, y[0]), (1, y[1])], _TYRE)
    upright = disc.corners[..., [1, 2, 0]] * [radius_x, 1, radius_z]
    return Mesh.join(replace(disc, corners=upright + np.array([x, 0, radius_z - 0.5])) for x in centers_x).mirrored()


def _lamps(z: Range) -> Mesh:
    head = block((0.48, 0.5), (0.24, 0.45), z, (1.0, 0.97, 0.85), Surface.LAMP)
    tail = block((-0.5, -0.48), (0.24, 0.45), z, (0.95, 0.10, 0.08), Surface.LAMP)
    return Mesh.join([head, tail]).mirrored()


def _car() -> list[Mesh]:
    roof = ((-0.28, 0.08), (-0.38, 0.38))
    return [
        block(_SIDES, _SIDES, (-0.36, 0.1), _PAINT, Surface.BODY),
        block((-0.42, 0.24), (-0.46, 0.46), (0.1, 0.44), _GLASS, top=roof),
        block(*roof, (0.44, 0.5), _PAINT, Surface.BODY),
        _wheels([-0.3, 0.3], 0.075, 0.21),
        _lamps((-0.08, 0.04)),
    ]


def _truck() -> list[Mesh]:
    return [
        block((0.27, 0.49), _SIDES, (-0.38, 0.3), _PAINT, Surface.BODY),
        block((0.34, 0.5), _FULL, (0.0, 0.22), _GLASS),
        block((-0.49, 0.25), _SIDES, (-0.24, 0.5), _CARGO),
        block((-0.49, 0.27), (-0.46, 0.46), (-0.38, -0.24), _PAINT, Surface.BODY),
        _wheels([-0.34, -0.2, 0.36], 0.055, 0.15),
        _lamps((-0.35, -0.27)),
    ]


def _bus() -> list[Mesh]:
    return [
        block((-0.495, 0.495), _SIDES, (-0.4, 0.5), _PAINT, Surface.BODY),
        block(_FULL, _FULL, (0.02, 0.34), _GLASS),
        _wheels([-0.28, 0.3], 0.045, 0.15),
        _lamps((-0.3, -0.22)),
    ]


def _trailer() -> list[Mesh]:
    return [block(_FULL, _SIDES, (-0.24, 0.5), _PAINT, Surface.BODY), _wheels([-0.36, -0.22], 0.055, 0.14)]


def _emergency() -> list[Mesh]:
    stripe = block((-0.495, 0.495), (-0.495, 0.495), (-0.2, -0.1), (0.85, 0.1, 0.1))
    return [*_car(), stripe, block((0.0, 0.09), (-0.39, 0.39), (0.42, 0.5), (0.2, 0.4, 1.0), Surface.LAMP)]


def _pedestrian() -> list[Mesh]:
    return [
        block((-0.25, 0.25), (0.04, 0.32), (-0.5, -0.02), _TROUSERS).mirrored(),
        block((-0.35, 0.35), (-0.33, 0.33), (-0.02, 0.33), _PAINT, Surface.BODY),
        block((-0.2, 0.2), (0.35, 0.5), (-0.04, 0.31), _PAINT, Surface.BODY).mirrored(),
        round_solid([(0.12, 0.33), (0.23, 0.4), (0.22, 0.46), (0.1, 0.5)], _SKIN),
    ]


def _two_wheeler(half_width: float) -> list[Mesh]:
    return [
        _wheels([-0.32, 0.32], 0.18, 0.2, y=(0.0, half_width / 2)),
        block((-0.3, 0.32), (-half_width, half_width), (-0.28, -0.06), _PAINT, Surface.BODY),
        block((0.2, 0.25), _FULL, (0.06, 0.1), _TYRE),
        block((-0.14, 0.02), (0.12, 0.34), (-0.32, 0.02), _TROUSERS).mirrored(),
        block((-0.18, 0.0), (-0.33, 0.33), (0.0, 0.34), _PAINT, Surface.BODY, top=((-0.06, 0.1), (-0.36, 0.36))),
        block((-0.03, 0.09), (-0.16, 0.16), (0.35, 0.5), _SKIN),
    ]


@cache
def unit_shape(category: Category) -> Mesh:
    builders = {
        "car": _car,
        "truck": _truck,
        "construction": _truck,
        "bus": _bus,
        "trailer": _trailer,
        "emergency": _emergency,
        "pedestrian": _pedestrian,
        "bicycle": lambda: _two_wheeler(0.08),
        "motorcycle": lambda: _two_wheeler(0.26),
        "other": lambda: [block(_FULL, _FULL, _FULL, _PAINT, Surface.BODY)],
    }
    return Mesh.join(builders[category]())


def road_users(boxes: Boxes, numbers: NDArray[np.int32]) -> Mesh:
    """A shadow and a solid for each box; the solid's triangles carry that box's entry of `numbers`."""
    world_from_box = boxes.pose.matrices()
    shade = np.array([0.8 + 0.3 * zlib.crc32(track.encode()) / 2**32 for track in boxes.track])
    meshes = [Mesh.of(quads(boxes.corners()[:, [0, 4, 6, 2]]), (0.13, 0.13, 0.14), Surface.MARK)]
    for category in dict.fromkeys(boxes.category):
        rows = boxes.category == category
        color = np.minimum(shade[rows, None] * _BODY_COLORS[category], 1)
        meshes.append(unit_shape(category).placed(world_from_box[rows], boxes.size[rows], color, numbers[rows]))
    return Mesh.join(meshes)
