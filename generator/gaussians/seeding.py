"""The first Gaussians: discs on the measured surfaces, small where a picture has detail and large where it has none."""

import math
from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, normalize, pad

from generator.gaussians import rotations
from generator.gaussians.cloud import STATIC, Gaussians
from generator.gaussians.completion import complete, enlarged, pooled
from generator.gaussians.drawing import project, render
from generator.gaussians.fitting import visible
from generator.gaussians.target import Target

CELL = 2
"""Pixels along the side of the smallest square that gets a Gaussian."""
_MERGES = (4, 2)
"""Cells along the side of the larger squares."""
_EVEN_COLOR, _EVEN_DEPTH = 0.02, 0.25
_WIDTH, _THICKNESS, _MAX_STRETCH, _OPACITY = 0.55, 0.15, 6.0, 0.85
_COARSER = 1.5
_BOX_MARGIN_M, _WHEEL_GAP_M = 0.2, 0.05


def seed(targets: Iterable[Target], body_sizes: Tensor, device: torch.device) -> Gaussians:
    """Each picture adds what those before it left out, and replaces what they saw from much further.

    `body_sizes` is [B, 3].
    """
    so_far: tuple[Gaussians, Tensor] | None = None
    for target in targets:
        closeness = complete(target, CELL)
        # The logarithm of a cell's width on the surface.
        grain = (CELL / target.camera.intrinsics[0, 0] / closeness).log()
        kept, wanted = [], torch.ones_like(closeness, dtype=torch.bool)
        if so_far:
            rows, wanted = _review(*so_far, target.to(device), closeness.to(device), grain.to(device))
            kept = [(so_far[0][rows], so_far[1][rows])]
        discs, grains = _discs(target, closeness, wanted.cpu(), grain)
        new = _attached(discs, target.origin_from_body, body_sizes).to(device), grains.to(device)
        parts, their_grains = zip(*kept, new, strict=True)
        so_far = Gaussians.join(parts), torch.cat(their_grains)
    if so_far is None:
        raise ValueError("there is no picture to start from")
    return so_far[0]


def _review(
    gaussians: Gaussians, grains: Tensor, target: Target, closeness: Tensor, grain: Tensor
) -> tuple[Tensor, Tensor]:
    """Which Gaussians stay [N], and which of the target's cells [H, W] they then leave open."""
    rows = visible(gaussians, target)
    seen = gaussians[rows].placed(target.origin_from_body)
    x, y = (project(seen, target.camera)[:2] / CELL).floor().long()
    at = y.clamp(0, len(grain) - 1), x.clamp(0, grain.shape[1] - 1)
    on_surface = (at[0] == y) & (at[1] == x) & ((target.camera.depths(seen.means) * closeness[at] - 1).abs() < 0.2)
    replaced = on_surface & (grains[rows] > grain[at] + math.log(_COARSER))
    drawn = render(seen[~replaced], target.camera)
    drawn_closeness, alpha = pooled(torch.stack([drawn.closeness, drawn.alpha], dim=2), CELL).unbind(2)
    wanted = (alpha < 0.7) | (drawn_closeness < alpha * (0.7 * closeness - 0.01))
    return torch.ones_like(grains, dtype=torch.bool).index_fill(0, rows[replaced], False), wanted


def _discs(target: Target, closeness: Tensor, wanted: Tensor, notes: Tensor) -> tuple[Gaussians, Tensor]:
    """Gaussians that cover the wanted cells, and the mean of `notes` [H, W] under each."""
    origin_from_camera = target.camera.camera_from_origin.inverse()
    points = pooled(target.camera.rays(), CELL) / closeness[..., None] @ origin_from_camera[:3, :3].T
    pitch = CELL / target.camera.intrinsics.diagonal()[:2, None] * origin_from_camera[:3, :2].T
    across, down = (_tangent(points, pitch[1 - axis] / closeness[..., None], axis) for axis in (1, 0))
    color = pooled(target.color, CELL)
    cells = torch.cat([points + origin_from_camera[:3, 3], across, down, color, notes[..., None]], dim=2)

    squares = []
    for side in (*_MERGES, 1):
        variance = pooled(color.square(), side) - pooled(color, side).square()
        chosen = (variance.amax(dim=2) < _EVEN_COLOR**2) & (_range(closeness.log(), side) < _EVEN_DEPTH)
        chosen &= pooled(wanted[..., None].float(), side)[..., 0] == 1
        square = pooled(cells, side)[chosen]
        square[:, 3:9] *= side
        squares.append(square)
        wanted = wanted & ~enlarged(chosen, side, wanted.shape)
    means, across, down, colors, notes = torch.cat(squares).split(3, dim=1)

    axes, lengths, _ = torch.linalg.svd(torch.stack([across, down], dim=2), full_matrices=False)
    axes = torch.cat([axes, normalize(torch.linalg.cross(axes[..., 0], axes[..., 1]))[..., None]], dim=2)
    lengths = lengths.maximum(lengths[:, :1] / (2 * _MAX_STRETCH))
    scales = torch.cat([_WIDTH * lengths, _THICKNESS * lengths[:, 1:]], dim=1)
    opacities, body = torch.full((len(means),), _OPACITY), torch.full((len(means),), STATIC)
    return Gaussians(means, rotations.quaternions(axes), scales, opacities, colors, body), notes[:, 0]


def _range(grid: Tensor, side: int) -> Tensor:
    return max_pool2d(torch.stack([grid, -grid]), side, ceil_mode=True).sum(dim=0)


def _tangent(points: Tensor, facing: Tensor, axis: int) -> Tensor:
    """The shorter of the steps to the two neighbours along `axis`. At an outline, the step that faces the camera."""
    steps = points.movedim(axis, -1).diff()
    before, after = (pad(steps, sides, value=torch.inf).movedim(-1, axis) for sides in ((1, 0), (0, 1)))
    step = torch.where(before.norm(dim=2, keepdim=True) < after.norm(dim=2, keepdim=True), before, after)
    return torch.where(step.norm(dim=2, keepdim=True) < _MAX_STRETCH * facing.norm(dim=2, keepdim=True), step, facing)


def _attached(gaussians: Gaussians, origin_from_body: Tensor, sizes: Tensor) -> Gaussians:
    """Those within a body's box, but for the ground under it, go into that body's frame."""
    means, turns, body = gaussians.means.clone(), gaussians.rotations.clone(), gaussians.body.clone()
    for number in origin_from_body[:, 0, 0].isfinite().nonzero()[:, 0].tolist():
        turn, center, half = origin_from_body[number, :3, :3], origin_from_body[number, :3, 3], sizes[number] / 2
        local = (gaussians.means - center) @ turn
        inside = (local.abs() < half + _BOX_MARGIN_M).all(dim=1) & (local[:, 2] > _WHEEL_GAP_M - half[2])
        means[inside], body[inside] = local[inside], number
        turns[inside] = rotations.product(rotations.quaternions(turn.T[None]), gaussians.rotations[inside])
    return replace(gaussians, means=means, rotations=turns, body=body)
