"""Gaussians and cameras for tests."""

import torch

from generator.gaussians import STATIC, Gaussians, Pinhole
from generator.gaussians.target import Target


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


LOOKING_ALONG_X = torch.tensor([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])


def street(left=0.0, board_left=0.0, beams=1, size=(64, 48)):
    """Traced by hand from 1.5 m up: grey ground, a striped wall 4 m high at 16 m, a red board at 6 m, and blue sky.

    The board is body 0. Depth is measured in every `beams`th row. Returns the target and the true inverse depth.
    """
    pose = torch.eye(4)
    pose[:3, :3], pose[:3, 3] = LOOKING_ALONG_X, -LOOKING_ALONG_X @ torch.tensor([0, left, 1.5])
    seen_by = Pinhole(pose, camera(size, size[0]).intrinsics, size)
    _, y, z = (seen_by.rays() @ LOOKING_ALONG_X).unbind(2)
    color, closeness = torch.tensor([0.5, 0.7, 1.0]).repeat(*y.shape, 1), torch.zeros_like(y)
    stripes = 0.3 + 0.2 * (left + 16 * y).sin()[..., None] * torch.tensor([1.0, 1, 0])
    for inside, shade, near in (
        (1.5 + 16 * z < 4, stripes, 1 / 16),
        (-z / 1.5 > 1 / 16, torch.full((3,), 0.4), -z / 1.5),
        (((left + 6 * y - board_left).abs() < 0.75) & ((6 * z + 0.2).abs() < 0.75), torch.tensor([1.0, 0, 0]), 1 / 6),
    ):
        color, closeness = torch.where(inside[..., None], shade, color), torch.where(inside, near, closeness)
    board = torch.eye(4)
    board[:3, 3] = torch.tensor([6, board_left, 1.3])
    measured = closeness * (torch.arange(size[1]) % beams == 0)[:, None]
    return Target(seen_by, (255 * color).round().byte(), measured, board[None], 0.0), closeness


BOARD_SIZE = torch.tensor([[0.2, 1.5, 1.5]])
