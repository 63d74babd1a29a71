"""The solver, guidance and caching of `--preset fast`, and the keys that choose them."""

import numpy as np
import pytest
import torch
import yaml
from diffusers import FlowMatchEulerDiscreteScheduler

import generator
from generator.errors import InputError
from generator.sampling.flow import Flow
from generator.sampling.schedule import sampling_sigmas, training_sigmas
from generator.settings import Preset, SamplingConfig, find_model
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")

NOISE = torch.linspace(-2, 2, 6, dtype=torch.float64).reshape(1, 2, 1, 3, 1, 1)
SPREAD = 0.5


def spread_at(sigma):
    return ((1 - sigma) ** 2 * SPREAD**2 + sigma**2) ** 0.5


def gaussian(mean):
    """The true velocity if clean values are normal around `mean`. Each path keeps its distance in deviations."""

    def velocity(x, timesteps, cached):
        sigma = timesteps[..., None, None, None].double() / 1000
        return (sigma - (1 - sigma) * SPREAD**2) / spread_at(sigma) ** 2 * (x - (1 - sigma) * mean) - mean

    return velocity


def path(mean, sigma):
    return (1 - sigma) * mean + spread_at(sigma) * NOISE


def solve(flow, branches, start, levels):
    # torch.lerp wants one type, and the plan is float32.
    floats = [lambda *given, branch=branch: branch(*given).float() for branch in branches]
    return flow.run(floats, start.float(), np.asarray(levels, np.float32), lambda: None)


@pytest.mark.parametrize(("solver", "order"), [("euler", 1), ("multistep", 2)])
@pytest.mark.parametrize("guidance", [1, 3])
def test_the_order_of_the_solver(solver, order, guidance):
    # Guidance between two such flows is the flow whose mean is pushed as far.
    config, mean = SamplingConfig(solver=solver, guidance=guidance), 0.2 + guidance * (0.7 - 0.2)
    branches, errors = [gaussian(0.7), gaussian(0.2)][: 1 + (guidance != 1)], []
    for steps in (20, 40, 80):
        end = solve(Flow(config), branches, path(mean, 0.9), np.linspace(0.9, 0.1, steps + 1))
        errors.append((end - path(mean, 0.1)).abs().max())
    np.testing.assert_allclose(-np.diff(np.log2(errors)), order, atol=0.2)


@pytest.mark.parametrize("start", [1, 0.8, 0.7537, 0.005])
def test_multistep_is_no_worse_on_a_whole_schedule(start):
    levels = sampling_sigmas(3, 8, start)
    ends = [
        solve(Flow(SamplingConfig(solver=x)), [gaussian(1)], path(1, start), levels) for x in ("multistep", "euler")
    ]
    multistep, euler = ((end - path(1, 0)).abs().max() for end in ends)
    assert multistep <= euler


def test_a_frame_in_a_queue_is_solved_as_it_would_be_alone():
    sampling = {"solver": "multistep", "steps": 12, "guidance": 1, "carried_frames": 0}
    videos = []
    for keys in ({"sampler": "queue", "window": 6}, {"window": 1}):
        model = tiny.copies_layout(tiny.model(**sampling, **keys))
        model.denoiser.velocity = lambda image, _, x, timesteps, given: gaussian(0.1)(x, timesteps, False).float()
        videos.append(model.generate(tiny.conditions(9)).astype(int))
    assert np.abs(videos[0] - videos[1]).max() <= 1


def test_only_the_chosen_steps_are_guided_or_run_whole():
    calls = []

    def branch(name):
        return lambda x, timesteps, cached: calls.append((name, round(timesteps.item()), cached)) or 0 * x

    config = SamplingConfig(guided_levels=(0.3, 0.8), cache_interval=2)
    solve(Flow(config), [branch("told"), branch("blank")], NOISE, [1, 0.75, 0.5, 0.25, 0])
    assert calls == [
        *[("told", 1000, False), ("told", 750, True), ("blank", 750, True)],
        *[("told", 500, False), ("blank", 500, False), ("told", 250, True)],
    ]


def test_the_end_of_guidance_is_not_taken_for_a_trend():
    def towards(clean):
        return lambda x, timesteps, cached: (x - clean) / (timesteps / 1000)

    ends = [
        solve(Flow(SamplingConfig(solver=x, guided_levels=(0.35, 0.65))), [towards(1), towards(-1)], NOISE, levels)
        for x in ("euler", "multistep")
        for levels in [np.linspace(0.9, 0.1, 9)]
    ]
    torch.testing.assert_close(*ends)


@pytest.mark.parametrize("shift", [1, 3, 5.5])
@pytest.mark.parametrize("steps", [1, 3, 8, 50])
def test_the_schedule_is_that_of_diffusers(shift, steps):
    scheduler = FlowMatchEulerDiscreteScheduler(1000, shift)
    assert torch.equal(training_sigmas(shift), scheduler.sigmas)
    scheduler.set_timesteps(steps)
    np.testing.assert_array_equal(sampling_sigmas(shift, steps), scheduler.sigmas)


def passes(sampling):
    """Of one branch through all blocks, in a window."""
    low, high = sampling.guided_levels
    levels = sampling_sigmas(3, sampling.steps)[:-1]
    return sum(
        (1 + (low <= level <= high)) * (sampling.cache_depth if step % sampling.cache_interval else 1)
        for step, level in enumerate(levels)
    )


@pytest.mark.parametrize(("name", "saving"), [("unimlvg", 5), ("ctsd35", 5), ("streaming", 4), ("draft", 1.5)])
def test_fast_saves_work_with_every_model(name, saving):
    config = find_model(name)
    assert config.with_preset(Preset.EXACT) == config
    assert passes(config.sampling) >= saving * passes(config.with_preset(Preset.FAST).sampling)


@pytest.mark.parametrize("steps", [*range(1, 13), 25, 1000])
def test_any_model_has_a_fast_preset_that_is_no_slower(steps):
    for keys in ({}, {"sampler": "queue", "window": 1, "carried_frames": 0}):
        config = tiny.model(steps=steps, **keys).config
        assert passes(config.with_preset(Preset.FAST).sampling) <= passes(config.sampling)


def model_file(folder, **keys):
    (folder / "mine.yaml").write_text(yaml.safe_dump(keys))
    return folder / "mine.yaml"


def test_a_model_sets_its_own_mix(tmp_path):
    path = model_file(tmp_path, extends="draft", fast={"steps": 5, "cache_interval": 2})
    model, steps = generator.load(path, "cpu", preset="Fast"), []
    assert (model.preset, model.accelerate, model.config.sampling.cache_interval) == (Preset.FAST, (), 2)
    model.generate(tiny.conditions(1, yaws=(0,), size=model.size), progress=lambda *step: steps.append(step))
    assert steps[-1] == (5, 5)
    assert generator.load(path, "cpu").config.sampling == find_model("draft").sampling


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fast": {"window": 3}}, "fast.window: unknown key"),
        ({"fast": {"steps": 8}}, r"'mine': fast: a queue's steps \(8\) must be a multiple"),
        ({"fast": {"guided_levels": [0.2, 1]}}, "fast: each step of a queue covers all noise levels"),
        ({"sampling": {"guided_levels": [1, 0.2]}}, "sampling.guided_levels: give a lower and a higher"),
        ({"sampling": {"cache_depth": 1}}, "sampling.cache_depth: .*less than 1"),
    ],
)
def test_a_mix_that_cannot_work_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        generator.load(model_file(tmp_path, extends="streaming", **keys), "cpu", preset="fast")
