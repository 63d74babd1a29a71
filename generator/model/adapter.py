"""The layout adapter: box and map images become features that are added to the image tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from generator.model.config import AdapterConfig
from generator.model.inputs import LAYOUT_CHANNELS
from generator.model.pictures import AdapterStage
from generator.model.points import PointBranch

_CHUNK_PIXELS = 24 * 448 * 256


class LayoutAdapter(nn.Module):
    """Stages in series, each tapped by a convolution that starts at zero."""

    def __init__(self, config: AdapterConfig, width: int, depth_channels: int = 0) -> None:
        super().__init__()
        self.config = config
        first = nn.Conv2d(LAYOUT_CHANNELS * config.unshuffle**2, width, 1)
        self.body = nn.ModuleList(
            AdapterStage(nn.Identity() if index else first, width, config.residual_units)
            for index in range(config.stages)
        )
        self.zero_convs = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in range(config.stages))
        for parameter in self.zero_convs.parameters():
            nn.init.zeros_(parameter)
        self.points = config.points and PointBranch(config.points, width, depth_channels)

    def forward(self, layout: Tensor) -> tuple[Tensor, ...]:
        """[..., 6, H, W] in 0..1, or 11 channels with points, to one [..., h * w, width] for each stage.

        With `points.blend`, the points' own latents follow.
        """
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
            added, *own = self.points(images[:, LAYOUT_CHANNELS:])
            return [features[0] + added, *features[1:], *own]
        return features
