"""Between video frames and latents, a few images at a time."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from generator.model.config import LATENT_STRIDE
from generator.parts import Autoencoder

Frames = NDArray[np.uint8]
"""[frames, V, H, W, 3], RGB."""

_CHUNK_PIXELS = 6 * 448 * 256


def _images_at_once(height: int, width: int) -> int:
    return max(1, _CHUNK_PIXELS // (height * width))


@torch.no_grad()
def encode_frames(autoencoder: Autoencoder, frames: Frames, device: torch.device) -> Tensor:
    """Latents [frames, V, C, H / 8, W / 8]."""
    images = torch.from_numpy(frames.copy()).flatten(0, 1).permute(0, 3, 1, 2)
    chunks = images.split(_images_at_once(*images.shape[-2:]))
    latents = torch.cat([autoencoder.encode(chunk.to(device) / 127.5 - 1) for chunk in chunks])
    return latents.float().unflatten(0, frames.shape[:2])


@torch.no_grad()
def decode_frames(autoencoder: Autoencoder, latents: Tensor) -> Frames:
    """The reverse of `encode_frames`."""
    height, width = (side * LATENT_STRIDE for side in latents.shape[-2:])
    parts = []
    for chunk in latents.flatten(0, 1).split(_images_at_once(height, width)):
        images = autoencoder.decode(chunk).float()
        require_finite(images, "autoencoder")
        pixels = images.clamp(-1, 1).add_(1).mul_(127.5).round_().to(torch.uint8, memory_format=torch.channels_last)
        parts.append(pixels.cpu().permute(0, 2, 3, 1))
    return torch.cat(parts).contiguous().unflatten(0, latents.shape[:2]).numpy()


def require_finite(values: Tensor, maker: str) -> None:
    """NaN would otherwise become black frames."""
    if not values.sum(dtype=torch.float32).isfinite():
        raise FloatingPointError(f"the {maker} gave NaN or infinity: its weights are damaged or its numbers overflowed")
