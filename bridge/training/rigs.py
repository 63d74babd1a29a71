"""Writes what a run trains on into the model's settings, so that the model can warn of rigs far from it."""

from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

import numpy as np

from bridge.scene import Camera, load_rig
from generator.settings import TrainedCamera
from generator.training.datasets import PreviewData, RealData
from generator.training.recipe import Recipe

RigSummary = tuple[TrainedCamera, ...]
_ALIKE = {"yaw_deg": 5.0, "pitch_deg": 5.0, "fov_deg": 5.0, "height_m": 0.2, "aspect": 0.1}
"""Two cars of one fleet differ by less."""


def camera_summary(camera: Camera) -> TrainedCamera:
    x, y, z = camera.ego_from_camera[:3, 2]
    angles = [np.arctan2(y, x), np.arcsin(np.clip(z, -1, 1)), 2 * np.arctan(camera.width / 2 / camera.intrinsics[0, 0])]
    yaw, pitch, fov = np.degrees(angles).round(1).tolist()
    height, aspect = round(float(camera.ego_from_camera[2, 3]), 3), round(camera.width / camera.height, 2)
    return TrainedCamera(yaw_deg=yaw, pitch_deg=pitch, fov_deg=fov, height_m=height, aspect=aspect)


def with_trained_rigs(recipe: Recipe, recorded: Mapping[str, Iterable[RigSummary]] | None = None) -> Recipe:
    """`recorded` has the calibrated rigs of each real data set, by its name."""
    trained, recorded = recipe.model.trained, recorded or {}
    names = [name for config in recipe.data.values() if isinstance(config, PreviewData) for name in config.rigs]
    rigs = trained.rigs | {Path(name).stem: tuple(map(camera_summary, load_rig(name).cameras)) for name in names}
    for name, found in recorded.items():
        for rig in found:
            if not any(_alike(rig, known) for known in rigs.values()):
                labels = (name if number == 1 else f"{name}-{number}" for number in count(1))
                rigs[next(label for label in labels if label not in rigs)] = rig
    fps = trained.fps
    # Where earlier weights do not say which rates they saw, a list of the new ones alone would mislead.
    if fps or not recipe.reads_checkpoint:
        rates = [config.fps for name in recorded if isinstance(config := recipe.data[name], RealData)]
        fps = tuple(dict.fromkeys([*fps, *rates]))
    model = recipe.model.model_copy(update={"trained": trained.model_copy(update={"rigs": rigs, "fps": fps})})
    return recipe.model_copy(update={"model": model})


def _alike(rig: RigSummary, other: RigSummary) -> bool:
    return len(rig) == len(other) and all(
        abs((getattr(first, key) - getattr(second, key) + 180) % 360 - 180) <= limit
        for first, second in zip(rig, other, strict=True)
        for key, limit in _ALIKE.items()
    )
