"""A recipe's recorded data set: its scenes with the chosen cameras, and what each of them lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bridge.scene import Boxes, Captures, Scene
from bridge.sources.datasets import Dataset, open_dataset
from bridge.sources.datasets.base import listed
from bridge.training.stored import StoredScenes
from generator.errors import InputError
from generator.training.datasets import OptionalPart, RealData

_LEFT_OUT = {"av2": "ring_front_center"}
"""The paper trains without the portrait camera."""
_SCENES_KEPT = 4


@dataclass(frozen=True, eq=False)
class Recording:
    """One scene, without the labels that cannot be drawn truly."""

    name: str
    scene: Scene
    captures: Captures
    lacks: tuple[OptionalPart, ...]
    has_layouts: bool
    """Whether ready-made layout pictures take the place of boxes and map."""

    def recorded(self, frames: slice = slice(None)) -> NDArray[np.bool_]:
        """[T, V]: where there is all that a clip needs."""
        captures = self.captures[frames]
        return captures.has_picture & (captures.has_layout if self.has_layouts else True)

    def runs(self) -> list[tuple[int, int]]:
        """The start and stop of each stretch of frames that are whole in every camera."""
        edges = np.flatnonzero(np.diff(self.recorded().all(axis=1), prepend=False, append=False))
        return [(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def with_views(scene: Scene, views: Sequence[int]) -> Scene:
    """Seen by those of its cameras alone."""
    rig, captures = replace(scene.rig, cameras=tuple(scene.rig.cameras[view] for view in views)), scene.captures
    per_view = ("pictures", "time_s", "world_from_ego", "box_time_s", "layouts")
    captures = captures and replace(captures, **{name: getattr(captures, name)[:, list(views)] for name in per_view})
    return replace(scene, rig=rig, captures=captures)


class Recordings:
    """It holds names and paths only."""

    def __init__(self, name: str, config: RealData) -> None:
        """`name` is the data set's in the recipe."""
        self.name, self.config, self.path = name, config, config.path.expanduser().absolute()
        self._dataset: Dataset = (
            StoredScenes(self.path) if config.kind == "scenes" else open_dataset(self.path, config.kind)
        )

    def scene_names(self) -> list[str]:
        try:
            names = list(self._dataset.scenes(self.config.split))
        except InputError as error:
            raise InputError(error.cause, self.path, f"data.{self.name}.split") from error
        if not names:
            raise self.refusal("has no scene" + (f" of the split {self.config.split!r}" if self.config.split else ""))
        return names

    def refusal(self, cause: str) -> InputError:
        return InputError(cause, self.path, f"data.{self.name}")

    def read(self, name: str) -> Recording:
        """The last few are kept. Raises `InputError` if the scene lacks a part that it may not."""
        found = _kept(self, name)
        self.check_parts({name: found.lacks})
        return found

    def check_parts(self, lacks: dict[str, Sequence[OptionalPart]]) -> None:
        """Refuses if any of these scenes lacks a part that the recipe does not allow to be missing."""
        allowed = self.config.allow_missing
        scenes = {
            part: [name for name, parts in lacks.items() if part in parts]
            for part in sorted({part for parts in lacks.values() for part in parts} - set(allowed))
        }
        if scenes:
            faults = "; ".join(f"no {part} in {listed(names)}" for part, names in scenes.items())
            needed = ", ".join([*allowed, *scenes])
            raise self.refusal(f"{faults}. Add what is absent, or train without it with `allow_missing: [{needed}]`")

    def read_unchecked(self, name: str) -> Recording:
        scene = self._dataset.read(name, self.config.fps)
        scene = with_views(scene, self._views(name, [camera.name for camera in scene.rig.cameras]))
        captures = scene.captures or Captures.nearest(scene.time_s, scene.fps, scene.ego, [])
        absent, has_layouts = set(scene.origin.absent), bool(captures.has_layout.any())
        lacks: list[OptionalPart] = []
        if not scene.origin.cameras_known:
            # Labels drawn through stand-in cameras would not lie on the pictures.
            lacks, scene = ["calibration"], replace(scene, boxes=Boxes.empty(), map=())
            absent |= {"boxes", "map"}
        if not has_layouts and "boxes" in absent:
            lacks.append("boxes")
        if not scene.map:
            absent.add("map")
            lacks += [] if has_layouts else ["map"]
        scene = replace(scene, origin=replace(scene.origin, absent=tuple(sorted(absent))))
        return Recording(name, scene, captures, tuple(lacks), has_layouts)

    def _views(self, scene: str, names: list[str]) -> list[int]:
        if self.config.cameras is None:
            return [view for view, name in enumerate(names) if name != _LEFT_OUT.get(self.config.kind)] or [0]
        folded = [name.casefold() for name in names]
        if unknown := [name for name in self.config.cameras if name.casefold() not in folded]:
            cause = f"{scene} has no camera {unknown[0]!r}; it has {listed(names)}"
            raise InputError(cause, self.path, f"data.{self.name}.cameras")
        return sorted({folded.index(name.casefold()) for name in self.config.cameras})


_kept = lru_cache(maxsize=_SCENES_KEPT)(Recordings.read_unchecked)
