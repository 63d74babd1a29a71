"""A whole training run: from a recipe to a folder that works as `--model`."""

from itertools import chain
from pathlib import Path

import torch
import yaml
from safetensors.torch import save
from torch import nn

from generator.config import Config
from generator.draft.config import parts_config_file
from generator.draft.parts import DraftParts
from generator.errors import InputError
from generator.files import atomic_file, atomic_folder, check_output_folder
from generator.model.denoiser import Denoiser
from generator.settings import MODEL_FILE, default_device
from generator.training.data import ClipSource
from generator.training.loop import run_stage
from generator.training.recipe import DENOISER_FILE, PARTS_FILE, Recipe
from generator.training.stages import autoencoder_stage, denoiser_stage

CHECKPOINTS = "checkpoints"
_MARKER = "recipe.json"
_PARTS_SIZES = parts_config_file(Path(PARTS_FILE)).name
_RUN_FILES = (CHECKPOINTS, MODEL_FILE, DENOISER_FILE, PARTS_FILE, _PARTS_SIZES)


def train(recipe: Recipe, source: ClipSource, folder: Path, overwrite: bool = False, progress: bool = True) -> None:
    """Starts a run in `folder`, or resumes the one there; `overwrite` starts that again."""
    check_output_folder(folder, _MARKER, overwrite=True)
    if overwrite or not (folder / _MARKER).exists():
        with atomic_folder(folder, _MARKER, overwrite, _RUN_FILES) as staged:
            (staged / _MARKER).write_text(recipe.model_dump_json(indent=1), encoding="utf-8")
    try:
        (folder / CHECKPOINTS).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", folder) from error
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        parts, denoiser = DraftParts(recipe.parts), Denoiser(recipe.model.denoiser)
    _start_as_identity(denoiser)
    parts, denoiser = parts.to(default_device()), denoiser.to(default_device())

    if recipe.compile:
        _compile_blocks(denoiser, shapes=sum(len(round.denoiser.batches) for round in recipe.rounds if round.denoiser))
    checkpoints = folder / CHECKPOINTS
    for number, round in enumerate(recipe.rounds):
        run_stage(autoencoder_stage(recipe, number, source, parts.autoencoder), recipe, checkpoints, progress)
        if round.denoiser:
            run_stage(denoiser_stage(recipe, number, source, denoiser, parts), recipe, checkpoints, progress)
    export(recipe, denoiser, parts, folder)


def _start_as_identity(denoiser: Denoiser) -> None:
    """Zero modulation closes every gate, so each joint block starts by passing its input on."""
    for name, weight in denoiser.named_parameters():
        if ".linear." in name and "norm" in name:
            nn.init.zeros_(weight)


def _compile_blocks(denoiser: Denoiser, shapes: int) -> None:
    """Block by block: the blocks share their compiled code, and all batch shapes with as many images do too."""
    kinds = denoiser.transformer_blocks, denoiser.temporal_transformer_blocks, denoiser.crossview_transformer_blocks
    for block in chain(*kinds):
        block.compile(dynamic=False)
    torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, 8 * shapes)


def export(recipe: Recipe, denoiser: Denoiser, parts: DraftParts, folder: Path) -> None:
    """Half-precision weights and the files that describe them. `model.yaml` comes last."""
    for module, name in ((denoiser, DENOISER_FILE), (parts, PARTS_FILE)):
        tensors = {key: x.half() if x.is_floating_point() else x for key, x in module.state_dict().items()}
        with atomic_file(folder / name) as staged:
            staged.write_bytes(save({key: x.contiguous() for key, x in tensors.items()}))
    with atomic_file(folder / _MARKER) as staged:
        staged.write_text(recipe.model_dump_json(indent=1), encoding="utf-8")
    _write_yaml(recipe.parts, folder / _PARTS_SIZES)
    _write_yaml(recipe.model, folder / MODEL_FILE)


def _write_yaml(config: Config, path: Path) -> None:
    data = config.model_dump(mode="json", exclude_none=True)
    with atomic_file(path) as staged:
        staged.write_text(yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=120), encoding="utf-8")
