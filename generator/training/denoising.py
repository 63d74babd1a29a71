"""A stage that trains the denoiser, and with `everything` the draft text encoder too."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from generator.model.depth import encode_depth
from generator.parts import TextEncoder
from generator.training.batches import as_views, clip_batch
from generator.training.data import Clip, ClipSource
from generator.training.encoding import Encoders
from generator.training.networks import Networks
from generator.training.objective import NOISE, PLAN, POSTERIOR, PREVIEW, make_streams, random_for, stage_key
from generator.training.preview import Preview, make_preview
from generator.training.processes import Processes
from generator.training.recipe import Recipe
from generator.training.shrinking import Shrink
from generator.training.stage_config import DenoiserStage
from generator.training.step import Batch, Draw, draw_step, join_draws, step_loss, with_unknown_depth
from generator.training.streams import Plan


@dataclass(frozen=True, eq=False)
class _Pass:
    clips: list[Clip]
    latents: list[Tensor]
    draw: Draw
    text: TextEncoder


class Denoising:
    """An `Objective`. Each clip has its own random numbers, so it does not matter how a step's clips are shared out."""

    def __init__(
        self,
        recipe: Recipe,
        stage: DenoiserStage,
        sources: Mapping[str, ClipSource],
        networks: Networks,
        processes: Processes,
    ) -> None:
        self._recipe, self._stage, self._networks, self._processes = recipe, stage, networks, processes
        self._key = stage_key(recipe, stage)
        if networks.draft_parts:
            networks.draft_parts.autoencoder.to(processes.device)
        self._encoders = Encoders(networks, processes.device, stage.size or recipe.model.size, recipe.cache)
        self.model: nn.Module = _Loss(networks, stage, recipe.model.sampling.empty_layout, processes.sharded)
        self.blocks = [*networks.blocks(), networks.denoiser.condition_image_adapter]
        self.streams = make_streams(recipe, stage, sources, stage.requests(), stage.size and Shrink(stage.size))
        weights = [shape.weight for shape in stage.batches], list(recipe.weights_of(stage).values())
        sizes = [size for size, _, _ in stage.requests()]
        self.plan = Plan((*self._key, PLAN), stage.schedule.steps, sizes, *weights)

    def share(self, step: int) -> slice:
        shape = self._stage.batches[self.plan.shapes[step]]
        clips, joined = self._processes.share(shape.clips), self._stage.items_per_clip(shape)
        return slice(clips.start * joined, clips.stop * joined)

    def passes(self, step: int, items: list[Clip]) -> list[tuple[float, Any]]:
        """Clips with as many views go together."""
        shape, first = self._stage.batches[self.plan.shapes[step]], self.share(step).start
        config, joined = shape.step_config(self._stage.step), self._stage.items_per_clip(shape)
        latents = [self._latents(clip, POSTERIOR, step, place) for place, clip in enumerate(items, first)]
        text, by_views = self._encoders.text_for(items), defaultdict(list)
        for start in range(0, len(items), joined):
            part = slice(start, start + joined)
            clean = torch.cat(latents[part], dim=1)[None]
            draw = draw_step(config, clean, random := random_for(*self._key, NOISE, step, first + start))
            if channels := self._recipe.model.denoiser.depth_channels:
                draw = with_unknown_depth(draw, channels, random)
            by_views[clean.shape[2]].append(_Pass(items[part], latents[part], draw, text))
        most = shape.clips_at_once or shape.clips
        groups = [alike[start : start + most] for alike in by_views.values() for start in range(0, len(alike), most)]
        return [(len(group) / shape.clips, _joined(group)) for group in groups]

    def takes_muon(self, name: str) -> bool:
        """Weights that see only the text, the time or an index get gradients of low rank, on which Muon is wasted."""
        return not any(part in name for part in ("text", "add_", "norm", "pos_embeds"))

    def preview(self) -> Preview:
        clip, empty_layout = self._preview_clip, self._recipe.model.sampling.empty_layout
        latents = self._latents(clip, PREVIEW)
        text = self._encoders.text_for([clip])

        def batch() -> Batch:
            return clip_batch([clip], [latents], text, empty_layout, self._stage.adapter)

        return make_preview(self._recipe, self._networks, self.model, clip, batch)

    def _latents(self, clip: Clip, *key: int) -> Tensor:
        colors = self._encoders.latents(clip, partial(random_for, *self._key, *key))
        if not (channels := self._recipe.model.denoiser.depth_channels):
            return colors
        assert clip.depth is not None
        return torch.cat([colors, encode_depth(clip.depth, channels).to(colors) * self._stage.depth], dim=2)

    @cached_property
    def _preview_clip(self) -> Clip:
        """From the stage's first data set, in its longest shape."""
        stream = max(self.streams, key=lambda stream: (stream.frames, stream.views or math.inf))
        clip = replace(stream, key=(*self._key, PREVIEW), pool=0).make(0).items[0]
        if self._stage.unrelated_views:
            return replace(clip, conditions=replace(clip.conditions, cameras_known=False))
        return clip


def _joined(group: list[_Pass]) -> _Pass:
    clips, latents = [clip for one in group for clip in one.clips], [x for one in group for x in one.latents]
    return _Pass(clips, latents, join_draws([one.draw for one in group]), group[0].text)


class _Loss(nn.Module):
    def __init__(self, networks: Networks, stage: DenoiserStage, empty_layout: float, sharded: bool) -> None:
        super().__init__()
        self.denoiser, self.text = networks.denoiser, networks.draft_parts and networks.draft_parts.text
        self._stage, self._empty_layout, self._sharded = stage, empty_layout, sharded
        self._scored = None if stage.depth else networks.denoiser.config.layout_only().latent_channels

    def forward(self, given: _Pass) -> Tensor:
        stage, empty_layout = self._stage, self._empty_layout
        batch = clip_batch(given.clips, given.latents, given.text, empty_layout, stage.adapter)
        if stage.unrelated_views:
            batch = as_views(batch, given.draw.is_reference.shape[2])
        # Sharded processes gather each block together, so none may skip one.
        settings = empty_layout, stage.box_weight, not self._sharded, self._scored
        loss = step_loss(self.denoiser, batch, given.draw, *settings).loss
        if loss.requires_grad:
            return loss
        # All that is trained was switched off, but the other processes wait for this one's backward pass.
        return loss + 0 * next(weight for weight in self.parameters() if weight.requires_grad).sum()
