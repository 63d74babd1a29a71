"""The blocks without gradients, against diffusers' block and against masks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from generator.acceleration import accelerate
from generator.batching import batch_inputs, empty_text
from generator.model import layers
from generator.model.blocks import sight_of
from generator.model.continuation import Continuation
from generator.sampling.flow import Flow
from generator.sampling.video import Generator
from generator.settings import Preset
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")

SD35 = {"qk_norm": True, "dual_attention_layers": (0,), "camera": "scalars", "temporal_attention": "per_position"}
forms = pytest.mark.parametrize("changes", [{}, SD35], ids=["sd3", "sd3.5"])


def call(frames=3, yaws=tiny.NUSCENES):
    random = torch.Generator().manual_seed(0)
    inputs = batch_inputs([tiny.conditions(frames, yaws, size=(32, 32))], tiny.HashTextEncoder())
    latents = torch.randn(1, frames, len(yaws), 3, 4, 4, generator=random)
    return latents, 1000 * torch.rand(latents.shape[:3], generator=random), inputs


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.append((func.__name__, args, kwargs or {}))
        return func(*args, **kwargs or {})


@forms
@pytest.mark.parametrize(("tokens", "tile"), [(1, 5), (9, 16), (30, 48), (1000, 1000)])
def test_chunks_tiles_and_packed_weights_change_nothing(monkeypatch, changes, tokens, tile):
    denoiser, given = tiny.denoiser(**changes), call()
    expected, weights = denoiser(*given), {key: value.clone() for key, value in denoiser.state_dict().items()}
    accelerate(denoiser, ())
    monkeypatch.setattr(layers, "_CPU_TOKENS", tokens)
    monkeypatch.setattr(layers, "_CPU_TILE", tile)
    with torch.no_grad():
        torch.testing.assert_close(denoiser(*given), expected)
    torch.testing.assert_close(denoiser.state_dict(), weights, rtol=0, atol=0)


@forms
def test_one_prompt_and_timestep_stand_for_all(changes):
    denoiser, (latents, timesteps, inputs) = tiny.denoiser(**changes), call()
    one = replace(inputs, text=type(inputs.text)(inputs.text.tokens[:, :1, :1], inputs.text.pooled[:, :1, :1]))
    expected = denoiser(latents, timesteps[:, :1, :1].expand_as(timesteps), one)
    with torch.no_grad():
        torch.testing.assert_close(denoiser(latents, timesteps[:, :1, :1], one), expected)


@torch.no_grad()
def test_packed_layers_take_one_product_until_their_weights_move():
    three, x = [torch.nn.Linear(4, 4) for _ in range(3)], torch.randn(5, 4)
    layers.pack(three)
    for products in (1, 3):
        three[1].weight += 1
        with Operations() as operations:
            outputs = layers.project(three, x)
        assert [name for name, *_ in operations.seen].count("addmm.default") == products
        torch.testing.assert_close(list(outputs), [layer(x) for layer in three])
        three[1].bias.data = torch.ones(4)


@pytest.mark.parametrize("seed", range(8))
@torch.no_grad()
def test_any_view_mask_needs_no_mask_in_the_kernel(seed):
    views = 1 + seed % 7
    mask = (np.random.default_rng(seed).random((views, views)) < 0.5) | np.eye(views, dtype=bool)
    denoiser, (latents, timesteps, inputs) = tiny.denoiser(), call(yaws=range(views))
    masked = denoiser.prepare(replace(inputs, view_mask=torch.from_numpy(mask)[None]))
    unmasked = denoiser(latents, timesteps, replace(masked, sight=sight_of(mask)))
    torch.testing.assert_close(unmasked, denoiser(latents, timesteps, masked))


@pytest.mark.parametrize("sampling", [{"window": 4}, {"sampler": "queue", "window": 2, "carried_frames": 0}])
def test_steps_use_no_mask_and_read_nothing_back(sampling):
    model, operations, laps = tiny.model(steps=4, **sampling), Operations(), []
    with operations:
        model.generate(tiny.conditions(4, tiny.NUSCENES), progress=lambda *_: laps.append(len(operations.seen)))
    steps = operations.seen[laps[0] : laps[3]]
    assert not {name for name, *_ in steps} & {"_local_scalar_dense.default", "lift_fresh.default", "nonzero.default"}
    attentions = [keywords for name, _, keywords in steps if "attention" in name]
    assert attentions and all(keywords.get("attn_mask") is None for keywords in attentions)


@forms
@pytest.mark.parametrize(
    ("yaws", "held"), [((0,), 1), ((0, 180), 2), ((90, 45, 0, -45, -90), 3), ((45, 0, -45, -99, -153, 153, 99), 1)]
)
def test_fast_from_reference_frames_is_the_masked_whole_window(changes, yaws, held):
    config, encoder = tiny.model(window=4, steps=5).config.with_preset(Preset.FAST), tiny.HashTextEncoder()
    model = Generator(
        config, tiny.denoiser(layers=3, temporal_layers=(0, 2), **changes), tiny.BlockAutoencoder(), encoder
    )
    clip = tiny.conditions(4, yaws)
    (window,) = model.windows(clip, reference=tiny.frames(held, len(yaws)))
    told, references = batch_inputs([clip], encoder), window.latents[None, :held]

    def whole(inputs, latents, timesteps, _):
        timesteps = torch.cat([torch.zeros(1, held, 1), timesteps.expand(1, 4 - held, 1)], dim=1)
        return model.denoiser(torch.cat([references, latents], dim=1), timesteps, inputs)[:, held:]

    sides = told, replace(told, text=empty_text(encoder), layout=torch.zeros_like(told.layout))
    noise = torch.randn(window.latents.shape, generator=torch.Generator().manual_seed(0))[None, held:]
    expected = Flow(config.sampling).run([partial(whole, side) for side in sides], noise, model.sigmas(), lambda: None)
    torch.testing.assert_close(window.latents[held:], expected[0])


@forms
def test_large_values_overflow_no_norm_in_float16(changes):
    denoiser, (latents, timesteps, inputs) = tiny.denoiser(**changes), call()
    with torch.no_grad():
        for name, weight in denoiser.named_parameters():
            weight *= 1000 if changes and name.endswith(("to_q.weight", "to_k.weight", "add_k_proj.weight")) else 1
    expected = denoiser(3000 * latents, timesteps, inputs)
    with torch.no_grad():
        torch.testing.assert_close(denoiser.half()(3000 * latents, timesteps, inputs), expected, rtol=0, atol=1e-2)


@torch.no_grad()
def test_reference_frames_cost_less_than_new_ones():
    denoiser, (latents, timesteps, inputs) = tiny.denoiser(), call(frames=4)
    window, costs = denoiser.prepare(inputs), []
    for held in (0, 2):
        continuation = Continuation(denoiser, window, latents[:, :held])
        with FlopCounterMode(display=False) as counter:
            continuation(latents[:, held:], timesteps[:, held:])
        costs.append(counter.get_total_flops())
    assert costs[1] == costs[0] / 2


@pytest.mark.parametrize("depth", [0.01, 0.3, 0.5, 0.8, 0.99])
@pytest.mark.parametrize("held", [0, 1])
@torch.no_grad()
def test_a_cached_step_adds_what_the_later_blocks_last_added(depth, held):
    denoiser, (latents, timesteps, inputs) = tiny.denoiser(layers=4, temporal_layers=(0, 2)), call()
    timesteps[:, :held], later = 0, latents.clone()
    later[:, held:] += 0.3
    window, cut = denoiser.prepare(inputs), {0.01: 1, 0.3: 2, 0.5: 4, 0.8: 6, 0.99: 6}[depth]

    def after(blocks, x):
        return denoiser.run(denoiser.blocks[:blocks], denoiser.embed(x, timesteps, window), window)

    image = after(cut, later).image + after(None, latents).image - after(cut, latents).image
    expected = denoiser.velocity(image, after(0, later).conditioning, later, timesteps, window)[:, held:]
    continuation = Continuation(denoiser, window, latents[:, :held], depth)
    continuation(latents[:, held:], timesteps[:, held:], cached=True)  # There is nothing to reuse yet.
    torch.testing.assert_close(continuation(later[:, held:], timesteps[:, held:], cached=True), expected)


@pytest.mark.parametrize("sampling", [{"window": 4}, {"sampler": "queue", "window": 2, "carried_frames": 0}])
@pytest.mark.parametrize(("absent", "channels"), [("has_boxes", slice(3)), ("has_map", slice(3, 6))])
def test_what_a_source_lacks_is_the_empty_layout_of_training(sampling, absent, channels):
    model, clip = tiny.model(empty_layout=32 / 255, **sampling), tiny.conditions(5)
    clip.layout[:, :, channels] = 0
    empty_road, lacking = model.generate(clip), model.generate(replace(clip, **{absent: False}))
    assert not clip.layout[:, :, channels].any()
    clip.layout[:, :, channels] = 32
    np.testing.assert_array_equal(lacking, model.generate(clip))
    assert (lacking != empty_road).any()
