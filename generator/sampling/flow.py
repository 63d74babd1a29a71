"""Rectified-flow sampling of one window, with classifier-free guidance."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from generator.model.config import TIMESTEPS
from generator.model.denoiser import Denoiser
from generator.model.inputs import DenoiserInputs, Text
from generator.settings import SamplingConfig

Velocity = Callable[[Tensor, Tensor], Tensor]
"""The denoiser bound to a window's conditions: from latents and timesteps, shaped as for `Denoiser.forward`."""


def guided(branches: Sequence[Velocity], scale: float) -> Velocity:
    """From the unconditional and conditional velocity, or the latter alone. They run in turn, to save memory."""

    def velocity(latents: Tensor, timesteps: Tensor) -> Tensor:
        unguided = branches[0](latents, timesteps)
        return unguided + scale * (branches[1](latents, timesteps) - unguided)

    return velocity if len(branches) == 2 else branches[0]


def window_velocity(denoiser: Denoiser, inputs: DenoiserInputs, empty_text: Text, config: SamplingConfig) -> Velocity:
    """The guided velocity under one window's conditions."""
    if not config.view_mask:
        inputs = replace(inputs, view_mask=None)
    branches = [inputs]
    if config.guidance != 1:
        blank = None if inputs.layout is None else torch.full_like(inputs.layout[:, :1, :1], config.empty_layout)
        branches.insert(0, replace(inputs, text=empty_text, layout=blank))
    return guided([partial(denoiser, inputs=denoiser.prepare(branch)) for branch in branches], config.guidance)


def denoise(
    velocity: Velocity,
    noisy: Tensor,
    references: Tensor,
    sigmas: Tensor,
    on_step: Callable[[], None],
) -> Tensor:
    """Euler steps on `noisy` [B, T, V, C, 2h, 2w], whose first frames are held at `references` [B, R, ...]."""
    held = references.shape[1]
    latents = torch.cat([references, noisy[:, held:]], dim=1)
    for sigma, next_sigma in pairwise(sigmas.tolist()):
        timesteps = latents.new_full(latents.shape[:3], sigma * TIMESTEPS)
        timesteps[:, :held] = 0
        step = (next_sigma - sigma) * velocity(latents, timesteps)
        step[:, :held] = 0
        latents = latents + step
        on_step()
    return latents
