"""The tensors that condition the denoiser, for B clips of T frames and V views."""

from dataclasses import dataclass

import torch
from torch import Tensor

from generator.conditions import POINT_CHANNELS
from generator.model.config import DenoiserConfig

LAYOUT_CHANNELS = 6
CAMERA_SCALARS = 11


def layout_channels(config: DenoiserConfig) -> int:
    """Of the conditions that such a denoiser takes."""
    return LAYOUT_CHANNELS + POINT_CHANNELS * config.takes_points


def per_clip(values: Tensor, like: Tensor) -> Tensor:
    """`values`, whose axes are the first ones of `like`, shaped to broadcast against it."""
    return values.reshape(*values.shape, *[1] * (like.ndim - values.ndim))


@dataclass(frozen=True, eq=False)
class Text:
    """Encoded prompts. A frame or view axis of length 1 stands for all."""

    tokens: Tensor
    """[B, T, V, L, C]."""
    pooled: Tensor
    """[B, T, V, P]."""


@dataclass(frozen=True, eq=False)
class Cameras:
    """Float32. A denoiser reads either the first two fields or the last."""

    intrinsics: Tensor
    """[B, T, V, 3, 3], normalised by the image size."""
    reference_from_camera: Tensor
    """[B, T, V, 4, 4]. The reference is the ego pose of view 0 in frame 0."""
    scalars: Tensor
    """[B, T, V, 11]: fps; fx/H, fy/H, cx/W, cy/H; the optical axis and the position in the ego frame."""

    def known_only(self, known: Tensor) -> "Cameras":
        """With identity intrinsics and poses, which mean "unknown", in the clips where `known` [B] is false."""
        device = self.scalars.device
        unknown_scalars = self.scalars.clone()
        unknown_scalars[..., 1:] = torch.tensor([1, 1, 0, 0, 0, 0, 1, 0, 0, 0], device=device)
        matrices = per_clip(known, self.intrinsics)
        return Cameras(
            torch.where(matrices, self.intrinsics, torch.eye(3, device=device)),
            torch.where(matrices, self.reference_from_camera, torch.eye(4, device=device)),
            torch.where(per_clip(known, self.scalars), self.scalars, unknown_scalars),
        )


@dataclass(frozen=True, eq=False)
class DenoiserInputs:
    """Everything but the noisy latents and their timesteps."""

    text: Text
    layout: Tensor | None
    """[B, T, V, 6, H, W] in 0..1, or [B, 1, 1, 6, H, W] for one image throughout. None skips the adapter.

    A model that takes points has 11 channels."""
    cameras: Cameras
    view_mask: Tensor | None
    """[B, V, V], true where the row's view may see the column's. None lets all see all."""
    grid: tuple[int, int]
    """Rows and columns of tokens in an image."""
