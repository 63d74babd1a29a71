"""The shipped recipes on SD3's kind of parts: run at a tiny size, and built at full size."""

import json
import shutil

import pytest
import torch
from diffusers import AutoencoderKL, SD3Transformer2DModel
from safetensors.torch import load_file

import generator
from generator.errors import InputError
from generator.model.denoiser import Denoiser
from generator.sd3 import SD3Autoencoder, SD3TextEncoder
from generator.training import trainable
from generator.training.batches import clip_batch
from generator.training.encoding import Encoders
from generator.training.networks import Networks, Start
from generator.training.recipe import read_recipe
from generator.training.run import train
from generator.training.trainable import Trainable
from tests.generator import goldens
from tests.generator.training.support import RandomClips, state

SIZE, CPU = (32, 32), torch.device("cpu")
SOURCES = {
    name: RandomClips(cameras, SIZE) for name, cameras in {"nuscenes": 3, "waymo": 2, "av2": 4, "rig": 2}.items()
}
SOURCES["opendv"] = RandomClips(1, SIZE, labelled=False)
SETS = {"paper": ("opendv", "nuscenes", "waymo", "av2"), "finetune": ("nuscenes", "waymo", "av2"), "lora": ("rig",)}
STAGES = {"paper": ("videos", "surround", "everything"), "finetune": ("finetune",), "lora": ("lora",)}


def folders(name):
    return [f"data.{data}.path=somewhere" for data in SETS[name]]


@pytest.fixture(scope="module")
def sd3(samples, tmp_path_factory):
    """The tiny base folder with a `transformer/` in several files, and a model on it."""
    folder = tmp_path_factory.mktemp("sd3")
    shutil.copytree(samples / "reference" / "sd3_base", folder / "base", copy_function=shutil.copyfile)
    (folder / "base").chmod(0o755)
    sizes = goldens.golden_config(samples, "unimlvg")["architecture"]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        known = SD3Transformer2DModel.__init__.__wrapped__.__code__.co_varnames
        transformer = SD3Transformer2DModel(**{key: value for key, value in sizes.items() if key in known})
    transformer.save_pretrained(folder / "base" / "transformer", max_shard_size="500KB")
    model = goldens.write_golden_model(samples, "unimlvg", folder)
    return [f"model.extends={model}", f"model.base={folder / 'base'}", f"model.size={list(SIZE)}"], transformer


def shrunk(name, sd3, *more):
    changes = [
        *folders(name),
        *sd3[0],
        "workers=0",
        "model.sampling={steps: 1, guidance: 1, window: 2, carried_frames: 1}",
    ]
    for stage in STAGES[name]:
        changes += [f"stages.{stage}.schedule={{steps: 2, learning_rate: 0.01, warmup_steps: 0}}"]
        changes += [f"stages.{stage}.batches.0={{clips: 1, frames: 2}}"]
    changes += ["stages.videos.batches.0.views=2"] * (name == "paper")
    return read_recipe(name, [*changes, *more])


@pytest.mark.parametrize("name", SETS)
def test_a_shipped_recipe_runs_and_its_folder_is_a_model(sd3, tmp_path, name):
    recipe = shrunk(name, sd3)
    train(recipe, SOURCES, tmp_path / "run", progress=False)
    before, model = Start(recipe, CPU).networks().denoiser.state_dict(), generator.load(tmp_path / "run")
    key = "crossview_transformer_blocks.0.attn1.to_v.weight"
    assert (model.denoiser.state_dict()[key] - before[key]).abs().max() > 1e-3
    clip = SOURCES["rig"].clips((0,), 2, None)[0]
    assert model.generate(clip.conditions).shape == clip.images.shape
    assert (model.name, len(list((tmp_path / "run" / "previews").iterdir()))) == (name, len(STAGES[name]))


