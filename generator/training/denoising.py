"""A stage that trains the denoiser, and with `everything` the draft text encoder too."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from generator.sampling.pixels import encode_frames
from generator.training.batches import as_views, clip_batch
from generator.training.data import Clip, ClipSource
from generator.training.networks import Networks, is_trained
from generator.training.objective import NOISE, PLAN, make_streams, random_for, stage_key
from generator.training.recipe import Recipe
from generator.training.stage_config import DenoiserStage
from generator.training.step import Draw, draw_step, join_draws, step_loss
from generator.training.streams import Plan


@dataclass(frozen=True, eq=False)
class _Pass:
    clips: list[Clip]
    latents: list[Tensor]
    draw: Draw


class Denoising:
    """An `Objective`. Each clip has its own random numbers, so it does not matter how a step's clips are shared out."""

    def __init__(
        self, recipe: Recipe, stage: DenoiserStage, sources: Mapping[str, ClipSource], networks: Networks
    ) -> None:
        for name, weight in networks.denoiser.named_parameters():
            weight.requires_grad_(is_trained(stage, name))
        if networks.draft_parts:
            networks.draft_parts.text.requires_grad_(stage.trains == "everything")
        self._stage, self._networks, self._key = stage, networks, stage_key(recipe, stage)
        self._latents: WeakKeyDictionary[Clip, Tensor] = WeakKeyDictionary()
        self.model: nn.Module = _Loss(networks, stage, recipe.model.sampling.empty_layout)
        shapes = [
            (shape.clips * (shape.views or 1), shape.frames, 1)
            if stage.unrelated_views
            else (shape.clips, shape.frames, shape.views)
            for shape in stage.batches
        ]
        self.streams = make_streams(recipe, stage, sources, shapes)
        weights = [shape.weight for shape in stage.batches], list(recipe.weights_of(stage).values())
        self.plan = Plan((*self._key, PLAN), stage.schedule.steps, [size for size, _, _ in shapes], *weights)

    def passes(self, step: int, items: list[Clip], first: int) -> list[tuple[float, Any]]:
        """Clips with as many views go together."""
        shape = self._stage.batches[self.plan.shapes[step]]
        config, joined = shape.step_config(self._stage.step), (shape.views or 1) if self._stage.unrelated_views else 1
        by_views = defaultdict(list)
        for start in range(0, len(items), joined):
            clips = items[start : start + joined]
            latents = [self._encoded(clip) for clip in clips]
            clean = torch.cat(latents, dim=1)[None]
            draw = draw_step(config, clean, random_for(*self._key, NOISE, step, first + start))
            by_views[clean.shape[2]].append(_Pass(clips, latents, draw))
        most = shape.clips_at_once or shape.clips
        groups = [alike[start : start + most] for alike in by_views.values() for start in range(0, len(alike), most)]
        return [(len(group) / shape.clips, _joined(group)) for group in groups]

    def _encoded(self, clip: Clip) -> Tensor:
        if clip not in self._latents:
            self._latents[clip] = encode_frames(self._networks.autoencoder, clip.images, self._networks.denoiser.device)
        return self._latents[clip]

    def takes_muon(self, name: str) -> bool:
        """Weights that see only the text, the time or an index get gradients of low rank, on which Muon is wasted."""
        return not any(part in name for part in ("text", "add_", "norm", "pos_embeds"))


def _joined(group: list[_Pass]) -> _Pass:
    clips, latents = [clip for one in group for clip in one.clips], [x for one in group for x in one.latents]
    return _Pass(clips, latents, join_draws([one.draw for one in group]))


class _Loss(nn.Module):
    def __init__(self, networks: Networks, stage: DenoiserStage, empty_layout: float) -> None:
        super().__init__()
        self.denoiser, self.text, self._stage, self._empty_layout = (
            networks.denoiser,
            networks.text,
            stage,
            empty_layout,
        )

    def forward(self, given: _Pass) -> Tensor:
        batch = clip_batch(given.clips, given.latents, self.text, self._empty_layout, self._stage.adapter)
        if self._stage.unrelated_views:
            batch = as_views(batch, given.draw.is_reference.shape[2])
        with _attention_for(batch.clean.device):
            return step_loss(self.denoiser, batch, given.draw, self._empty_layout, self._stage.box_weight).loss


@contextmanager
def _attention_for(device: torch.device) -> Iterator[None]:
    """On a CPU, plain half-precision matrix products train several times faster than the fused attention kernel."""
    if device.type != "cpu" or not torch.is_autocast_enabled("cpu"):
        yield
        return
    before = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(before)
