"""Feeds the generator's trainer with clips from a recipe's data sets."""

from collections.abc import Sequence
from pathlib import Path

from bridge.training.previews import PreviewClips
from bridge.training.real import RealClips
from bridge.training.rigs import with_trained_rigs
from bridge.training.shifted_previews import ShiftedPreviewClips
from generator.config import find_config
from generator.training.data import ClipSource
from generator.training.datasets import PreviewData, RealData
from generator.training.recipe import Recipe, read_recipe

__all__ = ["PreviewClips", "RealClips", "open_sources", "train_recipe", "with_trained_rigs"]


def train_recipe(
    config: str | Path, out: str | Path, *, changes: Sequence[str] = (), overwrite: bool = False, progress: bool = False
) -> None:
    """Trains the recipe of that name or file in the folder `out`, or resumes the run there. `changes` are `--set`'s."""
    # Loader workers import this package, and need no torch for it.
    from generator.training.run import train

    recipe = read_recipe(config, changes)
    sources = open_sources(recipe, progress, find_config("training", config).parent)
    recorded = {name: source.rigs() for name, source in sources.items() if isinstance(source, RealClips)}
    train(with_trained_rigs(recipe, recorded), sources, Path(out).expanduser(), overwrite, progress)


def open_sources(recipe: Recipe, progress: bool = False, folder: Path = Path()) -> dict[str, ClipSource]:
    """Each data set that a stage uses, by its name. All are checked before any is captioned.

    A captioner's folder is looked for in `folder`.
    """
    sources: dict[str, ClipSource] = {}
    with_points = recipe.model.denoiser.takes_points
    for name, config in recipe.data.items():
        if not (stages := [stage for stage in recipe.stages if name in recipe.weights_of(stage)]):
            continue
        if isinstance(config, PreviewData):
            sources[name] = (ShiftedPreviewClips if with_points else PreviewClips)(config, recipe.model.size)
            continue
        sources[name] = source = RealClips(name, _anchored(config, folder), recipe.model.size, progress, with_points)
        for frames, views in dict.fromkeys(request[1:] for stage in stages for request in stage.requests()):
            source.check_shape(frames, views)
    for opened in sources.values():
        if isinstance(opened, RealClips):
            opened.make_captions(progress)
    return sources


def _anchored(config: RealData, folder: Path) -> RealData:
    if config.captioner and (local := folder / Path(config.captioner).expanduser()).is_dir():
        return config.model_copy(update={"captioner": str(local.absolute())})
    return config
