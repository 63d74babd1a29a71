"""Blends 2D Gaussians front to back, tile by tile, in PyTorch on a CPU.

Tiles with about as many Gaussians form a batch that fits the cache. Within a tile the logarithm of a Gaussian's alpha
is a quadratic in the pixel's place, so one matrix product gives it for a whole batch.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

TILE = 4
MIN_ALPHA, MAX_ALPHA, MIN_TRANSMITTANCE = 1 / 255, 0.999, 1e-4
_BATCH_PAIRS = 12_000
_FAINT = -20.0
"""A logarithm of alpha far under the least that counts. Much lower ones make `exp` slow."""


@dataclass(frozen=True)
class _Batch:
    """T tiles with K Gaussians each."""

    tiles: Tensor
    """[T]: their numbers, row by row."""
    members: Tensor
    """[T * K]: nearest first. A tile that has fewer is filled up with the number after the last Gaussian's."""
    centers: Tensor
    """[2, T, 1], pixels."""


def blend(shapes: Tensor, values: Tensor, size: tuple[int, int]) -> Tensor:
    """[H, W, C] from N Gaussians, nearest first, with `values` [N, C].

    `shapes` is [6, N]: the centre's x and y, the inverse covariance's xx, xy and yy, and the logarithm of the opacity.
    """
    width, height = size
    columns, rows = -(-width // TILE), -(-height // TILE)
    batches = _batches(*_pairs(shapes.detach().numpy(), size, columns), shapes.shape[1], columns)
    nothing = shapes.new_tensor([0, 0, 0, 0, 0, _FAINT])[:, None]
    tiles = _Blend.apply(torch.cat([shapes, nothing], dim=1), pad(values, (0, 0, 0, 1)), batches, rows * columns)
    picture = tiles.view(rows, columns, -1, TILE, TILE).permute(0, 3, 1, 4, 2)
    return picture.reshape(rows * TILE, columns * TILE, -1)[:height, :width]


def _spread(first: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """The ranges that begin at `first`, one after another."""
    return np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)


def _span(low: NDArray[Any], high: NDArray[Any], pixels: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first tile that has a pixel's centre between `low` and `high`, and how many do."""
    first = np.ceil(np.clip(low - 0.5, 0, pixels)).astype(np.int32)
    last = np.floor(np.clip(high - 0.5, -1, pixels - 1)).astype(np.int32)
    return first // TILE, np.where(last < first, 0, last // TILE - first // TILE + 1)


def _pairs(shapes: NDArray[Any], size: tuple[int, int], columns: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each tile and Gaussian such that the ellipse within which alpha counts meets the tile."""
    x, y, a, b, c, log_opacity = shapes
    level = 2 * np.maximum(log_opacity - np.log(MIN_ALPHA, dtype=shapes.dtype), 0)
    determinant = np.maximum(a * c - b * b, 1e-20)
    reach_y = np.sqrt(level * a / determinant)
    top, heights = _span(y - reach_y, y + reach_y, size[1])
    row, owner = _spread(top, heights), np.repeat(np.arange(len(x), dtype=np.int32), heights)

    # In a row of tiles, the ellipse is widest to either side at the height nearest to that side's outermost point.
    outermost = np.sqrt(level * c / determinant) * b / c
    x, y, a, b, level, determinant, outermost = (v[owner] for v in (x, y, a, b, level, determinant, outermost))
    upper = (row * TILE).astype(shapes.dtype) + 0.5 - y
    edges = []
    for side in (-1, 1):
        dy = np.clip(-side * outermost, upper, upper + (TILE - 1))
        edges.append(x + (side * np.sqrt(np.maximum(level * a - determinant * dy * dy, 0)) - b * dy) / a)
    left, widths = _span(edges[0], edges[1], size[0])
    return _spread(row * columns + left, widths), np.repeat(owner, widths)


def _batches(tile: NDArray[Any], owner: NDArray[Any], count: int, columns: int) -> list[_Batch]:
    lengths = np.bincount(tile)
    # NumPy sorts 16-bit numbers by radix.
    owner = np.append(owner[np.argsort(tile.astype(np.min_scalar_type(len(lengths))), kind="stable")], count)
    starts, fullest = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    batches = []
    while len(fullest):
        rank = np.arange(lengths[fullest[0]])
        tiles, fullest = np.split(fullest, [max(_BATCH_PAIRS // len(rank), 1)])
        members = owner[np.where(rank < lengths[tiles, None], starts[tiles, None] + rank, -1)].ravel()
        centers = (np.stack([tiles % columns, tiles // columns])[..., None].astype(np.float32) + 0.5) * TILE
        batches.append(_Batch(*map(torch.from_numpy, (tiles, members, centers))))
    return batches


def _monomials(like: Tensor) -> Tensor:
    """[6, TILE * TILE], of each pixel's place from the centre of its tile."""
    steps = torch.arange(TILE, dtype=like.dtype) - (TILE - 1) / 2
    u, v = steps.repeat(TILE), steps.repeat_interleave(TILE)
    return torch.stack([u, v, -u * u / 2, -u * v, -v * v / 2, torch.ones_like(u)])


class _Blend(torch.autograd.Function):
    """[tiles, C, TILE * TILE]. Its own backward pass keeps two numbers for each pixel and Gaussian."""

    @staticmethod
    def forward(ctx: Any, shapes: Tensor, values: Tensor, batches: list[_Batch], tiles: int) -> Tensor:
        monomials, result = _monomials(shapes), values.new_zeros(tiles, values.shape[1], TILE * TILE)
        ctx.kept, ctx.sizes = [], (shapes.shape, values.shape)
        for batch in batches:
            count = len(batch.tiles)
            x, y, a, b, c, log_opacity = shapes.gather(1, batch.members.expand(6, -1)).view(6, count, -1)
            x, y = x - batch.centers[0], y - batch.centers[1]
            slope_x, slope_y = torch.addcmul(a * x, b, y), torch.addcmul(b * x, c, y)
            constant = log_opacity.addcmul(slope_x, x, value=-0.5).addcmul_(slope_y, y, value=-0.5)
            terms = torch.stack([slope_x, slope_y, a, b, c, constant]).flatten(1)
            alpha = (terms.T @ monomials).clamp_(_FAINT, np.log(MAX_ALPHA)).exp_().view(count, -1, TILE * TILE)
            clear = 1 - torch.threshold_(alpha, MIN_ALPHA, 0)
            odds = alpha.div_(clear)
            weights = torch.threshold_(clear.cumprod_(dim=1), MIN_TRANSMITTANCE, 0).mul_(odds)
            own = values.index_select(0, batch.members).view(count, -1, values.shape[1])
            result[batch.tiles] = own.mT @ weights
            if any(ctx.needs_input_grad):
                ctx.kept.append((batch, weights, odds, own, (x, y, a, b, c, slope_x, slope_y)))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        monomials = _monomials(gradient)
        of_shapes, of_values = gradient.new_zeros(ctx.sizes[0]), gradient.new_zeros(ctx.sizes[1][::-1])
        for batch, weights, odds, own, (x, y, a, b, c, slope_x, slope_y) in ctx.kept:
            wanted = gradient[batch.tiles]
            rows = (wanted @ weights.mT).transpose(0, 1).flatten(1)
            of_values.scatter_add_(1, batch.members.expand_as(rows), rows)
            if not ctx.needs_input_grad[0]:
                continue
            # More alpha adds to a Gaussian's own share and takes from the shares of all behind it.
            shares = (own @ wanted).mul_(weights)
            so_far = shares.cumsum(dim=1)
            of_log_alpha = shares.addcmul_(so_far - so_far[:, -1:], odds)
            u, v, uu, uv, vv, total = (monomials @ of_log_alpha.flatten(0, 1).T).view(6, *x.shape)
            half_u, half_v = u.addcmul(total, x, value=-0.5), v.addcmul(total, y, value=-0.5)
            parts = [
                (a * u).addcmul_(b, v).addcmul_(slope_x, total, value=-1),
                (b * u).addcmul_(c, v).addcmul_(slope_y, total, value=-1),
                uu.addcmul(half_u, x),
                uv.addcmul(half_u, y).addcmul_(half_v, x),
                vv.addcmul(half_v, y),
                total,
            ]
            of_shapes.scatter_add_(1, batch.members.expand(6, -1), torch.stack(parts).flatten(1))
        return of_shapes, of_values.T, None, None
