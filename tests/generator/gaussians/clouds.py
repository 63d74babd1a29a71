"""Gaussians and cameras for tests."""

import torch

from generator.gaussians import STATIC, Gaussians, Pinhole


def camera(size=(22, 14), focal=20.0, left=0.0, dtype=torch.float32):
    pose = torch.eye(4, dtype=dtype)
    pose[0, 3] = left
    intrinsics = torch.tensor([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]], dtype=dtype)
    return Pinhole(pose, intrinsics, size)


def balls(means, scale, opacities, colors):
    count = len(means)
    upright = torch.tensor([1.0, 0, 0, 0]).repeat(count, 1)
    columns = torch.tensor(means), upright, torch.full((count, 3), scale), torch.tensor(opacities), torch.tensor(colors)
    return Gaussians(*columns, torch.full((count,), STATIC))


def scattered(count, seed=0, dtype=torch.float32, spread=4.0):
    """Some are behind the camera, and some far outside its picture."""
    random = torch.Generator().manual_seed(seed)

    def uniform(*shape):
        return torch.rand(count, *shape, generator=random, dtype=dtype)

    means = (uniform(3) * 2 - 1) * spread + torch.tensor([0, 0, 3])
    scales = (uniform(3) * 4 - 4).exp()
    return Gaussians(means, uniform(4) - 0.5, scales, uniform() * 0.99, uniform(3), torch.full((count,), STATIC))
