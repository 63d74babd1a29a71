"""The networks of a run as it starts, and which of their weights a stage trains."""

from dataclasses import dataclass

import torch
from torch import nn

from generator import hub
from generator.checkpoints import load_denoiser
from generator.draft.parts import DraftParts, read_parts
from generator.model.denoiser import Denoiser
from generator.parts import Autoencoder, TextEncoder
from generator.settings import HubFile
from generator.training.recipe import Recipe
from generator.training.stage_config import DenoiserStage

ADAPTER = "condition_image_adapter"
NEW_MODULES = (
    "rayencoder",
    "view_embedding",
    "time_pos_embeds",
    "temporal_transformer_blocks",
    "time_mixers",
    "view_pos_embeds",
    "crossview_transformer_blocks",
    "view_mixers",
)


@dataclass(frozen=True, eq=False)
class Networks:
    denoiser: Denoiser
    autoencoder: Autoencoder
    text: TextEncoder
    draft_parts: DraftParts | None
    """The last two as one module, if they are the draft model's."""


def start_networks(recipe: Recipe, device: torch.device) -> Networks:
    """In float32, with the weights that the first stage starts from."""
    model = recipe.model
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        if model.draft_parts is None or recipe.start == "sd3":
            raise NotImplementedError("training on an SD3 base")
        parts = (DraftParts(recipe.parts) if recipe.parts else read_parts(model.draft_parts)).to(device)
        if recipe.start == "checkpoint":
            file = hub.fetch_file(model.checkpoint) if isinstance(model.checkpoint, HubFile) else model.checkpoint
            denoiser = load_denoiser(model.denoiser, file)
        else:
            denoiser = Denoiser(model.denoiser)
            _start_as_identity(denoiser)
    return Networks(denoiser.to(device), parts.autoencoder, parts.text, parts)


def _start_as_identity(denoiser: Denoiser) -> None:
    """Zero modulation closes every gate, so each joint block starts by passing its input on."""
    for name, weight in denoiser.named_parameters():
        if ".linear." in name and "norm" in name:
            nn.init.zeros_(weight)


def is_trained(stage: DenoiserStage, name: str) -> bool:
    """Whether the stage changes the denoiser's weight of that name."""
    module = name.partition(".")[0]
    if module == ADAPTER:
        return stage.adapter and stage.trains != "new_modules"
    return stage.trains == "everything" or module in NEW_MODULES
