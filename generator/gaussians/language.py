"""A language field: a code on each Gaussian, and what a text's features make of those codes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor
from tqdm import tqdm

from generator.gaussians.autoencoder import Autoencoder
from generator.gaussians.cloud import LANGUAGE_SIZE, Gaussians
from generator.gaussians.drawing import project, render
from generator.gaussians.fitting import RowAdam, shuffled, visible
from generator.gaussians.target import Target

_STEPS_A_PICTURE, _RATE = 6, 0.004
_UNSEEN = 1e-3
"""Pixels' worth of a Gaussian in a picture."""
_SAME_SURFACE = 1.3
_SHARPNESS, _SLOPE = 100.0, 30.0
"""Cosines of SigLIP's features differ by hundredths."""
_DECODED_AT_ONCE = 16384
_CANDIDATES, _RADIUS_M, _APART_M = 3000, 1.5, 4.0


def fit_codes(
    gaussians: Gaussians, targets: Sequence[Target], codes: Sequence[Tensor], seed: int = 0, progress: bool = False
) -> Gaussians:
    """With `language` fitted so that it renders as `codes`, [H, W, 3] for each target. All else stays as it is."""
    device = gaussians.means.device
    language, adam = _first_codes(gaussians, targets, codes), RowAdam(len(gaussians), LANGUAGE_SIZE, device)
    steps = _STEPS_A_PICTURE * len(targets)
    order = islice(shuffled(len(targets), seed), steps)
    for step, number in enumerate(tqdm(order, "language", steps, unit="step", disable=not progress)):
        target = targets[number].to(device)
        rows = visible(gaussians, target)
        own = language[rows].requires_grad_()
        drawn = render(gaussians[rows].placed(target.origin_from_body), target.camera, own)
        loss = (drawn.values - drawn.alpha.detach()[..., None] * codes[number].to(device)).abs().mean()
        change = adam.direction(rows, *torch.autograd.grad(loss, own)) * (_RATE * (1 - step / steps))
        language[rows] = (own.detach() - change).clamp(-1, 1)
    return replace(gaussians, language=language)


def _first_codes(gaussians: Gaussians, targets: Sequence[Target], codes: Sequence[Tensor]) -> Tensor:
    """The code under each one's centre, in the picture that shows most of it. A mean of codes would mean neither."""
    language, most = torch.zeros_like(gaussians.means), torch.full_like(gaussians.opacities, _UNSEEN)
    for target, code in zip(targets, codes, strict=True):
        there = target.to(most.device)
        rows = visible(gaussians, there)
        seen, ones = gaussians[rows].placed(there.origin_from_body), most.new_ones(len(rows), 1).requires_grad_()
        drawn = render(seen, there.camera, ones)
        shown = torch.autograd.grad(drawn.values.sum(), ones)[0][:, 0]
        x, y = project(seen, there.camera)[:2].long()
        x, y = x.clamp(0, code.shape[1] - 1), y.clamp(0, code.shape[0] - 1)
        # What glimmers through an object must not take that object's code.
        better = (shown > most[rows]) & (there.camera.depths(seen.means) < _SAME_SURFACE * drawn.depth[y, x])
        language[rows[better]], most[rows[better]] = code.to(most.device)[y, x][better], shown[better]
    return _spread(gaussians, language, most > _UNSEEN)


def _spread(gaussians: Gaussians, language: Tensor, known: Tensor) -> Tensor:
    """Those that no picture showed take the code of one in the same cube of space, and of the same body."""
    numbers = torch.arange(len(known), device=known.device)
    for side_m in (0.25, 1.0, 4.0, 16.0, 64.0, 4096.0):
        cube = gaussians.body + 1
        for along in (gaussians.means / side_m + 0.5).floor().long().T:
            cube = (cube * 2**24 + along).unique(return_inverse=True)[1]
        donor = torch.full_like(numbers, -1).scatter_reduce(0, cube[known], numbers[known], "amax")[cube]
        language = torch.where(~known[:, None] & (donor >= 0)[:, None], language[donor], language)
        known = donor >= 0
    return language


def relevance(language: Tensor, autoencoder: Autoencoder, text: Tensor, background: Tensor) -> Tensor:
    """[N], 0 to 1, for codes [N, 3]. Above 0.5, the text [D] fits better than the `background` texts [K, D] do."""
    texts = torch.cat([text[None], background]).T
    cosines = torch.cat([autoencoder.decode(codes) @ texts for codes in language.cpu().split(_DECODED_AT_ONCE)])
    margin = cosines[:, 0] - (_SHARPNESS * cosines[:, 1:]).logsumexp(dim=1) / _SHARPNESS
    return (_SLOPE * margin).sigmoid().to(language.device)


def peaks(gaussians: Gaussians, scores: Tensor, most: int) -> list[tuple[Tensor, float]]:
    """Where high scores gather, the best first: each place [3] with its score. The Gaussians are static."""
    scores, rows = scores.topk(min(_CANDIDATES, -(-len(scores) // 20)))
    means, weights = gaussians.means[rows], (scores - scores[-1:] + 1e-6) ** 4 * gaussians.opacities[rows]
    distances = torch.cdist(means, means, compute_mode="donot_use_mm_for_euclid_dist")
    near, found = (distances < _RADIUS_M).float(), list[tuple[Tensor, float]]()
    while len(found) < most and weights.any():
        center = (near @ weights).argmax()
        shares = near[center] * weights / (near[center] @ weights)
        found.append((shares @ means, float(shares @ scores)))
        weights = weights * (distances[center] > _APART_M)
    return found
