"""Gives fitted Gaussians their language field."""

from collections.abc import Mapping

import torch
from torch.nn.functional import interpolate
from tqdm import tqdm

from bridge.reconstruction.choosing import Shot, evenly
from bridge.scene import Rig
from bridge.sources.footage import read_pictures
from generator.errors import InputError
from generator.gaussians import Gaussians, render
from generator.gaussians.autoencoder import Autoencoder
from generator.gaussians.completion import pooled
from generator.gaussians.embedding import RegionEmbedder
from generator.gaussians.language import fit_codes
from generator.gaussians.regions import regions
from generator.gaussians.settings import LanguageConfig
from generator.gaussians.target import Target

_REGION_GRID = 224
"""About so many pixels across are cut into regions."""


class LanguageFitter:
    """Loads the model at once, so that a missing one is known before the fit."""

    def __init__(self, config: LanguageConfig, device: torch.device) -> None:
        self.config = config
        try:
            self._embedder = RegionEmbedder(config.model, device)
        except InputError as error:
            raise InputError(f"{error.cause} (--no-language needs no model)", error.file) from error

    def fit(
        self, gaussians: Gaussians, targets: Mapping[Shot, Target], rig: Rig, seed: int, progress: bool
    ) -> tuple[Gaussians, Autoencoder]:
        frames = sorted({shot.frame for shot in targets})
        chosen = {frames[rank] for rank in evenly(len(frames), self.config.frames)}
        shots = [shot for shot in targets if shot.frame in chosen]
        cuts, features = [], []
        for shot in tqdm(shots, "regions", unit="picture", disable=not progress):
            camera = rig.cameras[shot.view]
            sizes = [self._embedder.picture_size(tiles, camera.width / camera.height) for tiles in self.config.tiles]
            cuts.append(self._regions(gaussians, targets[shot]))
            features.append(self._embedder.embed(read_pictures([shot.picture], max(sizes))[0], cuts[-1], sizes))
        autoencoder = Autoencoder.fitted(torch.cat(features), self.config.autoencoder_steps, seed, progress)
        codes = [autoencoder.encode(rows)[cut] for rows, cut in zip(features, cuts, strict=True)]
        return fit_codes(gaussians, [targets[shot] for shot in shots], codes, seed, progress), autoencoder

    def _regions(self, gaussians: Gaussians, target: Target) -> torch.Tensor:
        """[H, W]."""
        drawn = render(gaussians.placed(target.origin_from_body.to(gaussians.means.device)), target.camera)
        step = max(target.camera.size[0] // _REGION_GRID, 1)
        color, closeness = pooled(target.color, step), pooled(drawn.closeness.cpu()[..., None], step)[..., 0]
        cut = regions(color, closeness, min(self.config.regions, *closeness.shape))
        return interpolate(cut[None, None].float(), target.closeness.shape, mode="nearest-exact")[0, 0].long()
