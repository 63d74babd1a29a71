"""One training step of UniMLVG, in two parts: everything random, then the loss given that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import torch
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from generator.batching import batch_inputs, empty_text
from generator.conditions import Conditions
from generator.config import Config
from generator.model.config import LATENT_STRIDE, TIMESTEPS
from generator.model.inputs import DenoiserInputs, Text, per_clip
from generator.parts import TextEncoder
from generator.sampling.schedule import DEFAULT_SHIFT, training_sigmas
from generator.views import view_order

Probability = Annotated[float, Field(ge=0, le=1)]


class TaskShares(Config):
    """How often a clip is given each task."""

    video_prediction: Probability = 0.64
    """The first frames are clean."""
    image_prediction: Probability = 0.16
    """Some images of the first frames are clean."""
    video_generation: Probability = 0.10
    """Nothing is clean."""
    image_generation: Probability = 0.10
    """Nothing is clean and the temporal blocks are off."""

    @model_validator(mode="after")
    def _sum_to_one(self) -> Self:
        if not math.isclose(total := sum(self.model_dump().values()), 1, abs_tol=1e-6):
            raise ValueError(f"the shares add up to {total:g}, not 1")
        return self


class Dropout(Config):
    """How often a whole clip goes without each condition."""

    text: Probability = 0.2
    boxes: Probability = 0.2
    map: Probability = 0.2
    cameras: Probability = 0.2


class StepConfig(Config):
    """The defaults are those of the released `unimlvg`."""

    tasks: TaskShares = TaskShares()
    reference_frames: PositiveInt = 3
    """Clean frames in the prediction tasks. A clip's last frame is never one, however short the clip."""
    reference_image_share: Probability = 0.5
    """The chance of each of their images to be clean in image prediction."""
    dropout: Dropout = Dropout()
    shift: PositiveFloat = DEFAULT_SHIFT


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
    """[B]."""
    noise: Tensor
    """[B, T, V, C, 2h, 2w]."""
    is_reference: Tensor
    """[B, T, V]: images that are given clean."""
    temporal: Tensor
    keep_text: Tensor
    keep_boxes: Tensor
    keep_map: Tensor
    keep_cameras: Tensor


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

    level = (torch.randn(clips, generator=random).sigmoid() * TIMESTEPS).long().clamp(max=TIMESTEPS - 1)
    tasks = config.tasks
    shares = [tasks.video_prediction, tasks.image_prediction, tasks.video_generation, tasks.image_generation]
    task = torch.multinomial(torch.tensor(shares), clips, replacement=True, generator=random).to(clean.device)
    predicts_video, predicts_images, _, generates_images = (task[:, None, None] == index for index in range(4))
    leading = torch.arange(frames, device=clean.device)[:, None] < min(config.reference_frames, frames - 1)
    chosen = predicts_video | (predicts_images & happens(config.reference_image_share, frames, views))
    return Draw(
        sigma=training_sigmas(config.shift)[level].to(clean.device),
        noise=torch.randn(clean.shape, generator=random).to(clean.device),
        is_reference=leading & chosen,
        temporal=~generates_images.flatten(),
        keep_text=~happens(config.dropout.text),
        keep_boxes=~happens(config.dropout.boxes),
        keep_map=~happens(config.dropout.map),
        keep_cameras=~happens(config.dropout.cameras),
    )


def step_loss(
    denoiser: nn.Module, batch: Batch, draw: Draw, empty_layout: float = 0.0, box_weight: float = 1.0
) -> StepResult:
    """The squared error of the predicted clean latents, which is the velocity's weighted by sigma squared.

    `denoiser` is a `Denoiser`, or one wrapped by torch.compile or for distributed training. Latent cells that a
    box's lines touch count `box_weight` times, which keeps a small model from ignoring distant road users.
    """
    levels = torch.where(draw.is_reference, 0, draw.sigma[:, None, None])
    sigma, timesteps = per_clip(levels, batch.clean), levels * TIMESTEPS
    noisy = sigma * draw.noise + (1 - sigma) * batch.clean
    temporal = draw.temporal if draw.temporal.any() else False
    velocity = denoiser(noisy, timesteps, _drop_conditions(batch, draw, empty_layout), temporal=temporal)
    # At sigma 0 the error is exactly zero, so reference images count only in the denominator.
    error = (noisy - sigma * velocity - batch.clean).square()
    if box_weight != 1 and batch.inputs.layout is not None:
        lines = batch.inputs.layout[..., :3, :, :].amax(dim=-3).flatten(0, 2)
        touched = nn.functional.avg_pool2d(lines, LATENT_STRIDE).unflatten(0, error.shape[:3])[..., None, :, :] > 0
        error = error * torch.where(touched, box_weight, 1.0)
    return StepResult(error.mean(), velocity, timesteps)


def _drop_conditions(batch: Batch, draw: Draw, empty_layout: float) -> DenoiserInputs:
    inputs, layout = batch.inputs, batch.inputs.layout
    if layout is not None:
        channels = torch.stack([draw.keep_boxes, draw.keep_map], dim=1).repeat_interleave(3, dim=1)
        layout = torch.where(channels[:, None, None, :, None, None], layout, empty_layout)
    text = Text(
        torch.where(per_clip(draw.keep_text, inputs.text.tokens), inputs.text.tokens, batch.empty_text.tokens),
        torch.where(per_clip(draw.keep_text, inputs.text.pooled), inputs.text.pooled, batch.empty_text.pooled),
    )
    return replace(inputs, text=text, layout=layout, cameras=inputs.cameras.known_only(draw.keep_cameras))
