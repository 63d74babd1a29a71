"""The adapter's branch for projected points."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from generator.model.config import LATENT_STRIDE, PATCH, TOKEN_STRIDE, PointsConfig
from generator.model.depth import centered, depth_cells
from generator.model.pictures import AdapterStage, picture_encoder

_CELLS = PATCH * PATCH
_OPEN_LOGIT, _COVERED_LOGIT = 2.0, -3.0
"""Of the denoiser's share in a cell's colour before training: where no point is near, and where all pixels have one."""
_TRUST_IN_DEPTH = 0.9
"""How much of a correction is held back where depth was measured, which is more exact than a small network."""


class PointBranch(nn.Module):
    """Brings colour and depth close to the form of the latents, so that passing them on is quick to learn."""

    def __init__(self, config: PointsConfig, width: int, depth_channels: int) -> None:
        super().__init__()
        self._depth_channels = depth_channels
        self.encoder = picture_encoder(config.width, config.channels)
        first = nn.Conv2d(config.channels * _CELLS + 2 * (TOKEN_STRIDE // 2) ** 2, width, 1)
        self.stage, self.tap = AdapterStage(first, width, 1), nn.Conv2d(width, width, 1)
        self.gate = nn.Linear(width, _CELLS) if config.blend else None
        nn.init.orthogonal_(first.weight)
        for parameter in (*self.tap.parameters(), *(self.gate.parameters() if self.gate else ())):
            nn.init.zeros_(parameter)

    def forward(self, points: Tensor) -> list[Tensor]:
        """From [N, 5, H, W] in 0..1: features [N, h * w, width], and with a gate what `blend` takes as `own`."""
        color, (code, support) = self.encoder(2 * points[:, :3] - 1), points[:, 3:].split(1, dim=1)
        rest = functional.avg_pool2d(torch.cat([centered(code), support - 0.5], dim=1), 2)
        parts = functional.pixel_unshuffle(color, PATCH), functional.pixel_unshuffle(rest, TOKEN_STRIDE // 2)
        features = self.tap(self.stage(torch.cat(parts, dim=1))).flatten(2).transpose(1, 2)
        if self.gate is None:
            return [features]
        own = [color, functional.avg_pool2d((support > 0).to(support.dtype), LATENT_STRIDE)]
        if self._depth_channels:
            measured = ((support > 0) & (code > 0)).to(code.dtype)
            own += [depth_cells(plane, self._depth_channels) for plane in (centered(code), measured)]
        cells = functional.pixel_unshuffle(torch.cat(own, dim=1), PATCH)
        return [features, cells.flatten(2).unflatten(1, (-1, _CELLS)).permute(0, 3, 2, 1)]

    def blend(self, patches: Tensor, tokens: Tensor, own: Tensor) -> Tensor:
        """The clean latents: the points' colour mixed with the denoiser's, and their depth corrected by the denoiser's.

        `patches` [N, h * w, 4 * C] are what it made of `tokens`. `own` [N, h * w, 4, ...] has for each cell the points'
        colour latents, the share of it that they cover, their depth latents, and how much of each was measured.
        """
        assert self.gate is not None
        made, depths = patches.unflatten(-1, (_CELLS, -1)), self._depth_channels
        colors = made.shape[-1] - depths
        color, covered, depth, measured = own.float().split([colors, 1, depths, depths], dim=-1)
        share = (self.gate(tokens)[..., None] + _OPEN_LOGIT + (_COVERED_LOGIT - _OPEN_LOGIT) * covered).sigmoid()
        depth = depth + (1 - _TRUST_IN_DEPTH * measured) * made[..., colors:]
        return torch.cat([color + share * (made[..., :colors] - color), depth], dim=-1).flatten(-2)