def test_starting_from_sd3_is_sd3_until_the_new_modules_are_switched_on(sd3):
    networks = Start(shrunk("paper", sd3), CPU).networks()
    batch = clip_batch(SOURCES["rig"].clips((0,), 1, 2), torch.randn(1, 1, 2, 16, 4, 4), networks.text, 0, True)
    text, timesteps = batch.inputs.text, torch.tensor([300.0, 800.0])
    ours = networks.denoiser(batch.clean, timesteps[None, None], batch.inputs, temporal=False, crossview=False)
    theirs = sd3[1](batch.clean[0, 0], text.tokens[0, 0], text.pooled[0, 0], timesteps).sample
    torch.testing.assert_close(ours[0, 0], theirs, rtol=0, atol=2e-5)


def test_a_base_without_a_fitting_transformer_is_refused(sd3, samples, tmp_path):
    for change, cause in (
        (f"model.base={samples / 'reference' / 'sd3_base'}", "has no transformer/"),
        ("model.denoiser.layers=7", "do not fit the model's settings"),
    ):
        with pytest.raises(InputError, match=cause):
            train(shrunk("paper", sd3, change), SOURCES, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_latents_are_drawn_from_the_vaes_posterior(sd3):
    recipe, clip = shrunk("lora", sd3), SOURCES["rig"].clips((0,), 1, 2)[0]
    ours = Encoders(Start(recipe, CPU).networks(), CPU, SIZE, None).latents(clip, lambda: torch.manual_seed(3))
    vae = AutoencoderKL.from_pretrained(recipe.model.base / "vae")
    posterior = vae.encode(torch.from_numpy(clip.images[0]).permute(0, 3, 1, 2) / 127.5 - 1).latent_dist
    theirs = (posterior.sample(torch.manual_seed(3)) - vae.config.shift_factor) * vae.config.scaling_factor
    torch.testing.assert_close(ours[0], theirs.detach(), rtol=0, atol=1e-4)


def test_the_cache_spares_the_encoders_and_mends_itself(sd3, tmp_path, monkeypatch):
    def losses(name, *changes):
        recipe = shrunk("lora", sd3, "precision=float32", "preview_every=0", *changes)
        train(recipe, SOURCES, tmp_path / name, progress=False)
        return state(tmp_path / name, "lora")["losses"]

    cache, encoded = f"cache={tmp_path / 'cache'}", []
    plain, cold = losses("plain"), losses("cold", cache)
    torch.testing.assert_close(cold, plain, rtol=1e-3, atol=0)
    posterior, encode = SD3Autoencoder.posterior, SD3TextEncoder.encode
    monkeypatch.setattr(SD3Autoencoder, "posterior", lambda self, x: encoded.append(len(x)) or posterior(self, x))
    monkeypatch.setattr(SD3TextEncoder, "encode", lambda self, x: encoded.extend(filter(None, x)) or encode(self, x))
    assert torch.equal(losses("warm", cache), cold)
    assert not encoded
    damaged = next((tmp_path / "cache").glob("latents-*-32x32/*/*"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    torch.testing.assert_close(losses("mended", cache), cold, rtol=1e-4, atol=0)
    assert encoded == [1]
    assert load_file(damaged)["posterior"].shape == (32, 4, 4)


def test_the_full_size_stages_train_the_manifests_numbers_of_weights(samples, monkeypatch):
    monkeypatch.setattr(trainable, "weights_digest", lambda weights: "meta tensors have no values")
    shapes = json.loads((samples / "reference" / "manifests" / "unimlvg.json").read_text())
    modules, counts = shapes["parameters_by_module"], {}
    with torch.device("meta"):
        denoiser = Denoiser(read_recipe("lora", folders("lora")).model.denoiser)
        for name in SETS:
            recipe = read_recipe(name, folders(name))
            assert recipe.model.denoiser == denoiser.config
            for stage in recipe.stages:
                weights = Trainable(recipe, stage, Networks(denoiser, None, None, None, 3)).weights()
                counts[stage.name] = sum(weight.numel() for weight in weights.values())
    new = sum(
        count
        for name, count in modules.items()
        if name.startswith(("ray", "view", "cross", "time_pos", "temp", "time_mix"))
    )
    assert counts.pop("lora") < 0.02 * sum(modules.values())
    adapter, whole = modules["condition_image_adapter"], 3_346_116_172
    assert counts == {"videos": new, "surround": new + adapter, "everything": whole, "finetune": whole}
