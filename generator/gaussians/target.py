"""A picture that Gaussians are fitted to, and how near a rendering comes to it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from generator.gaussians.drawing import Pinhole

SKY_M = 500.0
"""The depth at which the sky is put, with all else that is out of the LiDAR's reach."""
MAX_PSNR_DB = 100.0


@dataclass(frozen=True, eq=False)
class Target:
    """One camera at one instant, in a frame whose z is up."""

    camera: Pinhole
    picture: Tensor
    """[H, W, 3] uint8."""
    closeness: Tensor
    """[H, W]: measured inverse depth, or 0 where nothing was measured."""
    origin_from_body: Tensor
    """[B, 4, 4]: each moving body's pose; NaN if it is absent."""
    ground_z: float
    """The height of the ground under the camera."""

    @property
    def color(self) -> Tensor:
        return self.picture / 255

    def to(self, device: torch.device) -> "Target":
        tensors = (tensor.to(device) for tensor in (self.picture, self.closeness, self.origin_from_body))
        picture, closeness, poses = tensors
        return Target(self.camera.to(device), picture, closeness, poses, self.ground_z)


def psnr(drawn: Tensor, real: Tensor) -> float:
    """In dB, for values from 0 to 1."""
    return min(-10 * float((drawn.clamp(0, 1) - real).square().mean().log10()), MAX_PSNR_DB)


def structural_similarity(drawn: Tensor, real: Tensor) -> Tensor:
    """The mean SSIM of two pictures [H, W, 3], over square windows of 8 pixels that overlap by half."""
    x, y = (picture.permute(2, 0, 1).contiguous() for picture in (drawn, real))
    moments = avg_pool2d(torch.stack([x, y, torch.addcmul(x * x, y, y), x * y]), 4)
    mean_x, mean_y, squares, products = avg_pool2d(moments, 2, stride=1)
    both, each = mean_x * mean_y, mean_x.square() + mean_y.square()
    return ((2 * both + 1e-4) * (2 * (products - both) + 9e-4) / ((each + 1e-4) * (squares - each + 9e-4))).mean()
