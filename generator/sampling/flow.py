"""Rectified-flow sampling of one window, with classifier-free guidance."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from generator.model.config import TIMESTEPS
from generator.model.denoiser import Denoiser
from generator.model.inputs import DenoiserInputs, Text
from generator.settings import SamplingConfig


class GuidedVelocity:
    """The denoiser bound to one window's conditions. The two branches run in turn, which halves the peak memory."""

    def __init__(self, denoiser: Denoiser, inputs: DenoiserInputs, empty_text: Text, config: SamplingConfig) -> None:
        self.denoiser, self.scale = denoiser, config.guidance
        self.conditional = denoiser.prepare(inputs)
        self.unconditional = None
        if self.scale != 1:
            blank = None if inputs.layout is None else torch.full_like(inputs.layout[:, :1, :1], config.empty_layout)
            self.unconditional = denoiser.prepare(replace(inputs, text=empty_text, layout=blank))

    def __call__(self, latents: Tensor, timesteps: Tensor) -> Tensor:
        """Shapes as for `Denoiser.forward`."""
        if self.unconditional is None:
            return self.denoiser(latents, timesteps, self.conditional)
        unguided = self.denoiser(latents, timesteps, self.unconditional)
        return unguided + self.scale * (self.denoiser(latents, timesteps, self.conditional) - unguided)


def denoise(
    velocity: Callable[[Tensor, Tensor], Tensor],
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
