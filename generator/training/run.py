"""A whole training run: from a recipe to a folder that works as `--model`."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import torch
import yaml
from safetensors.torch import save

from generator.config import Config
from generator.draft.config import parts_config_file
from generator.draft.parts import DraftParts
from generator.errors import InputError
from generator.files import atomic_file, atomic_folder, check_output_folder
from generator.model.denoiser import Denoiser
from generator.settings import MODEL_FILE, default_device
from generator.training.autoencoding import Autoencoding
from generator.training.data import ClipSource
from generator.training.denoising import Denoising
from generator.training.loop import run_stage
from generator.training.networks import start_networks
from generator.training.objective import Objective
from generator.training.recipe import DENOISER_FILE, PARTS_FILE, Recipe
from generator.training.stage_config import DenoiserStage

CHECKPOINTS = "checkpoints"
_MARKER = "recipe.json"
_PARTS_SIZES = parts_config_file(Path(PARTS_FILE)).name
_RUN_FILES = (CHECKPOINTS, MODEL_FILE, DENOISER_FILE, PARTS_FILE, _PARTS_SIZES)


def train(
    recipe: Recipe, sources: Mapping[str, ClipSource], folder: Path, overwrite: bool = False, progress: bool = True
) -> None:
    """Starts a run in `folder`, or resumes the one there; `overwrite` starts that again."""
    check_output_folder(folder, _MARKER, overwrite=True)
    if overwrite or not (folder / _MARKER).exists():
        with atomic_folder(folder, _MARKER, overwrite, _RUN_FILES) as staged:
            (staged / _MARKER).write_text(recipe.model_dump_json(indent=1), encoding="utf-8")
    try:
        (folder / CHECKPOINTS).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", folder) from error
    networks = start_networks(recipe, torch.device(default_device()))
    assert networks.draft_parts is not None
    if recipe.compile:
        shapes = sum(len(stage.batches) for stage in recipe.stages if isinstance(stage, DenoiserStage))
        _compile_blocks(networks.denoiser, shapes)
    for number, stage in enumerate(recipe.stages):
        objective: Objective
        if isinstance(stage, DenoiserStage):
            objective = Denoising(recipe, stage, sources, networks)
        else:
            objective = Autoencoding(recipe, stage, sources, networks.draft_parts.autoencoder)
        run_stage(recipe, number, objective, folder / CHECKPOINTS, progress)
    export(recipe, networks.denoiser, networks.draft_parts, folder)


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
    _write_yaml(parts.config, folder / _PARTS_SIZES)
    files = {"checkpoint": Path(DENOISER_FILE), "draft_parts": Path(PARTS_FILE)}
    _write_yaml(recipe.model.model_copy(update=files), folder / MODEL_FILE)


def _write_yaml(config: Config, path: Path) -> None:
    data = config.model_dump(mode="json", exclude_none=True)
    with atomic_file(path) as staged:
        staged.write_text(yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=120), encoding="utf-8")
