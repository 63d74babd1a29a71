"""What a round trains, in order: the autoencoder, then the denoiser with its text encoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from generator.conditions import Conditions
from generator.draft.autoencoder import DraftAutoencoder
from generator.draft.parts import DraftParts
from generator.model.denoiser import Denoiser
from generator.sampling.pixels import encode_frames
from generator.training.data import BatchStream, Clip, ClipSource, Key
from generator.training.loop import Stage
from generator.training.recipe import BatchShape, Recipe
from generator.training.step import draw_step, make_batch, step_loss

_AUTOENCODER, _DENOISER, _SHAPES = range(3)
_CROPS_PER_IMAGE = 6
_POWER_WEIGHT = 0.02
_CROWDED = 0.7
"""The mean brightness of the box image over a distant vehicle. A lone line gives about a third of it."""


def _signed(images: NDArray[np.uint8], device: torch.device) -> Tensor:
    """Bytes [N, H, W, 3] as [N, 3, H, W] in -1..1."""
    return torch.from_numpy(images).to(device).permute(0, 3, 1, 2) / 127.5 - 1


def _random_for(*key: int) -> torch.Generator:
    return torch.Generator().manual_seed(int(np.random.default_rng(key).integers(2**63)))


def _settings(recipe: Recipe, number: int, stage: str) -> dict[str, Any]:
    """All that a stage's weights depend on, but for its own number of steps, so that a run can be lengthened."""
    model, rounds = {"size", "denoiser"}, dict.fromkeys(range(number + 1), True)
    include: dict[str, Any] = {"model": model, "parts": True, "data": True, "seed": True, "rounds": rounds}
    settings = recipe.model_dump(mode="json", include=include)
    del settings["rounds"][-1][stage]["schedule"]["steps"]
    if stage == "autoencoder":
        del settings["rounds"][-1]["denoiser"]
    return settings


def _with_box_lines(clip: Clip) -> NDArray[np.uint8]:
    """[H, W, 4]: a still's RGB, then the brightness of its box image."""
    return np.dstack([clip.images[0, 0], clip.conditions.layout[0, 0, :3].max(axis=0)])


def autoencoder_stage(recipe: Recipe, number: int, source: ClipSource, model: DraftAutoencoder) -> Stage:
    """Of the round with that number, from 0."""
    config, seed, device = recipe.rounds[number].autoencoder, recipe.seed + number, next(model.parameters()).device

    def crops(key: Key) -> list[NDArray[np.uint8]]:
        random, side = np.random.default_rng(key), config.crop
        images = [_with_box_lines(clip) for clip in source.clips(key, 1, 1)] * _CROPS_PER_IMAGE
        corners = random.integers(np.array(images[0].shape[:2]) - side + 1, size=(len(images), 2))
        return [image[y : y + side, x : x + side] for image, (y, x) in zip(images, corners, strict=True)]

    pool_batches = recipe.data.pool_batches * _CROPS_PER_IMAGE
    stream = BatchStream(crops, (seed, _AUTOENCODER), config.batch, pool_batches, recipe.data.passes)

    def loss_at(step: int) -> Tensor:
        images, lines = _signed(np.stack(stream[step]), device).split(3, dim=1)
        crowding = nn.functional.avg_pool2d((lines + 1) / 2, 5, stride=1, padding=2)
        weight = 1 + (config.box_weight - 1) * (crowding / _CROWDED).clamp(max=1) ** 8
        with torch.set_grad_enabled(not config.decoder_only):
            latents = model.encoder(images).float()
        noise = torch.randn(latents.shape, generator=_random_for(seed, _AUTOENCODER, step)).to(device)
        error = model.decoder(latents + config.latent_noise * noise).float() - images
        # The absolute error keeps flat areas clean; the squared one keeps thin lines and distant cars.
        fidelity = (weight * error.abs()).mean() + (weight * error.square()).mean().sqrt()
        # The noise schedule assumes latents of about unit power.
        return fidelity + _POWER_WEIGHT * latents.square().mean().log().square()

    return Stage(f"autoencoder-{number + 1}", model, config.schedule, loss_at, _settings(recipe, number, "autoencoder"))


def denoiser_stage(recipe: Recipe, number: int, source: ClipSource, denoiser: Denoiser, parts: DraftParts) -> Stage:
    """Of the round with that number, from 0."""
    config, seed, data = recipe.rounds[number].denoiser, recipe.seed + number, recipe.data
    assert config is not None

    def encoded(shape: BatchShape, key: Key) -> list[tuple[Conditions, Tensor]]:
        clips = source.clips(key, shape.frames, shape.views)
        latents = encode_frames(parts.autoencoder, np.concatenate([clip.images for clip in clips]), denoiser.device)
        return [(clip.conditions, x) for clip, x in zip(clips, latents.split(shape.frames), strict=True)]

    streams = [
        BatchStream(partial(encoded, shape), (seed, _DENOISER, rank), shape.clips, data.pool_batches, data.passes)
        for rank, shape in enumerate(config.batches)
    ]
    weights = np.array([shape.weight for shape in config.batches])
    ranks = np.random.default_rng([seed, _SHAPES]).choice(
        len(weights), config.schedule.steps, p=weights / weights.sum()
    )

    def loss_at(step: int) -> Tensor:
        clips, latents = zip(*streams[ranks[step]][int(np.count_nonzero(ranks[:step] == ranks[step]))], strict=True)
        batch = make_batch(clips, latents, parts.text)
        draw = draw_step(config.step, batch.clean, _random_for(seed, _DENOISER, step))
        box_weight = config.box_weight if step >= config.box_weight_from else 1.0
        with _attention_for(denoiser.device):
            return step_loss(denoiser, batch, draw, recipe.model.sampling.empty_layout, box_weight).loss

    settings = _settings(recipe, number, "denoiser")
    model = nn.ModuleDict({"denoiser": denoiser, "text": parts.text})
    return Stage(f"denoiser-{number + 1}", model, config.schedule, loss_at, settings, _sees_every_token)


@contextmanager
def _attention_for(device: torch.device) -> Iterator[None]:
    """On a CPU, plain half-precision matrix products train several times faster than the fused attention kernel."""
    if device.type != "cpu":
        yield
        return
    before = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(before)


def _sees_every_token(name: str) -> bool:
    """Weights that see only the text, the time or an index get gradients of low rank, on which Muon is wasted."""
    return not any(part in name for part in ("text", "add_", "norm", "pos_embeds"))
