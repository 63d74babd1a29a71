import pytest
import torch
from pydantic import ValidationError

from generator.batching import batch_inputs
from generator.model import adapter
from generator.model.config import DenoiserConfig
from generator.model.denoiser import Denoiser
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def call():
    """Latents, timesteps and inputs for a clip whose first frame is clean."""
    timesteps = torch.tensor([0.0, 400, 400])[None, :, None].expand(1, 3, 3)
    latents = torch.randn(1, 3, 3, 3, 2, 4, generator=torch.Generator().manual_seed(0))
    return latents, timesteps, batch_inputs([tiny.conditions(3)], tiny.HashTextEncoder())


def test_a_fresh_denoiser_is_ready_to_train(call):
    denoiser = Denoiser(tiny.DENOISER)
    assert not denoiser.prepare(call[2]).layout[0].any()
    assert denoiser.time_mixers[0].mix_factor == denoiser.view_mixers[0].mix_factor == 2
    assert len(denoiser.pos_embed.pos_embed[0].unique(dim=0)) == tiny.DENOISER.position_grid**2


def test_predicting_the_clean_latent(call):
    latents, clean = call[0], tiny.denoiser()(*call)
    denoiser = tiny.denoiser(predicts="clean")
    velocity = denoiser(*call)
    torch.testing.assert_close((latents - 0.4 * velocity)[:, 1:], clean[:, 1:])
    assert not velocity[:, 0].any()
    velocity.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in denoiser.parameters())


def test_disabled_blocks_do_not_run(call):
    denoiser, ran = tiny.denoiser(), []
    denoiser.temporal_transformer_blocks[0].register_forward_hook(lambda *_: ran.append("temporal"))
    denoiser.crossview_transformer_blocks[0].register_forward_hook(lambda *_: ran.append("crossview"))
    denoiser(*call, temporal=False)
    denoiser(*call, crossview=False)
    assert ran == ["crossview", "temporal"]


def test_the_adapter_gives_the_same_in_chunks(call, monkeypatch):
    whole = tiny.denoiser()(*call)
    monkeypatch.setattr(adapter, "_CHUNK_PIXELS", 2 * tiny.WIDTH * tiny.HEIGHT)
    torch.testing.assert_close(tiny.denoiser()(*call), whole)


@pytest.mark.parametrize("changes", [{}, {"qk_norm": True, "camera": "scalars", "temporal_attention": "per_position"}])
def test_bfloat16_autocast(call, changes):
    denoiser = tiny.denoiser(**changes)
    with torch.autocast("cpu", torch.bfloat16):
        velocity = denoiser(*call)
    torch.testing.assert_close(velocity, denoiser(*call), atol=0.05, rtol=0)


def test_compiles_as_one_graph(call):
    denoiser = tiny.denoiser(predicts="clean")
    torch.testing.assert_close(torch.compile(denoiser, backend="eager", fullgraph=True)(*call), denoiser(*call))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"temporal_layers": [2]}, "stay below 2"),
        ({"crossview_layers": [1, 0]}, "rise strictly"),
        ({"adapter": {"stages": 3}}, "3 stages for only 2 layers"),
        ({"adapter": {"unshuffle": 16}}, "unshuffle times pool"),
        ({"head_width": 3}, "multiple of 4"),
    ],
)
def test_impossible_architectures_are_refused(changes, message):
    with pytest.raises(ValidationError, match=message):
        DenoiserConfig.model_validate(tiny.DENOISER.model_dump() | changes)
