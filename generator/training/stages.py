"""What a recipe trains, in order: the autoencoder, then the denoiser with its text encoder."""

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
from generator.training.data import BatchStream, ClipSource, Key
from generator.training.loop import Stage
from generator.training.recipe import BatchShape, Recipe
from generator.training.step import draw_step, make_batch, step_loss

_AUTOENCODER, _DENOISER, _SHAPES = range(3)
_CROPS_PER_IMAGE = 6
_POWER_WEIGHT = 0.02


def _signed(images: NDArray[np.uint8], device: torch.device) -> Tensor:
    """Bytes [N, H, W, 3] as [N, 3, H, W] in -1..1."""
    return torch.from_numpy(images).to(device).permute(0, 3, 1, 2) / 127.5 - 1


def _random_for(*key: int) -> torch.Generator:
    return torch.Generator().manual_seed(int(np.random.default_rng(key).integers(2**63)))


def _settings(recipe: Recipe, include: dict[str, Any]) -> dict[str, Any]:
    """The denoiser's number of steps is left out, so that a run can be lengthened."""
    common = {"data": True, "autoencoder": True, "seed": True}
    return recipe.model_dump(mode="json", include=common | include, exclude={"denoiser": {"schedule": {"steps"}}})


def autoencoder_stage(recipe: Recipe, source: ClipSource, model: DraftAutoencoder) -> Stage:
    config, device = recipe.autoencoder, next(model.parameters()).device

    def crops(key: Key) -> list[NDArray[np.uint8]]:
        random, side = np.random.default_rng(key), config.crop
        images = [clip.images[0, 0] for clip in source.clips(key, 1, 1)] * _CROPS_PER_IMAGE
        corners = random.integers(np.array(images[0].shape[:2]) - side + 1, size=(len(images), 2))
        return [image[y : y + side, x : x + side] for image, (y, x) in zip(images, corners, strict=True)]

    pool_batches = recipe.data.pool_batches * _CROPS_PER_IMAGE
    stream = BatchStream(crops, (recipe.seed, _AUTOENCODER), config.batch, pool_batches, recipe.data.passes)

    def loss_at(step: int) -> Tensor:
        images = _signed(np.stack(stream[step]), device)
        latents = model.encoder(images).float()
        noise = torch.randn(latents.shape, generator=_random_for(recipe.seed, _AUTOENCODER, step)).to(device)
        error = model.decoder(latents + config.latent_noise * noise).float() - images
        # The absolute error keeps flat areas clean; the squared one keeps thin lines and distant cars.
        fidelity = error.abs().mean() + error.square().mean().sqrt()
        # The noise schedule assumes latents of about unit power.
        return fidelity + _POWER_WEIGHT * latents.square().mean().log().square()

    settings = _settings(recipe, {"model": {"size"}, "parts": {"autoencoder"}})
    return Stage("autoencoder", model, config.schedule, loss_at, settings)


def denoiser_stage(recipe: Recipe, source: ClipSource, denoiser: Denoiser, parts: DraftParts) -> Stage:
    config, data = recipe.denoiser, recipe.data

    @torch.no_grad()
    def encoded(shape: BatchShape, key: Key) -> list[tuple[Conditions, Tensor]]:
        clips = source.clips(key, shape.frames, shape.views)
        images = np.stack([clip.images for clip in clips])
        latents = parts.autoencoder.encode(_signed(images.reshape(-1, *images.shape[3:]), denoiser.device))
        return [(clip.conditions, x) for clip, x in zip(clips, latents.unflatten(0, images.shape[:3]), strict=True)]

    streams = [
        BatchStream(
            partial(encoded, shape), (recipe.seed, _DENOISER, rank), shape.clips, data.pool_batches, data.passes
        )
        for rank, shape in enumerate(config.batches)
    ]
    weights = np.array([shape.weight for shape in config.batches])
    ranks = np.random.default_rng([recipe.seed, _SHAPES]).choice(
        len(weights), config.schedule.steps, p=weights / weights.sum()
    )
    if recipe.compile:
        # Block by block: the blocks share their compiled code, and all batch shapes with as many images do too.
        for block in (
            *denoiser.transformer_blocks,
            *denoiser.temporal_transformer_blocks,
            *denoiser.crossview_transformer_blocks,
        ):
            block.compile(dynamic=False)
        torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, 8 * len(config.batches))

    def loss_at(step: int) -> Tensor:
        clips, latents = zip(*streams[ranks[step]][int(np.count_nonzero(ranks[:step] == ranks[step]))], strict=True)
        batch = make_batch(clips, latents, parts.text)
        draw = draw_step(config.step, batch.clean, _random_for(recipe.seed, _DENOISER, step))
        box_weight = config.box_weight if step >= config.box_weight_from else 1.0
        with _attention_for(denoiser.device):
            return step_loss(denoiser, batch, draw, recipe.model.sampling.empty_layout, box_weight).loss

    settings = _settings(recipe, {"model": {"size", "denoiser"}, "parts": True, "denoiser": True})
    model = nn.ModuleDict({"denoiser": denoiser, "text": parts.text})
    return Stage("denoiser", model, config.schedule, loss_at, settings, _sees_every_token)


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
