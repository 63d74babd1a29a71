"""Cuts a picture into compact regions of one colour and depth. It uses no labels and no model."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, pad, unfold

_COLOR_STEP, _LOG_DEPTH_STEP = 0.15, 0.2
"""Differences that count as much as the distance between two regions' centres."""
_ROUNDS = 6


def regions(color: Tensor, closeness: Tensor, across: int) -> Tensor:
    """[H, W]: each pixel's region, numbered from 0 with no gaps. About `across` lie side by side.

    It is k-means from a grid, in which a pixel chooses among the nine centres that began around it.
    """
    height, width = closeness.shape
    grid = max(round(across * height / width), 1), across
    row, column = torch.meshgrid(
        (torch.arange(height) + 0.5) * grid[0] / height, (torch.arange(width) + 0.5) * grid[1] / width, indexing="ij"
    )
    planes = [*(color / _COLOR_STEP).unbind(2), closeness.clamp(min=0.01).log() / _LOG_DEPTH_STEP, row, column]
    pixels, centers = (
        torch.stack(planes, dim=2).flatten(0, 1),
        adaptive_avg_pool2d(torch.stack(planes), grid).flatten(1).T,
    )
    numbers = torch.arange(len(centers), dtype=torch.float32).view(1, 1, *grid)
    nine = unfold(pad(numbers, (1, 1, 1, 1), mode="replicate"), 3)[0].T.long()
    choices = nine[(row.long() * across + column.long()).flatten()]
    for _ in range(_ROUNDS):
        nearest = (centers[choices] - pixels[:, None]).square().sum(dim=2).argmin(dim=1, keepdim=True)
        region = choices.gather(1, nearest)[:, 0]
        sizes = region.bincount(minlength=len(centers))[:, None]
        centers = torch.where(sizes > 0, torch.zeros_like(centers).index_add_(0, region, pixels) / sizes, centers)
    return region.unique(return_inverse=True)[1].view(height, width)
