"""Which weights a stage trains."""

from typing import TYPE_CHECKING, Protocol

import torch
from torch import nn

from generator.checkpoints import weights_digest
from generator.errors import InputError
from generator.model.denoiser import Denoiser
from generator.training.networks import ADAPTER, CAMERAS_AND_MIXERS, NEW_MODULES, Networks
from generator.training.objective import LORA, seed_for, stage_key
from generator.training.recipe import Recipe
from generator.training.stage_config import AutoencoderStage, DenoiserStage, LoraConfig, StageConfig

if TYPE_CHECKING:
    import peft

Weights = dict[str, nn.Parameter]


class Trained(Protocol):
    """What the loop needs of a `Trainable`."""

    frozen_digest: str

    def weights(self) -> Weights: ...


class Trainable:
    """Freezes all of `networks` that the stage leaves alone, and adds its LoRA layers until `merge`."""

    def __init__(self, recipe: Recipe, stage: StageConfig, networks: Networks) -> None:
        self._modules, self._lora = nn.ModuleDict(), None
        if isinstance(stage, AutoencoderStage):
            assert networks.draft_parts is not None
            autoencoder = self._modules["autoencoder"] = networks.draft_parts.autoencoder
            autoencoder.requires_grad_(True).encoder.requires_grad_(stage.trains == "autoencoder")
        else:
            self._modules["denoiser"] = networks.denoiser
            if stage.trains == "lora":
                self._lora = _add_lora(networks.denoiser, stage.lora, seed_for(*stage_key(recipe, stage), LORA))
            for name, weight in networks.denoiser.named_parameters():
                weight.requires_grad_(_is_trained(stage, name))
            if (points := networks.denoiser.condition_image_adapter.points) and points.gate:
                points.encoder.requires_grad_(False)
            if networks.draft_parts:
                self._modules["text"] = networks.draft_parts.text.requires_grad_(stage.trains == "everything")
        self.frozen_digest = weights_digest(x for x in self._modules.parameters() if not x.requires_grad)
        """Tells the weights that a checkpoint does not hold, but was trained beside, from others."""

    def weights(self) -> Weights:
        """Those that are trained. Sharding replaces them, so ask after it."""
        return {name: weight for name, weight in self._modules.named_parameters() if weight.requires_grad}

    def merge(self) -> None:
        if self._lora is not None:
            self._lora.merge_and_unload()


def _is_trained(stage: DenoiserStage, name: str) -> bool:
    module = name.partition(".")[0]
    if stage.trains == "lora":
        return ".lora_" in name or module in CAMERAS_AND_MIXERS
    if module == ADAPTER:
        return stage.adapter and stage.trains != "new_modules"
    return stage.trains == "everything" or module in NEW_MODULES


def _add_lora(denoiser: Denoiser, config: LoraConfig, seed: int) -> "peft.LoraModel":
    """In place, on the linear layers of the attentions and feed-forward layers of the chosen blocks."""
    import peft

    kinds = {"joint": "", "temporal": "temporal_", "crossview": "crossview_"}
    lists = tuple(f"{kinds[kind]}transformer_blocks." for kind in config.blocks)
    targets = [
        f"denoiser.{name}"
        for name, module in denoiser.named_modules()
        if isinstance(module, nn.Linear) and name.startswith(lists) and "norm" not in name
    ]
    if not targets:
        raise InputError(f"the model has no {' or '.join(config.blocks)} blocks", place="lora.blocks")
    settings = peft.LoraConfig(r=config.rank, lora_alpha=config.alpha or config.rank, target_modules=targets)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        # peft would take the denoiser's `config` for that of a transformers model.
        return peft.LoraModel(nn.ModuleDict({"denoiser": denoiser}), settings, "default")
