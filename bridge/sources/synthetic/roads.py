"""Random roads: a motorway, a country road or a street, curved and sloping, with or without a crossroads."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
from numpy.typing import ArrayLike

from bridge.scene import MapElement
from bridge.scene.poses import Floats

HALF_LENGTH_M = 170.0


@dataclass(frozen=True)
class Road:
    """An arc through the origin, with lanes side by side. `s` runs along it and `t` to its left."""

    heading: float
    curvature: float
    slope: tuple[float, float]
    """Rise of the ground per metre of x and y."""
    lanes: tuple[tuple[str, float, float], ...]
    """Each lane's type and its right and left border in t."""

    def points(self, s: ArrayLike, t: ArrayLike) -> Floats:
        """[..., 3]."""
        s, t = np.broadcast_arrays(s, t)
        turn = self.curvature * s
        chord = s * np.sinc(turn / (2 * np.pi)) * np.exp(1j * (self.heading + turn / 2))
        xy = chord + 1j * t * np.exp(1j * (self.heading + turn))
        return np.stack([xy.real, xy.imag, xy.real * self.slope[0] + xy.imag * self.slope[1]], axis=-1)

    def border(self, start: float, stop: float, t: float) -> Floats:
        count = 2 + int(abs(stop - start) * np.sqrt(abs(self.curvature) / 0.1))
        return self.points(np.linspace(start, stop, count), t)

    def strip(self, start: float, stop: float, right: float, left: float) -> Floats:
        """A closed outline."""
        ring = np.concatenate([self.border(start, stop, left), self.border(stop, start, right)])
        return np.concatenate([ring, ring[:1]])

    def lanes_of(self, *types: str) -> list[tuple[float, float]]:
        return [(right, left) for kind, right, left in self.lanes if kind in types]

    @property
    def half_width(self) -> float:
        return max(-self.lanes[0][1], self.lanes[-1][2])


def random_road(random: np.random.Generator, kind: str, heading: float, slope: tuple[float, float]) -> Road:
    """`kind` is `motorway`, `country` or `street`."""
    width, uniform = random.uniform(3.0, 4.0), random.uniform
    if kind == "motorway":
        inner = [("median", uniform(0.3, 3.0))] * (random.random() < 0.85)
        inner += [("shoulder", uniform(0.3, 1.0))] * (bool(inner) and random.random() < 0.4)
        driving = [("driving", width)] * random.integers(2, 5)
        outer = [("stop", uniform(0.5, 3.3))] * (random.random() < 0.85) + [("border", uniform(0.5, 6.0))]
    else:
        inner = [("median", uniform(0.5, 2.0))] * (random.random() < 0.1)
        driving = [("driving", width)] * random.choice([1, 1, 2, 2, 3])
        outer = [("shoulder", random.choice([0.3, 0.6, 1.0, 2.5]))] * (random.random() < 0.55)
        outer += [("sidewalk", uniform(2.0, 4.5))] * (kind == "street")
    side = inner + driving + outer
    borders = np.cumsum([0.0] + [size for _, size in side]).tolist()
    left = [(name, *pair) for (name, _), pair in zip(side, pairwise(borders), strict=True)]
    right = [(name, -far, -near) for name, near, far in reversed(left)]
    if kind == "motorway" and random.random() < 0.2:
        left = []
    tightest = 220.0 if kind == "motorway" else 75.0
    curvature = 0.0 if random.random() < 0.4 else uniform(-1, 1) * uniform(0.2, 1) / tightest
    return Road(heading, curvature, slope, tuple(right + left))


def road_map(random: np.random.Generator, roads: list[Road]) -> tuple[MapElement, ...]:
    """The map of one road, or of two that cross at the origin."""
    elements: list[MapElement] = []
    paved = []
    for road, other in zip(roads, reversed(roads), strict=True):
        gap = 0.0 if road is other else other.half_width + 0.3 * road.half_width + random.uniform(2, 5)
        for start, stop in [(-HALF_LENGTH_M, -gap), (gap, HALF_LENGTH_M)] if gap else [(-HALF_LENGTH_M, HALF_LENGTH_M)]:
            elements += _stretch(random, road, start, stop)
        strips = road.lanes_of("driving", "shoulder", "stop")
        paved += [shapely.Polygon(road.strip(-HALF_LENGTH_M, HALF_LENGTH_M, *strip)[:, :2]) for strip in strips]
        if gap:
            paved.append(shapely.Polygon(road.strip(-gap, gap, strips[0][0], strips[-1][1])[:, :2]))
            driving = road.lanes_of("driving")
            elements += [MapElement("lane", "connector", road.strip(-gap, gap, *lane)) for lane in driving]
        if road.lanes_of("sidewalk"):
            starts = [-gap - 3, gap] if gap else [random.uniform(-40, 60)]
            crossings = [road.strip(s, s + 3, strips[0][0], strips[-1][1]) for s in starts if random.random() < 0.6]
            elements += [MapElement("crosswalk", "", outline) for outline in crossings]
    area = shapely.union_all(shapely.buffer(paved, 0.01, join_style="mitre"))
    if len(roads) > 1:
        corners = area.buffer(5, quad_segs=4).buffer(-5, quad_segs=4).difference(area.buffer(-0.02))
        rounded = [part for part in shapely.get_parts(corners.buffer(-0.1).buffer(0.15)) if part.area < 25]
        area = shapely.union_all([area, *rounded])
    for polygon in shapely.get_parts(area.simplify(0.01)):
        for rank, ring in enumerate(shapely.get_rings(polygon)):
            xy = shapely.get_coordinates(ring)
            points = np.column_stack([xy, xy @ roads[0].slope])
            elements += [
                MapElement("drivable_area", "hole" if rank else "", points),
                MapElement("road_edge", "", points),
            ]
    return tuple(elements)


def _stretch(random: np.random.Generator, road: Road, start: float, stop: float) -> list[MapElement]:
    """Lanes, cut into sections, and the lines painted between them."""
    cuts = np.sort([start, stop, *random.uniform(start, stop, random.choice([0, 0, 1, 2, 5]))])
    outlines = [(kind, road.strip(*section, *sides)) for kind, *sides in road.lanes for section in pairwise(cuts)]
    elements = [MapElement("lane", kind, outline, len(outline) // 2) for kind, outline in outlines]
    borders = [t for lane in road.lanes_of("driving") for t in lane]
    for t in dict.fromkeys(borders):
        pattern = "solid" if borders.count(t) == 1 or (t == 0 and random.random() < 0.5) else "broken"
        elements.append(MapElement("marking", pattern, road.border(start, stop, t)))
    return elements
