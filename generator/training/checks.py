"""What can be found wrong with a run before any weights are loaded."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path

from generator.errors import InputError
from generator.model.inputs import layout_channels
from generator.training.data import Clip, ClipSource
from generator.training.processes import Processes
from generator.training.recipe import Recipe
from generator.training.stage_config import AutoencoderStage, StageConfig
from generator.training.streams import Stream


def check_setup(recipe: Recipe, folder: Path, processes: Processes) -> None:
    model = recipe.model
    needed = {
        "model.checkpoint": recipe.reads_checkpoint and model.checkpoint,
        "model.base": model.base,
        "model.draft_parts": recipe.parts is None and model.draft_parts,
    }
    for key, path in needed.items():
        if isinstance(path, Path):
            if not path.exists():
                raise InputError(f"does not exist, but the recipe's {key} names it", path)
            if path.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"holds the weights that the run starts from ({key}); choose another folder", folder)
    if recipe.cache:
        try:
            recipe.cache.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot be used as the cache: {error.strerror}", recipe.cache) from error
    for stage in recipe.stages:
        place = f"stages.{stage.name}"
        least = stage.batch if isinstance(stage, AutoencoderStage) else min(shape.clips for shape in stage.batches)
        if least < processes.count:
            raise InputError(f"a batch of {least} cannot be shared by {processes.count} processes", place=place)
        if processes.sharded and stage.optimizer.kind == "muon":
            raise InputError("Muon needs whole matrices, so it cannot be used with FSDP", place=place)
        if stage.trains == "lora" and not importlib.util.find_spec("peft"):
            raise InputError("LoRA needs peft: pip install 'simreal[lora]'", place=place)


def check_data(recipe: Recipe, stages: Sequence[StageConfig], sources: Mapping[str, ClipSource]) -> None:
    """Asks each data set for one clip of each shape, so that a late stage does not fail days into the run."""
    asked = [(name, *shape[1:]) for s in stages for name in recipe.weights_of(s) for shape in s.requests()]
    for name, frames, views in dict.fromkeys(asked):
        if name not in sources:
            raise InputError("no source of clips was given for it", place=f"data.{name}")
        clip: Clip = Stream(name, sources[name], (recipe.seed,), frames, views, 0, 1).make(0).items[0]
        (width, height), denoiser = recipe.model.size, recipe.model.denoiser
        wanted = frames, views or len(clip.conditions.intrinsics), height, width
        for kind, found, shape in (
            ("pictures", clip.images.shape, (*wanted, 3)),
            ("layouts", clip.conditions.layout.shape, (*wanted[:2], layout_channels(denoiser), *wanted[2:])),
            *([("depth", () if clip.depth is None else clip.depth.shape, wanted)] if denoiser.depth_channels else []),
        ):
            if found != shape:
                raise InputError(f"gave {kind} of shape {list(found)} instead of {list(shape)}", place=f"data.{name}")
