"""Against the reference implementation's outputs, at the limits that come with them. `-rP` shows the differences."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

import generator
from generator import sd3
from generator.batching import batch_cameras
from generator.checkpoints import load_denoiser
from generator.model.denoiser import Denoiser
from generator.model.inputs import Cameras, DenoiserInputs, Text
from generator.sampling.schedule import sampling_sigmas, training_sigmas
from generator.settings import SamplingConfig, find_model
from generator.training.step import Draw, make_batch, step_loss
from generator.views import take_views, view_mask
from tests.generator import goldens

pytestmark = [pytest.mark.parity, pytest.mark.usefixtures("one_thread")]
variants = pytest.mark.parametrize("variant", goldens.VARIANTS)

FORWARD = 5e-5
FORWARD_FROM_POSES = {"unimlvg": 1e-3, "ctsd35": FORWARD, "streaming": FORWARD}
VIDEO_LATENTS = {"unimlvg": 3e-3, "ctsd35": 3e-4, "streaming": 3e-4}
FRAMES = 1e-3
TRAINING = 2e-5


def assert_within(name, actual, expected, limit):
    assert actual.numel() == expected.numel(), name
    difference = (actual.detach().reshape(expected.shape).double() - expected.double()).abs().max().item()
    print(f"{name}: {difference:.1e}")
    assert difference <= limit, name


def forward_case(samples, variant, dtype=torch.float32):
    folder = samples / "reference" / variant
    config = goldens.denoiser_config(goldens.golden_config(samples, variant)["architecture"])
    golden = load_file(folder / "forward.safetensors")
    cameras = Cameras(*(golden.get(key) for key in ("intrinsics_normalized", "camera_to_reference", "camera_scalars")))
    text = Text(golden["text_tokens"], golden["text_pooled"])
    grid = tuple(side // 2 for side in golden["latents"].shape[-2:])
    inputs = DenoiserInputs(text, golden["layout"] / 255, cameras, golden["crossview_mask"], grid)
    return load_denoiser(config, folder / "model.pth", dtype=dtype).requires_grad_(False), golden, inputs


@variants
def test_forward(samples, variant):
    denoiser, golden, inputs = forward_case(samples, variant)
    item = torch.arange(len(golden["latents"]))
    cases = {
        "full": (inputs, {}),
        "no_temporal": (inputs, {"temporal": False}),
        "no_crossview": (inputs, {"crossview": False}),
        "no_mask": (replace(inputs, view_mask=None), {}),
        "no_layout": (replace(inputs, layout=None), {}),
        "per_item": (inputs, {"temporal": item != 0, "crossview": item != 1}),
    }
    assert {f"output.{case}" for case in cases} == {key for key in golden if key.startswith("output.")}
    for case, (given, switches) in cases.items():
        # The blocks run differently with and without gradients.
        for training in (False, True):
            with torch.set_grad_enabled(training):
                output = denoiser(golden["latents"], golden["timesteps"], given, **switches)
            assert_within(case, output, golden[f"output.{case}"], FORWARD)


@variants
@torch.no_grad()
def test_intermediate_values(samples, variant):
    denoiser, golden, inputs = forward_case(samples, variant)
    prepared = denoiser.prepare(inputs)
    taps = {"camera": prepared.camera} | {f"adapter_{i}": feature for i, feature in enumerate(prepared.layout)}
    denoiser.pos_embed.register_forward_hook(lambda _, __, out: taps.update(patches=out))
    denoiser.transformer_blocks[0].register_forward_hook(
        lambda _, args, out: taps.update(conditioning=args[2], joint_0_text=out[0], joint_0_image=out[1])
    )
    denoiser.time_mixers[0].register_forward_hook(lambda _, __, out: taps.update(temporal_0=out))
    denoiser.view_mixers[0].register_forward_hook(lambda _, __, out: taps.update(crossview_0=out))
    denoiser(golden["latents"], golden["timesteps"], prepared)
    for key in [key for key in golden if key.startswith("tap.")]:
        assert_within(key, taps[key.removeprefix("tap.")], golden[key], FORWARD)


@variants
@torch.no_grad()
def test_forward_from_raw_cameras(samples, variant):
    denoiser, golden, inputs = forward_case(samples, variant)
    clips = []
    for item in range(len(golden["latents"])):
        arrays = {key: value[item].numpy() for key, value in golden.items()}
        clips.append(goldens.golden_conditions(arrays, arrays["layout"], (), arrays.get("fps", 10)))
    output = denoiser(golden["latents"], golden["timesteps"], replace(inputs, cameras=batch_cameras(clips)))
    assert_within("output", output, golden["output.full"], FORWARD_FROM_POSES[variant])


@variants
@torch.no_grad()
def test_forward_in_half_precision(samples, variant):
    denoiser, golden, inputs = forward_case(samples, variant, torch.float16)
    # Rounding moves the reference's own output by about 1e-2, and a structural error by 0.5 or more.
    assert_within("output", denoiser(golden["latents"], golden["timesteps"], inputs), golden["output.full"], 5e-2)


def test_base_folder(samples):
    folder = samples / "reference" / "sd3_base"
    golden = load_file(samples / "reference" / "base_checks.safetensors")
    prompts = goldens.read_json(samples / "reference" / "base_checks.json")["prompts"]
    text_encoder, autoencoder = sd3.SD3TextEncoder(folder), sd3.SD3Autoencoder(folder)
    for name, ids in zip(("clip_l", "clip_g", "t5"), text_encoder.tokenize(prompts), strict=True):
        assert torch.equal(ids, golden[f"ids.{name}"])
    for key, value in zip(("text_tokens", "text_pooled"), text_encoder.encode(prompts), strict=True):
        assert_within(key, value, golden[key], FORWARD)

    image, vae = golden["image"] / 127.5 - 1, goldens.read_json(folder / "vae" / "config.json")
    latents = (golden["vae_mean"] - vae["shift_factor"]) * vae["scaling_factor"]
    assert_within("vae_mean", autoencoder.encode(image), latents, FORWARD)
    assert_within("vae_logvar", autoencoder.vae.encode(image).latent_dist.logvar, golden["vae_logvar"], FORWARD)
    assert_within("vae_decoded", autoencoder.decode(latents), golden["vae_decoded"], FORWARD)

    shift = sd3.read_shift(folder)
    for key in [key for key in golden if key.startswith("sigmas.")]:
        steps = key.removeprefix("sigmas.")
        sigmas = training_sigmas(shift) if steps == "training" else torch.tensor(sampling_sigmas(shift, int(steps)))
        assert_within(key, sigmas, golden[key], 0)


def record_calls(model):
    """Lists the timesteps [T] and the velocity of the frames being made in each call of the denoiser."""
    calls, velocity = [], model.denoiser.velocity

    def recorded(image, conditioning, latents, timesteps, given):
        result = velocity(image, conditioning, latents, timesteps, given)
        calls.append((timesteps.expand(latents.shape[:3])[0, :, 0], result[0]))
        return result

    model.denoiser.velocity = recorded
    return calls


def check_calls(calls, golden, held, limit):
    """We call the conditional branch first, and compute nothing for the `held` frames of each window."""
    expected = golden["timesteps"].flatten(0, -2)
    timesteps = torch.stack([functional.pad(made, (expected.shape[1] - len(made), 0)) for made, _ in calls[::2]])
    assert_within("timesteps", timesteps / 1000, expected / 1000, 1e-7)
    first = golden["first_velocity"].reshape(2, -1, *calls[0][1].shape[1:])[:, held:]
    assert_within("first velocity", torch.stack([calls[1][1], calls[0][1]]), first, limit)


def check_video(samples, folder, variant, run):
    settings = goldens.golden_config(samples, variant)["runs"][run]
    golden = load_file(samples / "reference" / variant / settings["file"])
    model = generator.load(goldens.write_golden_model(samples, variant, folder, run), "cpu")
    first = settings["first_output_frame"]
    clip = goldens.golden_clip(samples).window(0, first + settings["output_frames"])
    reference = None
    if settings["starts_from_reference_images"]:
        reference = goldens.clip_arrays(samples)["reference_images"].transpose(0, 1, 3, 4, 2)

    calls = record_calls(model)
    windows = list(model.windows(clip, seed=settings["noise_seed"], reference=reference))
    check_calls(calls, golden, first, FORWARD_FROM_POSES[variant])
    assert_within("latents", torch.stack([w.latents for w in windows]), golden["latents"], VIDEO_LATENTS[variant])
    decoded = model.autoencoder.decode(torch.cat([w.latents[w.span.held :] for w in windows]).flatten(0, 1))
    assert_within("frames", (decoded / 2 + 0.5).clamp(0, 1), golden["frames"], FRAMES)

    video = model.generate(clip, settings["noise_seed"], reference=reference)
    as_bytes = torch.from_numpy(video[first:]).permute(0, 1, 4, 2, 3)
    assert_within("frames rounded to bytes", as_bytes / 255, golden["frames"], FRAMES + 0.5 / 255)
    if reference is not None:
        np.testing.assert_array_equal(video[:first], reference)


def check_queue_video(samples, folder, variant, run):
    settings = goldens.golden_config(samples, variant)["runs"][run]
    golden = load_file(samples / "reference" / variant / settings["file"])
    model = generator.load(goldens.write_golden_model(samples, variant, folder, run), "cpu")
    clip = goldens.golden_clip(samples).window(0, settings["output_frames"])
    clip = take_views(clip, np.arange(len(settings["views"])))
    if settings["uses_crossview_mask"]:
        np.testing.assert_array_equal(view_mask(clip), golden["crossview_mask"])

    calls, latents, decode = record_calls(model), [], model.autoencoder.decode
    model.autoencoder.decode = lambda given: latents.append(given) or decode(given)
    video = model.generate(clip, settings["noise_seed"])
    check_calls(calls, golden, 0, FORWARD)
    assert_within("latents", torch.cat(latents), golden["latents"], VIDEO_LATENTS[variant])
    # These runs store no frames, so the pictures are compared with the decoded golden latents.
    frames = (decode(golden["latents"].flatten(0, 1)) / 2 + 0.5).clamp(0, 1)
    as_bytes = torch.from_numpy(video).permute(0, 1, 4, 2, 3)
    assert_within("frames rounded to bytes", as_bytes / 255, frames, FRAMES + 0.5 / 255)


@variants
def test_video(samples, tmp_path, variant):
    if variant == "streaming":
        check_queue_video(samples, tmp_path, variant, "with_mask")
    else:
        check_video(samples, tmp_path, variant, "no_reference")


@pytest.mark.parametrize("variant", ["streaming"])
def test_video_without_a_view_mask(samples, tmp_path, variant):
    check_queue_video(samples, tmp_path, variant, "no_mask")


@pytest.mark.parametrize("variant", ["unimlvg"])
def test_video_from_reference_frames(samples, tmp_path, variant):
    check_video(samples, tmp_path, variant, "with_reference")


@pytest.mark.parametrize("variant", ["unimlvg"])
def test_training_step(samples, tmp_path, variant):
    settings = goldens.golden_config(samples, variant)["runs"]["train_step"]
    golden = load_file(samples / "reference" / variant / settings["file"])
    model = generator.load(goldens.write_golden_model(samples, variant, tmp_path), "cpu")
    clip = goldens.golden_clip(samples)
    clips = [clip.window(start, start + settings["frames"]) for start in settings["clip_start_frames"]]
    given = ("sigma", "noise", "is_reference", "keep_text", "keep_boxes", "keep_map", "keep_cameras")
    draw = Draw(temporal=~golden["disable_temporal"], **{key: golden[key] for key in given})
    batch = make_batch(clips, golden["clean_latents"], model.text_encoder)
    result = step_loss(model.denoiser.requires_grad_(True), batch, draw, model.config.sampling.empty_layout)
    result.loss.backward()

    assert_within("timesteps", result.timesteps / 1000, golden["timesteps"] / 1000, 1e-7)
    assert_within("velocity", result.velocity, golden["velocity"], FORWARD_FROM_POSES[variant])
    assert_within("loss", result.loss, golden["loss"], TRAINING)
    for key in [key for key in golden if key.startswith("grad.")]:
        assert_within(key, model.denoiser.get_parameter(key.removeprefix("grad.")).grad, golden[key], TRAINING)
    norm = torch.nn.utils.get_total_norm([p.grad for p in model.denoiser.parameters() if p.grad is not None])
    assert_within("gradient norm", norm, torch.tensor(settings["gradient_norm"]), TRAINING)


@variants
def test_full_size_model(samples, variant):
    manifest = goldens.read_json(samples / "reference" / "manifests" / f"{variant}.json")
    config, inference = find_model(variant), manifest["inference"]
    with torch.device("meta"):
        denoiser = Denoiser(config.denoiser)
    assert {key: list(value.shape) for key, value in denoiser.state_dict().items()} == manifest["state_dict"]
    assert sum(parameter.numel() for parameter in denoiser.parameters()) == manifest["parameter_count"]
    # The keys do not show which joint blocks the extra ones follow.
    assert config.denoiser == goldens.denoiser_config(manifest["architecture"])
    assert (config.checkpoint.repo, config.checkpoint.file) == (manifest["checkpoint_repo"], manifest["checkpoint"])
    assert config.base.repo == manifest["base_model"]
    assert config.size == (inference["width"], inference["height"])
    assert set(config.trained.sizes) == {(w, h) for h, w in inference["training_sizes_hw"]} | {config.size}
    assert list(config.trained.fps) == inference["training_fps"]
    assert config.sampling == SamplingConfig(**goldens.sampling_settings(inference))


def test_view_mask_of_the_clip(samples):
    mask = view_mask(goldens.golden_clip(samples))
    np.testing.assert_array_equal(mask, goldens.clip_arrays(samples)["crossview_mask"])
