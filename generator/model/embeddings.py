"""Embeddings of cameras and of positions in time and among the views."""

import math

import torch
from diffusers.models.embeddings import TimestepEmbedding, get_timestep_embedding
from torch import Tensor, nn

from generator.model.inputs import CAMERA_SCALARS, Cameras

SINUSOID_WIDTH = 256
_ORIGIN_OCTAVES = 8
_DIRECTION_OCTAVES = 4


class SinusoidMLP(TimestepEmbedding):
    """A two-layer MLP over the cosines and sines of a few numbers."""

    def __init__(self, numbers: int, sinusoid_width: int, inner_width: int, width: int) -> None:
        super().__init__(numbers * sinusoid_width, inner_width, out_dim=width)
        self.sinusoid_width = sinusoid_width

    def forward(self, numbers: Tensor) -> Tensor:
        """[..., numbers] to [..., width]."""
        waves = sinusoid(numbers, self.sinusoid_width).flatten(-2)
        return super().forward(waves.to(self.linear_1.weight.dtype))


def sinusoid(values: Tensor, width: int) -> Tensor:
    """[...] to float32 [..., width]: cosines, then sines."""
    waves = get_timestep_embedding(values.flatten(), width, flip_sin_to_cos=True, downscale_freq_shift=0)
    return waves.reshape(*values.shape, width)


def scalar_embedding(width: int) -> SinusoidMLP:
    """The MLP over `Cameras.scalars`."""
    return SinusoidMLP(CAMERA_SCALARS, SINUSOID_WIDTH, width, width)


def _octaves(points: Tensor, count: int) -> Tensor:
    """[..., 3] to [..., 6 * count]: sines, then cosines, each with all octaves of x first."""
    angles = (points[..., None] * (math.pi * 2.0 ** torch.arange(count, device=points.device))).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class RayEmbedding(nn.Module):
    """Embeds the origin and direction of the ray through each token's centre."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.proj = nn.Linear(6 * (_ORIGIN_OCTAVES + _DIRECTION_OCTAVES), width, bias=False)

    def forward(self, cameras: Cameras, grid: tuple[int, int]) -> Tensor:
        """[B, T, V, h * w, width]."""
        intrinsics, pose = cameras.intrinsics[..., None, :, :], cameras.reference_from_camera[..., None, :3, :]
        rows, columns = ((torch.arange(count, device=pose.device) + 0.5) / count for count in grid)
        v, u = (axis.flatten() for axis in torch.meshgrid(rows, columns, indexing="ij"))
        y = (v - intrinsics[..., 1, 2]) / intrinsics[..., 1, 1]
        x = (u - intrinsics[..., 0, 2] - intrinsics[..., 0, 1] * y) / intrinsics[..., 0, 0]
        # Written without a matrix product, which autocast would round to half precision.
        directions = pose[..., 0] * x[..., None] + pose[..., 1] * y[..., None] + pose[..., 2]
        directions = nn.functional.normalize(directions, dim=-1)
        origins = _octaves(pose[..., 3], _ORIGIN_OCTAVES).expand(*directions.shape[:-1], -1)
        features = torch.cat([origins, _octaves(directions, _DIRECTION_OCTAVES)], dim=-1)
        return self.proj(features.to(self.proj.weight.dtype))
