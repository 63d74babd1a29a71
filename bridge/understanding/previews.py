"""Randomised scenes to ask about, as their shaded previews show them."""

from dataclasses import dataclass, replace

import numpy as np

from bridge.labels import camera_labels
from bridge.points import Accumulator, shifted
from bridge.points.conditions import PointProjector
from bridge.points.previews import Film, PreviewRecording, with_room
from bridge.scene import Scene, load_rig
from bridge.sources.synthetic import random_scene
from bridge.understanding.gaussians import PICTURE_SIZE, point_tables
from bridge.understanding.questions import Question, about_the_drive, about_the_views
from bridge.understanding.trajectories import FUTURE_S, PAST_S
from generator.training.data import Clip, Key
from generator.understanding.assistant import Example
from generator.understanding.config import AssistantConfig
from generator.understanding.joint import DescribedClip
from generator.understanding.recipe import PreviewQuestions
from generator.understanding.tables import sampled

_FPS = 10
_ASKED = round(-PAST_S[0] * _FPS)
_MOST_SHIFT_M = 4.0


class Previews:
    def __init__(self, config: PreviewQuestions) -> None:
        self._config, self._rig = config, load_rig(config.rig)
        self.seeds = range(config.first_seed, config.first_seed + config.scenes)

    def scene(self, seed: int, frames: int = 1) -> Scene:
        """With enough before the frame that is asked about, and after it, for a trajectory and for so many frames."""
        return random_scene(seed, self._rig, _ASKED + max(frames, round(FUTURE_S[-1] * _FPS) + 1), _FPS)

    def asked(self, scene: Scene, seed: int) -> tuple[PreviewRecording, list[Question]]:
        """The recording has the one frame that is asked about."""
        random, now = np.random.default_rng([seed, 1]), _cut(scene, 1)
        recording = PreviewRecording(now, Film(now, PICTURE_SIZE), self.beams(seed))
        views = about_the_views(now, 0, camera_labels(now, PICTURE_SIZE, scenery=True), PICTURE_SIZE, random)
        return recording, [*about_the_drive(scene, _ASKED), *views]

    def beams(self, seed: int) -> int | None:
        return 32 if np.random.default_rng([seed, 2]).random() < self._config.lidar_share else None


@dataclass(frozen=True)
class DescribedPreviews:
    """A `ClipSource` for the joint stage: a drive beside a scene's path, its description, and one more question."""

    previews: Previews
    assistant: AssistantConfig
    size: tuple[int, int]

    def clips(self, key: Key, frames: int, views: int | None) -> list[Clip]:
        random, previews = np.random.default_rng(key), self.previews
        seed, shift = previews.seeds[random.integers(len(previews.seeds))], random.uniform(-1, 1) * _MOST_SHIFT_M
        whole = with_room(previews.scene(seed, frames), shift)
        recording, (description, *others) = previews.asked(whole, seed)
        tables, examples = point_tables(recording, 0, self.assistant), []
        for one in (description, others[random.integers(len(others))]):
            table = sampled([tables[one.camera]] if one.camera else [*tables.values()], self.assistant.sampling)
            examples.append(Example(table, one.question, one.answer))
        scene = _cut(whole, frames)
        world = Accumulator(PreviewRecording(scene, Film(scene, self.size), previews.beams(seed)), self.size)
        conditions = PointProjector(shifted(scene, shift), world, self.size).window(0, frames)
        told = replace(conditions, prompts=((description.answer,) * len(tables),) * frames)
        _, images, depth = map(np.stack, zip(*map(Film(scene, self.size, shift).take, range(frames)), strict=True))
        return [DescribedClip(told, images, depth=depth, examples=tuple(examples))]


def _cut(scene: Scene, frames: int) -> Scene:
    kept = np.arange(_ASKED, _ASKED + frames)
    return replace(scene, time_s=scene.time_s[:frames], ego=scene.ego[kept], boxes=scene.boxes.of_frames(kept))
