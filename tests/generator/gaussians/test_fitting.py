from dataclasses import replace

import pytest
import torch

from generator.gaussians import render, rotations
from generator.gaussians.completion import complete
from generator.gaussians.fitting import RowAdam, fit, halves
from generator.gaussians.seeding import seed
from generator.gaussians.target import SKY_M, psnr, structural_similarity
from tests.generator.gaussians.clouds import BOARD_SIZE, scattered, street


def drawn(gaussians, target):
    return render(gaussians.placed(target.origin_from_body), target.camera)


def test_scores_by_hand():
    grey = torch.full((16, 16, 3), 0.5)
    assert psnr(grey + 0.1, grey) == pytest.approx(20, abs=1e-4)
    assert structural_similarity(grey / 2, grey).item() == pytest.approx((0.25 + 1e-4) / (0.3125 + 1e-4), abs=1e-4)
    noise = torch.rand(16, 16, 3, generator=torch.Generator().manual_seed(0))
    assert structural_similarity(noise, noise).item() == pytest.approx(1)
    assert structural_similarity(noise, 1 - noise) < -0.9


def test_depth_between_beams_follows_the_outlines_and_the_sky_is_far():
    target, truth = street(beams=3, size=(128, 96))  # As far apart as the beams in nuScenes.
    closeness = complete(target, 1)
    assert (closeness[truth == 0] == 1 / SKY_M).all()
    assert ((closeness / truth - 1)[truth > 0].abs() < 0.1).float().mean() > 0.98


def test_without_returns_the_ground_is_a_plane():
    target, truth = street()
    closeness = complete(replace(target, closeness=torch.zeros_like(truth)), 1)
    assert torch.allclose(closeness[40:], truth[40:], rtol=1e-4)


@pytest.fixture(scope="module")
def fitted():
    targets = [street(left, board, beams=3)[0] for left, board in ((-1, -1), (0, 0), (1, 1))]
    start = seed(targets, BOARD_SIZE, torch.device("cpu"))
    return start, fit(start, targets, 60)


def test_a_fit_predicts_an_unseen_camera_and_an_unseen_place_of_the_body(fitted):
    target, truth = street(left=0.5, board_left=-0.5)
    before, after = (drawn(gaussians, target) for gaussians in fitted)
    assert psnr(after.values, target.color) > max(25, psnr(before.values, target.color) + 2)
    assert (after.depth * truth - 1)[truth > 0].abs().median() < 0.03


def test_an_absent_body_leaves_no_trace(fitted):
    target = replace(street()[0], origin_from_body=torch.full((1, 4, 4), torch.nan))
    values = drawn(fitted[1], target).values
    assert (values[..., 0] - values[..., 1]).max() < 0.2


def test_a_picture_seen_again_adds_next_to_nothing():
    once, twice = (seed([street()[0]] * count, BOARD_SIZE, torch.device("cpu")) for count in (1, 2))
    assert len(twice) < 1.05 * len(once)


def test_a_seed_fixes_the_result_and_the_start_is_kept():
    targets = [street(left, size=(33, 21))[0] for left in (0, 1)]
    start = seed(targets, BOARD_SIZE, torch.device("cpu"))
    first, second = (fit(start, targets, 4, seed=3) for _ in range(2))
    assert torch.equal(first.means, second.means)
    assert not torch.equal(first.colors, start.colors)


def test_halves_keep_the_mean_and_covariance():
    def covariances(gaussians):
        axes = rotations.matrices(gaussians.rotations).permute(2, 0, 1) * gaussians.scales[:, None]
        return axes @ axes.mT

    whole = scattered(20, dtype=torch.float64)
    pair = halves(whole)
    offsets = pair.means[20:] - whole.means
    assert torch.allclose(pair.means[:20], whole.means - offsets)
    assert torch.allclose(covariances(pair[:20]) + offsets[:, None] * offsets[..., None], covariances(whole), atol=1e-6)


def test_row_adam_equals_torchs_for_a_row_that_skips_steps():
    own, theirs = torch.zeros(3), torch.zeros(3, requires_grad=True)
    adam, reference = RowAdam(2, 3, torch.device("cpu")), torch.optim.Adam([theirs], 1.0, (0.8, 0.99), eps=1e-12)
    for gradient in torch.randn(5, 3, generator=torch.Generator().manual_seed(0)):
        adam.direction(torch.tensor([0]), torch.ones(1, 3))
        own -= adam.direction(torch.tensor([1]), gradient[None])[0]
        theirs.grad = gradient
        reference.step()
    assert torch.allclose(own, theirs, atol=1e-4)
