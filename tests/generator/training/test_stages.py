"""What each kind of stage trains, and on what."""

import json
from dataclasses import replace

import imageio.v2 as imageio
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import generator
from generator.errors import InputError
from generator.training.batches import as_views, clip_batch
from generator.training.networks import Start
from generator.training.optimizer import Muon
from generator.training.recipe import read_recipe
from generator.training.state import Checkpoint
from generator.training.step import draw_step, step_loss
from generator.training.step_config import StepConfig
from generator.training.trainable import Trainable
from tests.generator import tiny
from tests.generator.training.support import RandomClips, run, stage, state

NEW = ("rayencoder", "time_pos", "temporal", "time_mixers", "view_pos", "crossview", "view_mixers")
ADAPTER = ("condition_image_adapter",)
SD3 = ("pos_embed.proj", "time_text_embed", "context_embedder", "transformer_blocks", "norm_out", "proj_out")


def changed(start, folder, file="denoiser.safetensors"):
    before, after = load_file(start / file), load_file(folder / file)
    assert before.keys() == after.keys()
    return {key for key in before if not before[key].equal(after[key])}, set(before)


@pytest.mark.parametrize(
    ("settings", "modules"),
    [
        ({"trains": "new_modules"}, NEW),
        ({"trains": "new_modules_and_adapter"}, NEW + ADAPTER),
        ({"trains": "everything"}, NEW + ADAPTER + SD3),
        ({"trains": "everything", "adapter": False}, NEW + SD3),
    ],
)
def test_a_stage_changes_exactly_its_parameters(start, tmp_path, settings, modules):
    folder = run(tmp_path / "run", start, stage(optimizer={"weight_decay": 1}, **settings))
    moved, keys = changed(start, folder)
    assert moved == {key for key in keys if key.startswith(modules)}
    moved_parts, keys = changed(start, folder, "parts.safetensors")
    assert moved_parts == {key for key in keys if key.startswith("text.") and settings["trains"] == "everything"}
    remembered = {key.removesuffix(".exp_avg").split(".", 2)[2] for key in state(folder) if key.endswith(".exp_avg")}
    assert {key for key in remembered if key in load_file(start / "denoiser.safetensors")} == moved


def test_lora_changes_the_blocks_matrices_by_its_rank_and_is_merged(start, tmp_path):
    folder = run(tmp_path / "run", start, stage(3, trains="lora", lora={"rank": 2, "blocks": ["temporal"]}))
    moved, keys = changed(start, folder)
    matrices = {k for k in keys if k.startswith("temporal") and k.endswith("weight") and "norm" not in k}
    assert moved == matrices | {key for key in keys if key.startswith(("rayencoder", "time_mixers", "view_mixers"))}
    name, trained = "temporal_transformer_blocks.0.attn1.to_q", state(folder)
    a, b = (trained[f"model.denoiser.{name}.lora_{half}.default.weight"] for half in "AB")
    before, after = (load_file(place / "denoiser.safetensors")[f"{name}.weight"].float() for place in (start, folder))
    assert len(a) == 2
    torch.testing.assert_close(after - before, b @ a, rtol=0, atol=1e-4)
    assert (b @ a).abs().max() > 2e-3

    recipe = read_recipe(tmp_path / "run.yaml")
    networks = Start(recipe, torch.device("cpu")).networks()
    unmerged = Trainable(recipe, recipe.stages[0], networks)
    Checkpoint(recipe, 0, folder / "checkpoints").load_weights(unmerged.weights(), unmerged.frozen_digest)
    batch = clip_batch(RandomClips().clips((0,), 3, 3), torch.randn(1, 3, 3, 3, 2, 4), networks.text, 0, True)
    inputs = batch.clean, torch.full((1, 3, 3), 500.0), batch.inputs
    torch.testing.assert_close(generator.load(folder).denoiser(*inputs), networks.denoiser(*inputs), rtol=0, atol=2e-3)


