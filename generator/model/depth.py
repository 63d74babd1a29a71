"""Depth as the last channels of the latents. It needs no autoencoder: they are its logarithm at a lower resolution."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from generator.conditions import coded_depth, depth_code
from generator.model.config import LATENT_STRIDE, DenoiserConfig
from generator.parts import Autoencoder

Depths = NDArray[np.float32]
"""[frames, V, H, W]: metres along the optical axis, and infinite for the sky and what is too far."""

_USUAL_CODE, _SCALE = 0.4, 4.0


def centered(code: Tensor) -> Tensor:
    """A `depth_code` with about the mean and spread of latents."""
    return (code - _USUAL_CODE) * _SCALE


def depth_cells(plane: Tensor, channels: int) -> Tensor:
    """[N, channels, H / 8, W / 8] from [N, 1, H, W]."""
    side = math.isqrt(channels)
    return functional.pixel_unshuffle(functional.avg_pool2d(plane, LATENT_STRIDE // side), side)


def encode_depth(depths: Depths, channels: int) -> Tensor:
    """[frames, V, channels, H / 8, W / 8]."""
    code = torch.from_numpy(depth_code(np.reciprocal(depths))).flatten(0, 1)[:, None]
    return depth_cells(centered(code), channels).unflatten(0, depths.shape[:2])


def decode_depth(latents: Tensor, channels: int, size: tuple[int, int]) -> Depths:
    """At that width and height, from latents [frames, V, C, h, w] whose last `channels` are depth."""
    coarse = functional.pixel_shuffle(latents[:, :, -channels:].flatten(0, 1).float(), math.isqrt(channels))
    code = functional.interpolate(coarse, size[::-1], mode="bilinear") / _SCALE + _USUAL_CODE
    return coded_depth(code[:, 0].unflatten(0, latents.shape[:2]).cpu().numpy())


class _WithDepth:
    """Pictures come with no depth, so their depth channels are zeros, which a model is trained to take as unknown."""

    def __init__(self, colors: Autoencoder, channels: int) -> None:
        self._colors, self._channels = colors, channels

    def encode(self, images: Tensor) -> Tensor:
        return functional.pad(self._colors.encode(images), (0, 0, 0, 0, 0, self._channels))

    def decode(self, latents: Tensor) -> Tensor:
        return self._colors.decode(latents[:, : -self._channels])


def for_denoiser(autoencoder: Autoencoder, config: DenoiserConfig) -> Autoencoder:
    """Between pictures and the whole of that denoiser's latents."""
    return _WithDepth(autoencoder, config.depth_channels) if config.depth_channels else autoencoder
