"""A depth for every pixel, from the few that LiDAR measured.

It works on inverse depth, which is linear across a plane's picture and is what parallax is proportional to.
"""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d, pad

from generator.gaussians.target import SKY_M, Target

_GAP_RAD = 0.05
"""No return this near means that the LiDAR saw nothing there. A 32-beam LiDAR's rings are 0.023 apart."""
_EDGE = 0.025
"""A larger step of inverse depth is an outline, which is not smoothed."""
_STEP_COST = 0.01
"""Of one pixel's way, as a difference of colour."""
_SMOOTHING_ROUNDS = 40
_EVEN_COLOR, _BRIGHT, _BLUE, _SKY_SHARE = 0.035, 0.6, 0.15, 0.004
_SKY_RELUCTANCE = 4.0
"""The sky's way costs so many times more: what has texture beside it is more likely the top of a building."""


def complete(target: Target, step: int) -> Tensor:
    """[H / step, W / step], rounded up: inverse depth for each square of `step` pixels."""
    color, known = pooled(target.color, step), max_pool2d(target.closeness[None], step, ceil_mode=True)[0]
    # The mean of the returns on the nearest surface: the nearest alone would lift the ground.
    front = (target.closeness > 0) & (target.closeness > enlarged(known, step, target.closeness.shape) - _EDGE)
    total, count = pooled(torch.stack([target.closeness * front, front], dim=2), step).unbind(2)
    known = total / count.clamp(min=1e-6)
    if known.all():
        return known

    origin_from_camera = target.camera.camera_from_origin.inverse()
    rays = pooled(target.camera.rays(), step) @ origin_from_camera[:3, :3].T
    rise = rays[..., 2] / rays.norm(dim=2)
    reach = max(round(_GAP_RAD * float(target.camera.intrinsics[1, 1]) / step), 1)
    unseen = torch.from_numpy(cv2.dilate(known.numpy(), np.ones((2 * reach + 1,) * 2, np.uint8))) == 0
    top = rise[known > 0].max() if known.any() else 1.0
    far = (unseen & (rise > 0) & (rise < top - _GAP_RAD / 2)) | (_sky(color, rise, known > 0) & (known == 0))
    ground = -rays[..., 2] / (origin_from_camera[2, 3] - target.ground_z).clamp(min=0.1)
    known = torch.where(far, 1 / SKY_M, torch.where(unseen & (rise < -_GAP_RAD), ground, known))
    near, near_cost = _nearest(known * ~far, color)
    filled = torch.where(_SKY_RELUCTANCE * _nearest(far.float(), color)[1] < near_cost, 1 / SKY_M, near)
    return _smoothed(filled, known > 0).clamp(min=1 / SKY_M)


def pooled(picture: Tensor, step: int) -> Tensor:
    """The means of [H, W, C] over squares."""
    return avg_pool2d(picture.permute(2, 0, 1), step, ceil_mode=True).permute(1, 2, 0)


def enlarged(grid: Tensor, step: int, shape: torch.Size) -> Tensor:
    """Back from squares to the pixels [H, W] that they were pooled from."""
    return grid.repeat_interleave(step, dim=0).repeat_interleave(step, dim=1)[: shape[0], : shape[1]]


def _around(grid: Tensor) -> Tensor:
    """[4, ..., H, W]: the neighbours of each entry of [..., H, W]. At the border an entry is its own."""
    padded = pad(grid[None], (1, 1, 1, 1), mode="replicate")[0]
    return torch.stack([padded[..., :-2, 1:-1], padded[..., 2:, 1:-1], padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]])


def _contrasts(color: Tensor) -> Tensor:
    """[4, H, W]: how much each pixel differs from its neighbours."""
    planes = color.permute(2, 0, 1)
    return (_around(planes) - planes).abs().amax(dim=1)


def _sky(color: Tensor, rise: Tensor, measured: Tensor) -> Tensor:
    """Large, even, bright or blue areas above the horizon with next to no returns."""
    bright = (color.amax(dim=2) > _BRIGHT) | (color[..., 2] - color[..., 0] > _BLUE)
    even = (_contrasts(color).amax(dim=0) < _EVEN_COLOR) & bright & (rise > 0)
    areas = torch.from_numpy(cv2.connectedComponents(even.numpy().astype(np.uint8), connectivity=4)[1]).long()
    sizes, returns = areas.flatten().bincount(), areas.flatten().bincount(measured.flatten().float())
    return even & ((sizes > _SKY_SHARE * areas.numel()) & (returns < 0.005 * sizes))[areas]


def _nearest(known: Tensor, color: Tensor) -> tuple[Tensor, Tensor]:
    """For each pixel, the known value that is reached across the least change of colour, and that change."""
    value, cost = known.numpy().copy(), np.where(known.numpy() > 0, 0, np.inf).astype(np.float32)
    from_above, _, from_left, _ = (_contrasts(color) + _STEP_COST).numpy()
    # Each sweep carries values any distance in one direction; three rounds take them round most corners.
    for _ in range(3):
        for values, costs, steps in ((value, cost, from_above), (value.T, cost.T, from_left.T)):
            lines = range(1, len(values))
            for source, line in (*((n - 1, n) for n in lines), *((n, n - 1) for n in reversed(lines))):
                offered = costs[source] + steps[max(source, line)]
                np.copyto(values[line], values[source], where=offered < costs[line])
                np.minimum(costs[line], offered, out=costs[line])
    return torch.from_numpy(value), torch.from_numpy(cost)


def _smoothed(closeness: Tensor, fixed: Tensor) -> Tensor:
    near = closeness > 1.5 / SKY_M
    joined = ((_around(closeness) - closeness).abs() < _EDGE) & (_around(near.float()) == near) & ~fixed
    weights = joined / (joined.sum(dim=0) + 0.25)
    for _ in range(_SMOOTHING_ROUNDS):
        closeness = closeness + ((_around(closeness) - closeness) * weights).sum(dim=0)
    return closeness
