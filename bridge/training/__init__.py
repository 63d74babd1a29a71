"""Feeds the generator's trainer with clips from a recipe's data sets."""

from pathlib import Path

import numpy as np

from bridge.scene import Camera, load_rig
from bridge.training.previews import PreviewClips
from generator.errors import InputError
from generator.settings import TrainedCamera
from generator.training.data import ClipSource
from generator.training.datasets import PreviewData
from generator.training.recipe import Recipe, read_recipe
from generator.training.run import train


def train_recipe(config: str | Path, out: str | Path, *, overwrite: bool = False, progress: bool = False) -> None:
    """Trains the recipe of that name or file in the folder `out`, or resumes the run there."""
    recipe = with_trained_rigs(read_recipe(config))
    train(recipe, open_sources(recipe), Path(out).expanduser(), overwrite, progress)


def open_sources(recipe: Recipe) -> dict[str, ClipSource]:
    """Each of the recipe's data sets, by its name."""
    sources: dict[str, ClipSource] = {}
    for name, config in recipe.data.items():
        if not isinstance(config, PreviewData):
            raise InputError(f"there is no reader for {config.kind}", place=f"data.{name}.kind")
        sources[name] = PreviewClips(config, recipe.model.size)
    return sources


def with_trained_rigs(recipe: Recipe) -> Recipe:
    """Writes the data's rigs into the model's settings, so that the model can warn of rigs far from them."""
    names = [name for config in recipe.data.values() if isinstance(config, PreviewData) for name in config.rigs]
    rigs = recipe.model.trained.rigs | {Path(name).stem: tuple(map(_summary, load_rig(name).cameras)) for name in names}
    model = recipe.model.model_copy(update={"trained": recipe.model.trained.model_copy(update={"rigs": rigs})})
    return recipe.model_copy(update={"model": model})


def _summary(camera: Camera) -> TrainedCamera:
    x, y, z = camera.ego_from_camera[:3, 2]
    angles = [np.arctan2(y, x), np.arcsin(z), 2 * np.arctan(camera.width / 2 / camera.intrinsics[0, 0])]
    yaw, pitch, fov = np.degrees(angles).round(1).tolist()
    height, aspect = camera.ego_from_camera[2, 3], round(camera.width / camera.height, 2)
    return TrainedCamera(yaw_deg=yaw, pitch_deg=pitch, fov_deg=fov, height_m=height, aspect=aspect)
