"""Fits Gaussians to pictures and measured depth, one picture a step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor
from torch.nn.functional import normalize
from tqdm import tqdm

from generator.gaussians import rotations
from generator.gaussians.cloud import Gaussians
from generator.gaussians.drawing import Rendering, in_view, render
from generator.gaussians.target import Target, structural_similarity

_COLUMNS = (3, 4, 3, 1, 3)
_RATES = (0.1, 0.02, 0.04, 0.1, 0.015)
"""For means (in the Gaussian's own widths), rotations, log scales, logit opacities and colours."""
_LAST_RATE = 0.1
_SSIM_WEIGHT, _DEPTH_WEIGHT, _COVER_WEIGHT = 0.2, 0.5, 0.15
_FAR = 0.03
"""An inverse depth. Nearer, an error counts as a share of the depth; further, as parallax."""
_MAX_GROWTH = 3.0
"""Of a Gaussian's longest axis. Larger ones become haze and needles in other views."""
_REFINE_AT, _SPLIT_SHARE, _FAINT = (0.2, 0.4), 0.15, 0.03


class RowAdam:
    """Adam for a table of which a step has gradients for some rows only. The others neither move nor age."""

    def __init__(self, rows: int, columns: int, device: torch.device) -> None:
        self.state = torch.zeros(rows, 2 * columns + 1, device=device)

    def direction(self, rows: Tensor, gradient: Tensor) -> Tensor:
        """What to subtract from those rows, at a rate of 1."""
        state = self.state.index_select(0, rows)
        mean, square, age = state.split([gradient.shape[1], gradient.shape[1], 1], dim=1)
        mean, square, age = mean.lerp(gradient, 0.2), square.lerp(gradient.square(), 0.01), age + 1
        self.state.index_copy_(0, rows, torch.cat([mean, square, age], dim=1))
        return mean / (square.sqrt() + 1e-12) * ((1 - 0.99**age).sqrt() / (1 - 0.8**age))


def shuffled(count: int, seed: int) -> Iterator[int]:
    """The numbers under `count`, again and again in new orders."""
    random = torch.Generator().manual_seed(seed)
    while True:
        yield from torch.randperm(count, generator=random).tolist()


def visible(gaussians: Gaussians, target: Target) -> Tensor:
    """The numbers of the Gaussians that may reach the target's picture."""
    poses = target.origin_from_body
    return gaussians.present(poses)[in_view(gaussians.placed(poses), target.camera)]


def fit(start: Gaussians, targets: Sequence[Target], steps: int, seed: int = 0, progress: bool = False) -> Gaussians:
    """Twice on the way, faint Gaussians are dropped and those that the pictures pull at most are split."""
    fitter = _Fitter(start)
    # Each picture must have had its say before Gaussians are judged, and again afterwards.
    refinements = {round(share * steps) for share in _REFINE_AT if _REFINE_AT[0] * steps >= len(targets)}
    order = islice(shuffled(len(targets), seed), steps)
    for step, number in enumerate(tqdm(order, "fitting", steps, unit="step", disable=not progress)):
        if step in refinements:
            fitter.refine()
        fitter.step(targets[number].to(start.means.device), _LAST_RATE ** (step / steps))
    return fitter.gaussians[fitter.gaussians.opacities > _FAINT]


def loss(drawn: Rendering, target: Target) -> Tensor:
    color, measured = target.color, target.closeness > 0
    photometric = torch.lerp(
        (drawn.values - color).abs().mean(), 1 - structural_similarity(drawn.values, color), _SSIM_WEIGHT
    )
    errors = (drawn.closeness / drawn.alpha.clamp(min=0.1) - target.closeness).abs() / (target.closeness + _FAR)
    # A few LiDAR returns must not outweigh the colours of their pixels.
    depth = (errors * measured).mean() / measured.float().mean().clamp(min=0.2)
    return photometric + _DEPTH_WEIGHT * depth + _COVER_WEIGHT * (1 - drawn.alpha).mean()


class _Fitter:
    def __init__(self, start: Gaussians) -> None:
        device = start.means.device
        self.gaussians = start[torch.arange(len(start), device=device)]
        self._adam = RowAdam(len(start), sum(_COLUMNS), device)
        self._rates = torch.tensor(_RATES).repeat_interleave(torch.tensor(_COLUMNS)).to(device)
        self._width, self._limit = start.scales.median(dim=1).values, _MAX_GROWTH * start.scales.amax(dim=1)
        self._pull = torch.zeros(len(start), 2, device=device)
        """The sum of the gradients of each place, per width, and the number of steps that had one."""

    def step(self, target: Target, rate: float) -> None:
        rows = visible(self.gaussians, target)
        seen = self.gaussians[rows]
        free = [seen.means, seen.rotations, seen.scales.log(), seen.opacities.logit(eps=1e-3)[:, None], seen.colors]
        means, turns, log_scales, logits, colors = (column.requires_grad_() for column in free)
        trial = Gaussians(means, turns, log_scales.exp(), logits[:, 0].sigmoid(), colors, seen.body)
        drawn = render(trial.placed(target.origin_from_body), target.camera)
        gradient = torch.cat(torch.autograd.grad(loss(drawn, target), free), dim=1)
        if not gradient.sum().isfinite():
            raise FloatingPointError("the fit's gradients are no longer finite")

        with torch.no_grad():
            width, limit = self._width[rows, None], self._limit[rows, None]
            pull = gradient[:, :3].norm(dim=1, keepdim=True) * width
            self._pull.index_add_(0, rows, torch.cat([pull, pull > 0], dim=1))
            change = (self._adam.direction(rows, gradient) * (rate * self._rates)).split(_COLUMNS, dim=1)
            self.gaussians.means.index_copy_(0, rows, means - change[0] * width)
            self.gaussians.rotations.index_copy_(0, rows, normalize(turns - change[1]))
            self.gaussians.scales.index_copy_(0, rows, (log_scales - change[2]).exp().clamp(limit / 300, limit))
            self.gaussians.opacities.index_copy_(0, rows, (logits - change[3])[:, 0].sigmoid())
            self.gaussians.colors.index_copy_(0, rows, (colors - change[4]).clamp(0, 1))

    def refine(self) -> None:
        kept = (self.gaussians.opacities > _FAINT).nonzero()[:, 0]
        pull = self._pull[kept, 0] / self._pull[kept, 1].clamp(min=1)
        split, whole = kept[pull.argsort(descending=True)].tensor_split([int(_SPLIT_SHARE * len(kept))])
        self.gaussians = Gaussians.join([self.gaussians[whole], halves(self.gaussians[split])])
        rows = torch.cat([whole, split, split])
        self._adam.state, self._width, self._limit = self._adam.state[rows], self._width[rows], self._limit[rows]
        self._pull = self._pull.new_zeros(len(rows), 2)


def halves(gaussians: Gaussians) -> Gaussians:
    """Two for each, side by side along its longest axis, that together have its mean and variance."""
    longest = torch.nn.functional.one_hot(gaussians.scales.argmax(dim=1), 3)
    offsets = (rotations.matrices(gaussians.rotations) * (0.6 * longest * gaussians.scales).T).sum(dim=1).T
    scales, opacities = gaussians.scales * (1 - 0.2 * longest), 1 - (1 - gaussians.opacities) ** 0.6
    pair = [replace(gaussians, means=gaussians.means + side * offsets) for side in (-1, 1)]
    return Gaussians.join([replace(half, scales=scales, opacities=opacities) for half in pair])
