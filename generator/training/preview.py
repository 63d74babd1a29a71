"""A training clip generated from its conditions alone, beside the real one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.distributed.fsdp import FSDPModule

from generator.model.depth import for_denoiser
from generator.sampling.flow import denoise_batch
from generator.sampling.pixels import decode_frames
from generator.training.data import Clip
from generator.training.economy import autocast
from generator.training.networks import Networks
from generator.training.recipe import Recipe
from generator.training.step import Batch
from generator.views import view_order


@dataclass(frozen=True, eq=False)
class Preview:
    frames: NDArray[np.uint8]
    """[T, rows * H, V * W, 3]: the real pictures, any layout and points, and the generated pictures."""
    fps: float


@torch.no_grad()
def make_preview(
    recipe: Recipe, networks: Networks, model: nn.Module, clip: Clip, make_batch: Callable[[], Batch]
) -> Preview:
    """`model` holds the denoiser, and the batch holds `clip` alone. The noise is the same each time."""
    sampling, device = recipe.model.sampling, networks.denoiser.device
    with _gathered(model), torch.compiler.set_stance("force_eager"), autocast(device, recipe.precision):
        batch = make_batch()
        noise = torch.randn(batch.clean.shape, generator=torch.Generator().manual_seed(recipe.seed)).to(device)
        latents = denoise_batch(networks.denoiser, batch.inputs, batch.empty_text, sampling, noise, networks.shift)
    # A picture that overflowed is no reason to end the run.
    rows = [
        clip.images[:, view_order(clip.conditions)],
        decode_frames(for_denoiser(networks.autoencoder, recipe.model.denoiser), latents[0].nan_to_num(0, 0, 0)),
    ]
    if (layout := batch.inputs.layout) is not None:
        boxes, map, *points = layout[0].split(3, dim=2)
        shown = [torch.maximum(boxes, map), *points[:1]]
        rows[1:1] = [(image.movedim(2, -1) * 255).round().to("cpu", torch.uint8).numpy() for image in shown]
    return Preview(np.concatenate([np.concatenate(row.swapaxes(0, 1), axis=2) for row in rows], 1), clip.conditions.fps)


@contextmanager
def _gathered(model: nn.Module) -> Iterator[None]:
    """FSDP gathers the weights outside the blocks when `model` is called, which sampling does not do."""
    if isinstance(model, FSDPModule):
        model.unshard()
    yield
    if isinstance(model, FSDPModule):
        model.reshard()