def test_each_stage_goes_on_from_the_one_before(start, tmp_path):
    first, second = stage(name="a", trains="lora"), stage(name="b", trains="new_modules")
    together = run(tmp_path / "together", start, first, second)
    apart = run(tmp_path / "second", run(tmp_path / "first", start, first), second)
    alone = run(tmp_path / "alone", start, second)
    losses = [state(folder, "b")["losses"][0].item() for folder in (together, apart, alone)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert losses[0] != pytest.approx(losses[2], rel=5e-3)


@pytest.mark.parametrize("changes", [{"gradient_checkpointing": True}, {"clips_at_once": 1}, {"clips_at_once": 3}])
def test_saving_memory_keeps_the_gradients(start, tmp_path, changes):
    def gradients(name, clips_at_once=None, **changes):
        batches = [{"clips": 4, "frames": 3, "clips_at_once": clips_at_once}]
        folder = run(tmp_path / name, start, stage(1, batches=batches), data=("three", "two"), **changes)
        return {key: value for key, value in state(folder).items() if key.endswith(("exp_avg", "losses"))}

    torch.testing.assert_close(gradients("saving", **changes), gradients("plain"), rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(("precision", "tolerance"), [("bfloat16", 0.05), ("float16", 0.01)])
def test_half_precision_gives_about_the_gradients_of_full(start, tmp_path, precision, tolerance):
    def gradient(precision):
        settings = {"precision": precision, "gradient_checkpointing": True}
        saved = state(run(tmp_path / precision, start, stage(1, trains="new_modules"), **settings))
        return torch.cat([value.flatten() for key, value in sorted(saved.items()) if key.endswith("exp_avg")])

    half, full = gradient(precision), gradient("float32")
    assert 0 < (half - full).norm() < tolerance * full.norm()


def test_unrelated_views_have_no_bearing_on_each_other():
    clips = [RandomClips().clips((key,), 2, 1)[0] for key in range(6)]
    latents, denoiser = torch.randn(6, 2, 1, 3, 2, 4), tiny.denoiser()

    def velocity(clips, latents):
        batch = as_views(clip_batch(clips, latents, tiny.HashTextEncoder(), 0, False), 3)
        assert torch.equal(batch.clean[1, :, 1], latents[4, :, 0])
        assert (batch.inputs.cameras.reference_from_camera == torch.eye(4)).all()
        return denoiser(batch.clean, torch.full((2, 2, 3), 500.0), batch.inputs)

    other = latents.clone()
    other[4] += 1
    differs = (velocity(clips, latents) != velocity(clips, other)).flatten(3).any(-1).any(1)
    assert differs.tolist() == [[False, False, False], [False, True, False]]


def test_what_a_clip_lacks_is_given_as_a_dropped_condition():
    whole = RandomClips().clips((0,), 2, 2)[0]
    unknown = replace(whole.conditions, cameras_known=False)
    clips = [whole, replace(whole, has_boxes=False), replace(whole, has_map=False, conditions=unknown)]
    inputs = clip_batch(clips, torch.zeros(3, 2, 2, 3, 2, 4), tiny.HashTextEncoder(), 0.125, True).inputs
    blank = (inputs.layout == 0.125).movedim(3, 1).flatten(2).all(-1).int().tolist()
    assert blank == [[0, 0, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]]
    assert (inputs.cameras.intrinsics == torch.eye(3)).flatten(1).all(1).tolist() == [False, False, True]


def test_references_are_drawn_in_number_and_jittered_outside_the_loss():
    tasks = {"video_prediction": 1, "image_prediction": 0, "video_generation": 0, "image_generation": 0}
    jitter = {"noise": 0.3, "scale": 0.2, "offset": 0.1, "share": 0.5}
    config = StepConfig(tasks=tasks, reference_frames={1: 1, 2: 3}, reference_jitter=jitter, level_per_frame=True)
    clips = RandomClips().clips((0,), 4, 1) * 2000
    batch = clip_batch(clips, torch.full((2000, 4, 1, 3, 2, 4), 2.0), tiny.HashTextEncoder(), 0, False)
    draw, seen = draw_step(config, batch.clean, torch.Generator().manual_seed(0)), []

    def perfect(noisy, timesteps, inputs, temporal):
        seen.append(noisy[:, 0] - 2)
        return draw.noise - batch.clean

    assert step_loss(perfect, batch, draw).loss < 1e-10
    assert draw.is_reference.sum(1).float().mean() == pytest.approx(1.75, abs=0.03)
    assert (draw.sigma[:, 2] != draw.sigma[:, 3]).float().mean() > 0.99
    touched = seen[0].flatten(1).any(1)
    assert touched.float().mean() == pytest.approx(0.5, abs=0.03)
    assert seen[0][touched].std() == pytest.approx(np.linalg.norm([0.3, 2 * 0.2, 0.1]), rel=0.03)


def test_muon_steps_as_torchs_does():
    ours, theirs = (torch.nn.Parameter(torch.ones(60, 40)) for _ in range(2))
    optimizers = Muon([ours], 0.1, torch.float32), torch.optim.Muon([theirs], 0.01, adjust_lr_fn="match_rms_adamw")
    optimizers[0].param_groups[0]["lr"] = 0.01
    for gradient in torch.randn(3, 60, 40, generator=torch.Generator().manual_seed(0)):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.02 * (theirs - 1).norm()


def test_an_unreadable_picture_is_reported_once_and_counted_and_the_run_goes_on(start, tmp_path, caplog):
    folder = run(tmp_path / "run", start, stage(6), sources={"three": RandomClips(damaged=(2, 5))})
    assert len(state(folder)["losses"]) == 6
    assert json.loads((folder / "unreadable.json").read_text()) == {"2.jpg": "truncated", "5.jpg": "truncated"}
    assert [caplog.text.count(text) for text in ("2.jpg: truncated", "5.jpg: truncated", "skipped: 2")] == [1, 1, 1]
    curves = EventAccumulator(str(folder / "tensorboard" / "only")).Reload()
    assert curves.Scalars("unreadable_pictures")[-1].value == 2


def test_data_that_is_all_unreadable_is_refused_before_the_folder_is_made(start, tmp_path):
    with pytest.raises(InputError, match=r"data.three: 100 clips in a row had an unreadable picture"):
        run(tmp_path / "run", start, sources={"three": RandomClips(damaged=tuple(range(8)))})
    assert not (tmp_path / "run").exists()


def test_curves_and_previews_are_written_and_leave_the_training_alone(start, tmp_path):
    folder, plain = run(tmp_path / "run", start, stage(3), preview_every=2), run(tmp_path / "plain", start, stage(3))
    torch.testing.assert_close(state(folder), state(plain), rtol=0, atol=0)
    curves = EventAccumulator(str(folder / "tensorboard" / "only")).Reload()
    assert [(point.step, point.value) for point in curves.Scalars("loss")] == [
        *enumerate(state(folder)["losses"].tolist(), 1)
    ]
    assert [image.step for image in curves.Images("preview")] == [2, 3]
    assert np.shape(imageio.mimread(folder / "previews" / "only-000003.mp4")) == (3, 3 * tiny.HEIGHT, 3 * tiny.WIDTH, 3)
