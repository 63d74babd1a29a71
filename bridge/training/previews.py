"""Feeds the generator's trainer with shaded previews of randomised scenes."""

from dataclasses import replace

import numpy as np

from bridge.projection import Projector
from bridge.projection.preview import Preview
from bridge.scene import Camera, Rig, load_rig
from bridge.scene.poses import quaternion_from_euler, rotation_matrices
from bridge.sources.synthetic import random_scene, random_weather
from generator.errors import InputError
from generator.training.data import Clip, Key
from generator.training.datasets import PreviewData
from generator.views import take_views

_SCENE_FRAMES = 21
_STILLS_PER_SCENE = 3


class PreviewClips:
    """A `ClipSource` that never runs out."""

    def __init__(self, config: PreviewData, size: tuple[int, int]) -> None:
        self._rigs = [(load_rig(name), weight) for name, weight in config.rigs.items()]
        self._disturbed_share, self._size = config.disturbed_share, size

    def clips(self, key: Key, frames: int, views: int | None) -> list[Clip]:
        """Neighbouring views of one new scene, in as many clips as its rig allows."""
        random = np.random.default_rng(key)
        rig = self._choose_rig(random, views or 1)
        scene = random_scene(int(random.integers(2**63)), rig, max(frames, _SCENE_FRAMES))
        # Setting a scene up costs as much as a dozen pictures, so stills are taken at several moments and skies.
        starts = np.linspace(0, scene.frames - frames, max(1, _STILLS_PER_SCENE // frames), dtype=int).tolist()
        scene = replace(scene, weather=tuple((scene.time_s[start], random_weather(random)) for start in starts))
        projector, preview = Projector(scene, self._size), Preview(scene, self._size)
        clips = []
        for start in starts:
            conditions = projector.window(start, start + frames)
            images = np.stack([preview.color(frame) for frame in range(start, start + frames)])
            for group in np.arange(len(rig.cameras)).reshape(-1, views or len(rig.cameras)):
                clips.append(Clip(take_views(conditions, group), images[:, group]))
        return clips

    def _choose_rig(self, random: np.random.Generator, views: int) -> Rig:
        """A run of neighbouring cameras whose number is a multiple of `views`."""
        weights = np.array([weight * (len(rig.cameras) >= views) for rig, weight in self._rigs])
        if not weights.any():
            raise InputError(f"the recipe asks for {views} views, but no rig of the previews has that many cameras")
        rig = self._rigs[random.choice(len(weights), p=weights / weights.sum())][0]
        first = int(random.integers(len(rig.cameras)))
        cameras = (rig.cameras[first:] + rig.cameras[:first])[: len(rig.cameras) // views * views]
        if random.random() < self._disturbed_share:
            cameras = tuple(_disturbed(random, camera) for camera in cameras)
        return replace(rig, cameras=cameras)


def _disturbed(random: np.random.Generator, camera: Camera) -> Camera:
    """Turned, tilted, raised and zoomed a little, as a user's own camera would be."""
    pose, intrinsics = camera.ego_from_camera.copy(), camera.intrinsics.copy()
    pose[:3, :3] = rotation_matrices(quaternion_from_euler(*random.normal(0, [0.2, 0.04, 0.02]))) @ pose[:3, :3]
    pose[2, 3] += random.uniform(-0.3, 0.7)
    intrinsics[:2, :2] *= random.uniform(0.55, 1.15)
    return replace(camera, intrinsics=intrinsics, ego_from_camera=pose)
