"""One training step of UniMLVG, in two parts: everything random, then the loss given that."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache

import torch
from torch import Tensor, nn

from generator.batching import batch_inputs, empty_text
from generator.conditions import Conditions
from generator.model.config import LATENT_STRIDE, TIMESTEPS
from generator.model.inputs import LAYOUT_CHANNELS, DenoiserInputs, Text, per_clip
from generator.parts import TextEncoder
from generator.sampling.schedule import training_sigmas
from generator.training.step_config import Jitter, StepConfig
from generator.views import view_order

_sigmas = cache(training_sigmas)
_UNKNOWN_DEPTH_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Batch:
    """B clips, with their views in the trained order."""

    clean: Tensor
    """[B, T, V, C, 2h, 2w]."""
    inputs: DenoiserInputs
    empty_text: Text


@dataclass(frozen=True, eq=False)
class Draw:
    """The random part of a step. Fields without a shape are bool [B]."""

    sigma: Tensor
    """[B], or [B, T]."""
    noise: Tensor
    """[B, T, V, C, 2h, 2w]."""
    is_reference: Tensor
    """[B, T, V]: images that are given clean."""
    temporal: Tensor
    keep_text: Tensor
    keep_boxes: Tensor
    keep_map: Tensor
    keep_cameras: Tensor
    jitter: Tensor | None = None
    """[B, T, V, C, 2h, 2w]: added to the reference images."""
    jitter_scale: Tensor | None = None
    """[B, 1, V, C, 1, 1]: multiplies them before that."""


@dataclass(frozen=True, eq=False)
class StepResult:
    loss: Tensor
    velocity: Tensor
    """[B, T, V, C, 2h, 2w]."""
    timesteps: Tensor
    """[B, T, V]."""


def make_batch(clips: Sequence[Conditions], latents: Sequence[Tensor], text_encoder: TextEncoder) -> Batch:
    """A batch on the latents' device. Each clip has latents [T, V, C, 2h, 2w] with the views in its own order."""
    clean = torch.stack([x[:, view_order(clip).tolist()] for clip, x in zip(clips, latents, strict=True)]).float()
    return Batch(clean, batch_inputs(clips, text_encoder, clean.device), empty_text(text_encoder, clean.device))


def draw_step(config: StepConfig, clean: Tensor, random: torch.Generator) -> Draw:
    """A draw for latents like `clean`, on their device. `random` is a CPU generator and the only source of chance."""
    clips, frames, views = clean.shape[:3]

    def happens(probability: float, *shape: int) -> Tensor:
        return (torch.rand(clips, *shape, generator=random) < probability).to(clean.device)

    levels = (clips, frames) if config.level_per_frame else (clips,)
    level = (torch.randn(levels, generator=random).sigmoid() * TIMESTEPS).long().clamp(max=TIMESTEPS - 1)
    tasks = config.tasks
    shares = [tasks.video_prediction, tasks.image_prediction, tasks.video_generation, tasks.image_generation]
    task = torch.multinomial(torch.tensor(shares), clips, replacement=True, generator=random).to(clean.device)
    predicts_video, predicts_images, _, generates_images = (task[:, None, None] == index for index in range(4))
    counts = config.reference_frames if isinstance(config.reference_frames, dict) else {config.reference_frames: 1.0}
    picked = torch.multinomial(torch.tensor(list(counts.values())), clips, replacement=True, generator=random)
    references = torch.tensor(list(counts))[picked].clamp(max=frames - 1)
    leading = (torch.arange(frames)[:, None] < references[:, None, None]).to(clean.device)
    chosen = predicts_video | (predicts_images & happens(config.reference_image_share, frames, views))
    draw = Draw(
        sigma=_sigmas(config.shift)[level].to(clean.device),
        noise=torch.randn(clean.shape, generator=random).to(clean.device),
        is_reference=leading & chosen,
        temporal=~generates_images.flatten(),
        keep_text=~happens(config.dropout.text),
        keep_boxes=~happens(config.dropout.boxes),
        keep_map=~happens(config.dropout.map),
        keep_cameras=~happens(config.dropout.cameras),
    )
    return _jittered(draw, config.reference_jitter, random) if config.reference_jitter else draw


