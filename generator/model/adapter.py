"""The layout adapter: box and map images become features that are added to the image tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from generator.model.config import AdapterConfig
from generator.model.inputs import LAYOUT_CHANNELS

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

    def forward(self, layout: Tensor) -> tuple[Tensor, ...]:
        """[..., 6, H, W] in 0..1 to one [..., h * w, width] for each stage."""
        images = layout.flatten(0, -4)
        chunk = max(1, _CHUNK_PIXELS // (layout.shape[-2] * layout.shape[-1]))
        chunks = [self._features(part) for part in images.split(chunk)]
        return tuple(torch.cat(stage).unflatten(0, layout.shape[:-3]) for stage in zip(*chunks, strict=True))

    def _features(self, images: Tensor) -> list[Tensor]:
        x = functional.pixel_unshuffle(images.to(next(self.parameters()).dtype), self.config.unshuffle)
        if self.config.pool > 1:
            x = functional.avg_pool2d(x, self.config.pool)
        features = []
        for stage, tap in zip(self.body, self.zero_convs, strict=True):
            x = stage(x)
            features.append(tap(x).flatten(2).transpose(1, 2))
        return features
