"""The networks of a run as it starts."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from generator import hub
from generator.checkpoints import load_denoiser, read_folder_weights
from generator.draft.parts import DraftParts, read_parts
from generator.loading import check_parts_fit
from generator.model.denoiser import Denoiser
from generator.model.depth import for_denoiser
from generator.parts import Autoencoder, TextEncoder
from generator.sampling.schedule import DEFAULT_SHIFT
from generator.training.recipe import Recipe
from generator.training.widening import share_encoder, widened

ADAPTER = "condition_image_adapter"
CAMERAS_AND_MIXERS = ("rayencoder", "view_embedding", "time_mixers", "view_mixers")
NEW_MODULES = (
    *CAMERAS_AND_MIXERS,
    "time_pos_embeds",
    "temporal_transformer_blocks",
    "view_pos_embeds",
    "crossview_transformer_blocks",
)


@dataclass(frozen=True, eq=False)
class Networks:
    denoiser: Denoiser
    autoencoder: Autoencoder
    text: TextEncoder
    draft_parts: DraftParts | None
    """The last two as one module, if they are the draft model's. SD3's are never trained."""
    shift: float
    """Of the schedule that the model is sampled with."""

    def blocks(self) -> list[nn.Module]:
        """The denoiser's joint, temporal and cross-view blocks."""
        return [*self.denoiser.block_modules()]


class Start:
    """Makes the networks as they are before the first stage, as often as asked. SD3's parts are loaded once."""

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self._recipe, model = recipe, recipe.model
        self._sd3: tuple[Autoencoder, TextEncoder] | None = None
        self._shift = DEFAULT_SHIFT
        self._weights: Path | None = None
        if model.base is not None:
            from generator import sd3

            folder = hub.local_folder(model.base, sd3.FOLDERS + (sd3.TRANSFORMER,) * (recipe.start == "sd3"))
            dtype = torch.float16 if device.type == "cuda" else torch.float32
            text = sd3.SD3TextEncoder(folder, device, dtype, resident=not recipe.offload_text)
            self._sd3, self._shift = (sd3.SD3Autoencoder(folder).to(device), text), sd3.read_shift(folder)
            check_parts_fit(model, for_denoiser(self._sd3[0], model.denoiser), text, device)
            self._weights = folder / sd3.TRANSFORMER
        if recipe.reads_checkpoint:
            self._weights = hub.local_file(model.checkpoint)

    def networks(self) -> Networks:
        """Whatever can be trained is on the CPU, in float32."""
        recipe, model = self._recipe, self._recipe.model
        shift = model.sampling.shift or self._shift
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(recipe.seed)
            if self._sd3:
                return Networks(self._denoiser(), *self._sd3, None, shift)
            assert model.draft_parts is not None
            parts = DraftParts(recipe.parts) if recipe.parts else read_parts(model.draft_parts)
            check_parts_fit(model, for_denoiser(parts.autoencoder, model.denoiser), parts.text, torch.device("cpu"))
            denoiser = self._denoiser()
            if recipe.start == "layout_only":
                share_encoder(denoiser, parts.autoencoder)
            return Networks(denoiser, parts.autoencoder, parts.text, parts, shift)

    def _denoiser(self) -> Denoiser:
        config, start = self._recipe.model.denoiser, self._recipe.start
        if start == "scratch":
            return _start_as_identity(Denoiser(config))
        assert self._weights is not None
        if start == "checkpoint":
            return load_denoiser(config, self._weights)
        if start == "layout_only":
            return widened(load_denoiser(config.layout_only(), self._weights), config)
        denoiser = Denoiser(config)
        added = (*NEW_MODULES, ADAPTER)
        expected = {key: x for key, x in denoiser.state_dict().items() if key.partition(".")[0] not in added}
        denoiser.load_state_dict(read_folder_weights(self._weights, expected), strict=False)
        return denoiser


def _start_as_identity(denoiser: Denoiser) -> Denoiser:
    """Zero modulation closes every gate, so each joint block starts by passing its input on."""
    for name, weight in denoiser.named_parameters():
        if ".linear." in name and "norm" in name:
            nn.init.zeros_(weight)
    return denoiser
