"""A road's reference line, seen from above.

Every kind of geometry becomes circular arcs, so one formula evaluates them all. Lines and arcs are exact. Other
curves are cut into short arcs, each starting at the true point with the true heading.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from bridge.scene.poses import Floats
from bridge.sources.opendrive.cubics import index_at
from bridge.sources.xml import Node

MAX_COORDINATE_M = 1e8
MAX_ROAD_LENGTH_M = 200_000.0
_MAX_CURVATURE = 1e6
_ARC_LENGTH_M = 0.5
_FEWEST_ARCS, _MOST_ARCS = 16, 4096
_SUBSTEPS = 8


class Arc(NamedTuple):
    s: float
    x: float
    y: float
    heading: float
    turn_rate: float
    """Radians per unit of s."""
    stretch: float = 1.0
    """Metres per unit of s: not 1 where a paramPoly3's stated length is not its true one."""


class Offset(NamedTuple):
    """The header's offset: first the shift, then the rotation about the origin."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    heading: float = 0.0


def rotated(x: float, y: float, angle: float) -> tuple[float, float]:
    cos, sin = math.cos(angle), math.sin(angle)
    return x * cos - y * sin, x * sin + y * cos


@dataclass(frozen=True, eq=False)
class PlanView:
    starts: tuple[float, ...]
    arcs: tuple[Arc, ...]
    joints: tuple[float, ...]
    """Where each of the file's geometries begins."""

    def at(self, s: float) -> tuple[float, float, float, float]:
        """x, y, heading and curvature. Past either end the nearest arc goes on."""
        start, x, y, heading, turn_rate, stretch = self.arcs[index_at(self.starts, s)]
        half_turn = turn_rate * (s - start) / 2
        chord = stretch * (s - start) * (math.sin(half_turn) / half_turn if half_turn else 1.0)
        toward = heading + half_turn
        return x + chord * math.cos(toward), y + chord * math.sin(toward), toward + half_turn, turn_rate

    def bearing(self, s: float) -> tuple[float, float]:
        """The heading and curvature of `at`, for a third of its work."""
        start, _, _, heading, turn_rate, _ = self.arcs[index_at(self.starts, s)]
        half_turn = turn_rate * (s - start) / 2
        return heading + half_turn + half_turn, turn_rate

    def project(self, x: float, y: float, s: float) -> tuple[float, float]:
        """The s of the foot of a point, searched from `s`, and the point's distance to the left of it."""
        for _ in range(20):
            foot_x, foot_y, heading, curvature = self.at(s)
            ahead, left = rotated(x - foot_x, y - foot_y, -heading)
            if abs(ahead) < 1e-7:
                break
            s += ahead / max(1 - curvature * left, 0.2)
        return s, left


def read_plan_view(node: Node, offset: Offset) -> PlanView:
    geometries = [(geometry.number("s"), geometry) for geometry in node.children("geometry")]
    if not geometries:
        raise node.error("<planView> has no <geometry>")
    geometries.sort(key=lambda pair: pair[0])
    arcs = []
    for s, geometry in geometries:
        x, y = (geometry.number(name, least=-MAX_COORDINATE_M, most=MAX_COORDINATE_M) for name in "xy")
        x, y = rotated(x + offset.x, y + offset.y, offset.heading)
        heading = geometry.number("hdg") + offset.heading
        for arc in _local_arcs(geometry):
            dx, dy = rotated(arc.x, arc.y, heading)
            arcs.append(Arc(s + arc.s, x + dx, y + dy, heading + arc.heading, arc.turn_rate, arc.stretch))
    arcs.sort(key=lambda arc: arc.s)
    return PlanView(tuple(arc.s for arc in arcs), tuple(arcs), tuple(s for s, _ in geometries))


def _local_arcs(geometry: Node) -> list[Arc]:
    length = geometry.number("length", least=0, most=MAX_ROAD_LENGTH_M)
    shapes = [node for node in geometry.children() if node.tag in ("line", "arc", "spiral", "poly3", "paramPoly3")]
    if len(shapes) != 1:
        raise geometry.error("<geometry> needs exactly one of <line>, <arc>, <spiral>, <poly3> and <paramPoly3>")
    shape = shapes[0]
    if shape.tag == "line" or length < 1e-9:
        return [Arc(0.0, 0.0, 0.0, 0.0, 0.0)]
    if shape.tag == "arc":
        return [Arc(0.0, 0.0, 0.0, 0.0, _curvature(shape, "curvature"))]
    count = min(max(math.ceil(length / _ARC_LENGTH_M), _FEWEST_ARCS), _MOST_ARCS)
    s = np.linspace(0, length, count + 1)
    points, heading, stretch = _spiral(shape, s) if shape.tag == "spiral" else _cubic_curve(shape, s)
    turn_rate = np.diff(heading) / np.diff(s)
    rows = np.column_stack([s[:-1], points[:-1], heading[:-1], turn_rate]).tolist()
    return [Arc._make((*row, stretch)) for row in rows]


def _curvature(shape: Node, name: str) -> float:
    return shape.number(name, least=-_MAX_CURVATURE, most=_MAX_CURVATURE)


def _spiral(shape: Node, s: Floats) -> tuple[Floats, Floats, float]:
    """Points [N, 2] and headings [N] at `s`, and the stretch."""
    return *spiral(_curvature(shape, "curvStart"), _curvature(shape, "curvEnd"), s), 1.0


def spiral(start: float, end: float, s: Floats) -> tuple[Floats, Floats]:
    """Points [N, 2] and headings [N] of a clothoid between two curvatures, at even steps `s` from the origin."""
    heading_of = [0.0, start, (end - start) / s[-1] / 2]
    fine = np.linspace(0, s[-1], 2 * len(s) - 1)
    heading = polynomial.polyval(fine, heading_of)
    tangent = np.column_stack([np.cos(heading), np.sin(heading)])
    simpson_steps = (tangent[:-2:2] + 4 * tangent[1::2] + tangent[2::2]) * s[1] / 6
    return np.vstack([[0, 0], np.cumsum(simpson_steps, axis=0)]), heading[::2]


def _cubic_curve(shape: Node, s: Floats) -> tuple[Floats, Floats, float]:
    """As `_spiral`, for poly3 and paramPoly3, with s measured along the curve."""
    length = float(s[-1])
    if shape.tag == "poly3":
        curve = np.array([[0, 1, 0, 0], [shape.number(name) for name in "abcd"]]).T
        last = length
    else:
        curve = np.array([[shape.number(name + axis) for name in "abcd"] for axis in "UV"]).T
        last = length if shape.choice("pRange", ("arcLength", "normalized"), "normalized") == "arcLength" else 1.0
    p = np.linspace(0, last, _SUBSTEPS * len(s))
    run = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(polynomial.polyval(p, curve))))])
    # A poly3 ends where its length is used up, a paramPoly3 at the end of its parameter's range.
    stretch = 1.0 if shape.tag == "poly3" else float(run[-1]) / length
    if not 0.1 < stretch < 10:
        raise shape.error(f"<paramPoly3> is {run[-1]:.4g} m long, but its length says {length:g}; check pRange")
    p = np.interp(s * stretch, run, p)
    # Just inside the ends, since the derivative may vanish at them.
    du, dv = polynomial.polyval(np.clip(p, 1e-9 * last, (1 - 1e-9) * last), polynomial.polyder(curve))
    return polynomial.polyval(p, curve).T, np.unwrap(np.arctan2(dv, du)), stretch
