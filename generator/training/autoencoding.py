"""A stage that trains the draft autoencoder on crops of stills."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from generator.draft.autoencoder import DraftAutoencoder
from generator.training.data import Clip, ClipSource, Key
from generator.training.objective import NOISE, PLAN, make_streams, random_for, stage_key
from generator.training.processes import Processes
from generator.training.recipe import Recipe
from generator.training.stage_config import AutoencoderStage
from generator.training.streams import Plan

_CROPS_PER_IMAGE = 6
_POWER_WEIGHT = 0.02
_CROWDED = 0.7
"""The mean brightness of the box image over a distant vehicle. A lone line gives about a third of it."""


class Autoencoding:
    """An `Objective`."""

    def __init__(
        self,
        recipe: Recipe,
        stage: AutoencoderStage,
        sources: Mapping[str, ClipSource],
        network: DraftAutoencoder,
        processes: Processes,
    ) -> None:
        self._share = processes.share(stage.batch)
        self.blocks: list[nn.Module] = []
        self._key, self._batch = stage_key(recipe, stage), stage.batch
        self.model: nn.Module = _Loss(network, stage)
        shape = stage.batch * _CROPS_PER_IMAGE, 1, 1
        self.streams = make_streams(recipe, stage, sources, [shape], partial(_crops, stage.crop))
        weights = list(recipe.weights_of(stage).values())
        self.plan = Plan((*self._key, PLAN), stage.schedule.steps, [stage.batch], [1], weights)

    def share(self, step: int) -> slice:
        return slice(self._share.start, self._share.stop)

    def passes(self, step: int, items: list[NDArray[np.uint8]]) -> list[tuple[float, Any]]:
        return [(len(items) / self._batch, (np.stack(items), random_for(*self._key, NOISE, step, self._share.start)))]

    def preview(self) -> None:
        return None

    def takes_muon(self, name: str) -> bool:
        return True


def _crops(side: int, clips: list[Clip], key: Key) -> list[NDArray[np.uint8]]:
    """Each [side, side, 4]: a still's RGB, then the brightness of its box image."""
    images = [np.dstack([c.images[0, 0], c.conditions.layout[0, 0, :3].max(axis=0) * c.has_boxes]) for c in clips]
    images *= _CROPS_PER_IMAGE
    corners = np.random.default_rng(key).integers(np.array(images[0].shape[:2]) - side + 1, size=(len(images), 2))
    return [image[y : y + side, x : x + side] for image, (y, x) in zip(images, corners, strict=True)]


class _Loss(nn.Module):
    def __init__(self, autoencoder: DraftAutoencoder, stage: AutoencoderStage) -> None:
        super().__init__()
        self.autoencoder, self._stage = autoencoder, stage

    def forward(self, given: tuple[NDArray[np.uint8], torch.Generator]) -> Tensor:
        (crops, random), device = given, next(self.parameters()).device
        images, lines = (torch.from_numpy(crops).to(device).permute(0, 3, 1, 2) / 127.5 - 1).split(3, dim=1)
        crowding = nn.functional.avg_pool2d((lines + 1) / 2, 5, stride=1, padding=2)
        weight = 1 + (self._stage.box_weight - 1) * (crowding / _CROWDED).clamp(max=1) ** 8
        latents = self.autoencoder.encoder(images).float()
        noise = torch.randn(latents.shape, generator=random).to(device)
        error = self.autoencoder.decoder(latents + self._stage.latent_noise * noise).float() - images
        # The absolute error keeps flat areas clean; the squared one keeps thin lines and distant cars.
        fidelity = (weight * error.abs()).mean() + (weight * error.square()).mean().sqrt()
        # The noise schedule assumes latents of about unit power.
        return fidelity + _POWER_WEIGHT * latents.square().mean().log().square()
