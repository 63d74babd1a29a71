from dataclasses import astuple

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from generator.training.step import draw_step, make_batch, step_loss
from generator.training.step_config import Dropout, Jitter, StepConfig, TaskShares
from generator.views import take_views
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def test_tasks_and_dropout_come_at_their_rates():
    config = StepConfig(dropout=Dropout(text=0.1, boxes=0.2, map=0.3, cameras=0.4))
    draw = draw_step(config, torch.zeros(20_000, 5, 6, 1, 1, 1), seeded())
    clean = draw.is_reference.sum((1, 2))
    tasks = [clean == 18, (clean > 0) & (clean < 18), (clean == 0) & draw.temporal, ~draw.temporal]
    kept = [draw.keep_text, draw.keep_boxes, draw.keep_map, draw.keep_cameras]
    rates = [flags.float().mean().item() for flags in tasks + kept]
    assert rates == pytest.approx([0.64, 0.16, 0.1, 0.1, 0.9, 0.8, 0.7, 0.6], abs=0.012)
    assert not draw.is_reference[:, 3:].any()
    assert not clean[~draw.temporal].any()
    assert draw.sigma.median().item() == pytest.approx(0.75, abs=0.01)


def test_a_draw_depends_on_its_seed_alone():
    config = StepConfig(reference_jitter=Jitter(noise=0.1))
    first, second = (astuple(draw_step(config, torch.zeros(9, 4, 2, 1, 2, 2), seeded())) for _ in range(2))
    assert all(map(torch.equal, first, second))


def test_shares_must_add_up():
    with pytest.raises(ValidationError, match=r"add up to 1\.36"):
        TaskShares(video_prediction=1)


@pytest.mark.parametrize(("frames", "yaws"), [(1, (0,)), (1, (55, 0)), (3, (0,))])
@pytest.mark.parametrize("changes", [{"predicts": "clean"}, {"camera": "scalars"}])
def test_steps_lower_the_loss(frames, yaws, changes):
    denoiser, latents = tiny.denoiser(**changes), torch.randn(4, frames, len(yaws), 3, 2, 4, generator=seeded(1))
    batch = make_batch([tiny.conditions(frames, yaws)] * 4, latents, tiny.HashTextEncoder())
    draw = draw_step(StepConfig(), batch.clean, seeded())
    assert not draw.is_reference[:, -1].any()
    optimizer, losses = torch.optim.Adam(denoiser.parameters(), 3e-3), []
    for _ in range(8):
        optimizer.zero_grad()
        losses.append(step_loss(denoiser, batch, draw).loss)
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.9 * losses[0]


def test_latents_are_reordered_with_their_cameras():
    clip, order = tiny.conditions(), np.array([1, 2, 0])
    latents = torch.randn(4, 3, 3, 2, 4, generator=seeded())
    batch = make_batch([clip, take_views(clip, order)], [latents, latents[:, order]], tiny.HashTextEncoder())
    inputs = batch.inputs
    for pair in (batch.clean, inputs.layout, inputs.text.tokens, inputs.cameras.reference_from_camera):
        assert torch.equal(*pair)


def test_box_weight_counts_only_the_cells_that_a_box_touches():
    clip = tiny.conditions(1, (0,))
    clip.layout[:, :, :3] = 0
    clip.layout[0, 0, 2, 9, 30] = 1
    batch = make_batch([clip], torch.ones(1, 1, 1, 3, 2, 4), tiny.HashTextEncoder())
    draw = draw_step(StepConfig(), batch.clean, seeded())

    def predicts_zero(noisy, timesteps, inputs, temporal):
        return noisy / draw.sigma

    assert step_loss(predicts_zero, batch, draw, box_weight=5).loss.item() == pytest.approx((7 + 5) / 8)
