"""The layout adapter: box and map images become features that are added to the image tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from generator.conditions import POINT_CHANNELS
from generator.model.config import PATCH, TOKEN_STRIDE, AdapterConfig, PointsConfig
from generator.model.depth import centered
from generator.model.inputs import LAYOUT_CHANNELS
from generator.model.pictures import picture_encoder

_CHUNK_PIXELS = 24 * 448 * 256


class _ResidualUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.block1 = nn.Conv2d(width, width, 3, padding=1)
        self.block2 = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.block2(functional.relu(self.block1(x)))


class _Stage(nn.Module):
    def __init__(self, in_conv: nn.Module, width: int, units: int) -> None:
        super().__init__()
        self.in_conv = in_conv
        self.resnets = nn.Sequential(*(_ResidualUnit(width) for _ in range(units)))

    def forward(self, x: Tensor) -> Tensor:
        return self.resnets(self.in_conv(x))


class _PointBranch(nn.Module):
    """Brings colour and depth close to the form of the latents, so that passing them on is quick to learn."""

    def __init__(self, config: PointsConfig, width: int) -> None:
        super().__init__()
        self.encoder = picture_encoder(config.width, config.channels)
        first = nn.Conv2d(config.channels * PATCH**2 + (POINT_CHANNELS - 3) * (TOKEN_STRIDE // 2) ** 2, width, 1)
        self.stage, self.tap = _Stage(first, width, 1), nn.Conv2d(width, width, 1)
        nn.init.orthogonal_(first.weight)
        for parameter in self.tap.parameters():
            nn.init.zeros_(parameter)

    def forward(self, points: Tensor) -> Tensor:
        color = functional.pixel_unshuffle(self.encoder(2 * points[:, :3] - 1), PATCH)
        depth, support = functional.avg_pool2d(points[:, 3:], 2).split(1, dim=1)
        rest = functional.pixel_unshuffle(torch.cat([centered(depth), support - 0.5], dim=1), TOKEN_STRIDE // 2)
        return self.tap(self.stage(torch.cat([color, rest], dim=1)))


class LayoutAdapter(nn.Module):
    """Stages in series, each tapped by a convolution that starts at zero."""

    def __init__(self, config: AdapterConfig, width: int) -> None:
        super().__init__()
        self.config = config
        first = nn.Conv2d(LAYOUT_CHANNELS * config.unshuffle**2, width, 1)
        self.body = nn.ModuleList(
            _Stage(nn.Identity() if index else first, width, config.residual_units) for index in range(config.stages)
        )
        self.zero_convs = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in range(config.stages))
        for parameter in self.zero_convs.parameters():
            nn.init.zeros_(parameter)
        self.points = config.points and _PointBranch(config.points, width)

    def forward(self, layout: Tensor) -> tuple[Tensor, ...]:
        """[..., 6, H, W] in 0..1, or 11 channels with points, to one [..., h * w, width] for each stage."""
        images = layout.flatten(0, -4)
        chunk = max(1, _CHUNK_PIXELS // (layout.shape[-2] * layout.shape[-1]))
        chunks = [self._features(part) for part in images.split(chunk)]
        return tuple(torch.cat(stage).unflatten(0, layout.shape[:-3]) for stage in zip(*chunks, strict=True))

    def _features(self, images: Tensor) -> list[Tensor]:
        images = images.to(next(self.parameters()).dtype)
        # A pixel unshuffle that leaves the channels last in memory, where convolutions are quickest.
        side = self.config.unshuffle
        cells = images[:, :LAYOUT_CHANNELS].unflatten(3, (-1, side)).unflatten(2, (-1, side))
        x = cells.permute(0, 2, 4, 1, 3, 5).flatten(3).permute(0, 3, 1, 2)
        if self.config.pool > 1:
            x = functional.avg_pool2d(x, self.config.pool)
        features = []
        for stage, tap in zip(self.body, self.zero_convs, strict=True):
            x = stage(x)
            features.append(tap(x).flatten(2).transpose(1, 2))
        if self.points:
            features[0] = features[0] + self.points(images[:, LAYOUT_CHANNELS:]).flatten(2).transpose(1, 2)
        return features
