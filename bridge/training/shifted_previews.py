"""Feeds the trainer with drives beside a preview's path: the points are from the path, and the truth from beside it."""

import numpy as np
from numpy.typing import NDArray

from bridge.points.accumulation import REACH_S, Accumulator
from bridge.points.conditions import PointProjector
from bridge.points.previews import Film, PreviewRecording, with_room
from bridge.points.shifting import shifted
from bridge.points.splatting import Plane, View
from bridge.sources.synthetic import random_scene
from bridge.training.previews import PreviewClips
from generator.training.data import Clip, Key
from generator.training.datasets import PreviewData
from generator.views import take_views

_SCENE_FRAMES = 17
_SHIFTS_PER_SCENE = 3
_PATTERN_CELLS = 32
_PATTERN_FADES_AT_CELLS = 60.0
"""So many cells away, one is about three pixels wide."""


class ShiftedPreviewClips(PreviewClips):
    """A `ClipSource` that never runs out, for a model that takes points."""

    def __init__(self, config: PreviewData, size: tuple[int, int]) -> None:
        super().__init__(config, size)
        self._config = config.points

    def clips(self, key: Key, frames: int, views: int | None) -> list[Clip]:
        """The points cost more than the rest, so each recording serves several shifts and all its cameras."""
        random, config, size = np.random.default_rng(key), self._config, self._size
        rig = self._choose_rig(random, views or 1)
        shifts = random.uniform(-1, 1, max(1, _SHIFTS_PER_SCENE // frames)) * config.most_shift_m
        scene = with_room(random_scene(int(random.integers(2**63)), rig, max(frames, _SCENE_FRAMES)), *shifts)
        paint = _Repaint(random) if random.random() < config.repainted_share else None
        beams = int(random.choice([32, 32, 64])) if random.random() < config.lidar_share else None
        recording = PreviewRecording(scene, Film(scene, size, paint=paint), beams)
        world = Accumulator(recording, size, 0.0 if random.random() < config.one_frame_share else REACH_S)
        clips = []
        for shift in shifts:
            start, film = int(random.integers(scene.frames - frames + 1)), Film(scene, size, shift, paint)
            conditions = PointProjector(shifted(scene, shift), world, size).window(start, start + frames)
            _, images, depth = map(np.stack, zip(*map(film.take, range(start, start + frames)), strict=True))
            for group in np.arange(len(rig.cameras)).reshape(-1, views or len(rig.cameras)):
                clips.append(Clip(take_views(conditions, group), images[:, group], depth=depth[:, group]))
        return clips


class _Repaint:
    """A `Paint`: other colours, and blotches that are fixed in the world. A model cannot guess them from the layout."""

    def __init__(self, random: np.random.Generator) -> None:
        grey = random.uniform(0, 0.8)
        self._mix = ((1 - grey) * np.eye(3) + grey / 3 + random.normal(0, 0.13, (3, 3))) * random.uniform(0.6, 1.2)
        cells = (_PATTERN_CELLS,) * 3
        self._blotches = (random.normal(0, 1, (*cells, 1)) + random.normal(0, 0.3, (*cells, 3))).astype(np.float32)
        self._cell_m, self._strength = random.uniform([0.4, 1.5], [1.2, 5.0]), random.uniform(0.05, 0.25, 2)

    def __call__(
        self, view: View, picture: NDArray[np.uint8], depth: Plane, still: NDArray[np.bool_]
    ) -> NDArray[np.uint8]:
        colors, chosen = (
            picture @ self._mix.astype(np.float32),
            still & (depth < _PATTERN_FADES_AT_CELLS * self._cell_m[1]),
        )
        rows, columns = np.nonzero(chosen)
        world, gain = view.lift(columns, rows, depth[chosen]), np.ones((len(rows), 3), np.float32)
        for cell_m, strength in zip(self._cell_m, self._strength, strict=True):
            x, y, z = (np.floor(world / cell_m + 0.5).astype(np.intp) % _PATTERN_CELLS).T
            fade = np.maximum(1 - depth[chosen] / (_PATTERN_FADES_AT_CELLS * cell_m), 0)
            gain += self._blotches[x, y, z] * (strength * fade)[:, None]
        colors[chosen] *= gain
        return colors.clip(0, 255).astype(np.uint8)
