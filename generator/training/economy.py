"""Ways to train the denoiser faster or in less memory, none of which changes what is computed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from generator.training.networks import Networks
from generator.training.recipe import Recipe
from generator.training.stage_config import DenoiserStage

_COMPILATIONS_PER_SHAPE = 32
"""One for each kind of block, number of cameras and size of a pass."""


def economise(recipe: Recipe, networks: Networks, sharded: bool) -> None:
    """After the stage's frozen weights are settled."""
    if recipe.precision != "float32" and not sharded:
        _halve_frozen(networks.denoiser, getattr(torch, recipe.precision))
    if recipe.gradient_checkpointing:
        for block in (*networks.blocks(), *networks.denoiser.condition_image_adapter.body):
            # On the instance, not in a wrapper, so that the weights keep their names.
            block.forward = partial(checkpoint, block.forward, use_reentrant=False)
    if recipe.compile:
        # Block by block: the blocks share their compiled code, and all batch shapes with as many images do too.
        for block in networks.blocks():
            block.compile(dynamic=False)
        shapes = sum(len(stage.batches) for stage in recipe.stages if isinstance(stage, DenoiserStage))
        config = torch._dynamo.config
        config.recompile_limit = max(config.recompile_limit, _COMPILATIONS_PER_SHAPE * shapes)


def _halve_frozen(denoiser: nn.Module, dtype: torch.dtype) -> None:
    """Autocast would round these weights in every pass, so they may as well be kept that way."""
    for module in denoiser.modules():
        if isinstance(module, nn.Linear | nn.Conv2d) and not module.weight.requires_grad:
            module.to(dtype)


@contextmanager
def fastest_attention(device: torch.device, precision: str) -> Iterator[None]:
    """On a CPU, plain half-precision matrix products train several times faster than the fused attention kernel."""
    if device.type != "cpu" or precision == "float32":
        yield
        return
    before = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(before)


def autocast(device: torch.device, precision: str) -> torch.autocast:
    half = torch.float16 if precision == "float16" else torch.bfloat16
    return torch.autocast(device.type, half, enabled=precision != "float32")
