"""Plays the library's cases and measures them from their boxes, for the tests and for the table in the docs."""

from dataclasses import dataclass
from fnmatch import filter as matching
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from lxml import etree

import scenarios
from bridge.projection.preview import Preview
from bridge.scene import Scene, load_rig
from bridge.scene.poses import rotation_matrices
from bridge.sources.openscenario import read_scenario

LIBRARY = Path(scenarios.__file__).parent
FPS = 20
HORIZON_S = 5.0


class Case(NamedTuple):
    hazard: str
    """A pattern for the names of those whom the ego nearly hits."""
    moment_s: float
    """When the event is at its height with the default parameters; the docs show this moment."""


CASES = {
    "cut_in": Case("CutIn", 2.8),
    "cut_out": Case("Stopped", 3.7),
    "child_behind_van": Case("Child", 4.1),
    "red_light_runner": Case("Runner", 3.95),
    "wrong_way_driver": Case("WrongWay", 3.9),
    "unprotected_left_turn": Case("Oncoming", 4.1),
    "crossing_cyclist": Case("Cyclist", 3.9),
    "braking_in_fog": Case("Lead", 4.8),
    "stalled_truck_at_night": Case("Truck", 3.9),
    "road_works": Case("Worker", 5.1),
    "lane_splitting_motorcycle": Case("Motorcycle", 4.6),
    "crowd_at_crossing": Case("Walker*", 3.7),
}


@dataclass(frozen=True)
class Track:
    """One entity over all T frames, in plan."""

    category: str
    corners: np.ndarray
    """[T, 4, 2], in order around the box."""
    heading: np.ndarray
    """[T], without jumps of a whole turn."""

    @cached_property
    def footprint(self):
        return shapely.polygons(self.corners)

    @cached_property
    def centre(self):
        return self.corners.mean(axis=1)

    @cached_property
    def velocity(self):
        return np.gradient(self.centre, 1 / FPS, axis=0)

    @cached_property
    def speed(self):
        return np.linalg.norm(self.velocity, axis=1)


def gap(a, b):
    """[T]: metres between two footprints."""
    return shapely.distance(a.footprint, b.footprint)


def time_to_collision(a, b):
    """[T]: seconds until the footprints touch if both keep their velocity; infinite beyond `HORIZON_S`."""
    # They touch once `a` has moved, relative to `b`, into the set of differences between their points.
    touching = shapely.convex_hull(shapely.multipoints((b.corners[:, None] - a.corners[:, :, None]).reshape(-1, 16, 2)))
    closing = a.velocity - b.velocity
    paths = shapely.linestrings(np.stack([0 * closing, HORIZON_S * closing], axis=1))
    metres = shapely.distance(shapely.Point(0, 0), shapely.intersection(paths, touching))
    return np.where(np.isnan(metres), np.inf, metres / np.maximum(np.linalg.norm(closing, axis=1), 1e-9))


@dataclass(frozen=True)
class Run:
    """One case, played. Indexing it by an entity's name gives that entity's `Track`."""

    name: str
    scene: Scene

    @cached_property
    def tracks(self):
        boxes = self.scene.boxes
        corners, forward = boxes.corners()[:, [0, 4, 6, 2], :2], rotation_matrices(boxes.pose.rotation)[:, :, 0]
        heading = np.arctan2(forward[:, 1], forward[:, 0])
        rows = {name: boxes.name == name for name in dict.fromkeys(boxes.name)}
        return {name: Track(boxes.category[r][0], corners[r], np.unwrap(heading[r])) for name, r in rows.items()}

    def __getitem__(self, name):
        return self.tracks[name]

    @property
    def hazards(self):
        return matching(self.tracks, CASES[self.name].hazard)

    @cached_property
    def gap(self):
        """[T]: from the ego to the nearest hazard."""
        return np.min([gap(self["Ego"], self[name]) for name in self.hazards], axis=0)

    @cached_property
    def time_to_collision(self):
        """[T]: of the ego with any hazard."""
        return np.min([time_to_collision(self["Ego"], self[name]) for name in self.hazards], axis=0)

    @property
    def critical_frame(self):
        return round(CASES[self.name].moment_s * FPS)

    @cached_property
    def _preview(self):
        return Preview(self.scene, size=(224, 128))

    def pixels(self, frame):
        """[V]: how many pixels of each camera's small preview show a hazard."""
        numbers = [self._preview.tracks.index(name) + 1 for name in self.hazards]
        return np.isin(self._preview.masks(frame).instance, numbers).sum(axis=(1, 2))


def first(holds):
    """The first frame in which something holds. There has to be one."""
    return int(np.flatnonzero(holds)[0])


def declared_parameters(name):
    """The default, least and greatest value of each."""
    root = etree.parse(LIBRARY / f"{name}.xosc")
    return {
        node.get("name"): tuple(
            float(part.get("value")) for part in node.iter("ParameterDeclaration", "ValueConstraint")
        )
        for node in root.iterfind("ParameterDeclarations/ParameterDeclaration")
    }


@cache
def play(name, **parameters):
    texts = {key: str(value) for key, value in parameters.items()}
    return Run(name, read_scenario(LIBRARY / f"{name}.xosc", rig=load_rig(), fps=FPS, parameters=texts))