def _jittered(draw: Draw, config: Jitter, random: torch.Generator) -> Draw:
    clips, _, views, channels = draw.noise.shape[:4]
    chosen = torch.rand(clips, 1, 1, 1, 1, 1, generator=random) < config.share
    scale, offset = (chosen * torch.randn(2, clips, 1, views, channels, 1, 1, generator=random)).to(draw.noise.device)
    # A reference image has no other use for its noise.
    jitter = config.noise * chosen.to(draw.noise.device) * draw.noise + config.offset * offset
    return replace(draw, jitter=jitter, jitter_scale=1 + config.scale * scale)


def with_unknown_depth(draw: Draw, channels: int, random: torch.Generator) -> Draw:
    """Some clips' references have zeros in their last `channels`, as a user's pictures have, for want of depth."""
    clips, _, views, total = draw.noise.shape[:4]
    known = torch.ones(clips, 1, views, total, 1, 1)
    known[torch.rand(clips, generator=random) < _UNKNOWN_DEPTH_SHARE, :, :, -channels:] = 0
    known = known.to(draw.noise.device)
    jitter = torch.zeros_like(draw.noise) if draw.jitter is None else draw.jitter * known
    return replace(draw, jitter=jitter, jitter_scale=known if draw.jitter_scale is None else draw.jitter_scale * known)


def join_draws(draws: Sequence[Draw]) -> Draw:
    """The draws of several batches as that of one."""
    names = [field.name for field in fields(Draw) if getattr(draws[0], field.name) is not None]
    return Draw(**{name: torch.cat([getattr(draw, name) for draw in draws]) for name in names})


def step_loss(
    denoiser: nn.Module,
    batch: Batch,
    draw: Draw,
    empty_layout: float = 0.0,
    box_weight: float = 1.0,
    may_skip: bool = True,
    channels: int | None = None,
) -> StepResult:
    """The squared error of the predicted clean latents, which is the velocity's weighted by sigma squared.

    `denoiser` is a `Denoiser`, or one wrapped by torch.compile or for distributed training. Latent cells that a
    box's lines touch count `box_weight` times, which keeps a small model from ignoring distant road users. With
    `may_skip`, the temporal blocks are not run if they are off in every clip. `channels` scores only the first so many.
    """
    levels = torch.where(draw.is_reference, 0, per_clip(draw.sigma, draw.is_reference))
    sigma, timesteps = per_clip(levels, batch.clean), levels * TIMESTEPS
    clean = batch.clean
    if draw.jitter is not None and draw.jitter_scale is not None:
        clean = torch.where(per_clip(draw.is_reference, clean), clean * draw.jitter_scale + draw.jitter, clean)
    noisy = sigma * draw.noise + (1 - sigma) * clean
    temporal = False if may_skip and not draw.temporal.any() else draw.temporal
    velocity = denoiser(noisy, timesteps, _drop_conditions(batch, draw, empty_layout), temporal=temporal)
    # At sigma 0 the error is exactly zero, so reference images count only in the denominator.
    error = (noisy - sigma * velocity - clean)[:, :, :, :channels].square()
    if box_weight != 1 and batch.inputs.layout is not None:
        lines = batch.inputs.layout[..., :3, :, :].amax(dim=-3).flatten(0, 2)
        touched = nn.functional.avg_pool2d(lines, LATENT_STRIDE).unflatten(0, error.shape[:3])[..., None, :, :] > 0
        error = error * torch.where(touched, box_weight, 1.0)
    return StepResult(error.mean(), velocity, timesteps)


def blank_layout(layout: Tensor, boxes: Tensor, map: Tensor, points: Tensor, empty_layout: float) -> Tensor:
    """With the box image, the map image or any points emptied in the clips whose flag [B] is false."""
    channels = torch.stack([boxes] * 3 + [map] * 3 + [points] * (layout.shape[3] - LAYOUT_CHANNELS), dim=1)
    return torch.where(channels[:, None, None, :, None, None], layout, empty_layout)


def _drop_conditions(batch: Batch, draw: Draw, empty_layout: float) -> DenoiserInputs:
    inputs, layout = batch.inputs, batch.inputs.layout
    if layout is not None:
        # Points go when both of the others do, which is how guidance asks for no condition.
        layout = blank_layout(layout, draw.keep_boxes, draw.keep_map, draw.keep_boxes | draw.keep_map, empty_layout)
    text = Text(
        torch.where(per_clip(draw.keep_text, inputs.text.tokens), inputs.text.tokens, batch.empty_text.tokens),
        torch.where(per_clip(draw.keep_text, inputs.text.pooled), inputs.text.pooled, batch.empty_text.pooled),
    )
    return replace(inputs, text=text, layout=layout, cameras=inputs.cameras.known_only(draw.keep_cameras))
