"""A small convolutional autoencoder that does all its work at a quarter of the picture's size or less."""

import torch
from torch import Tensor, nn

from generator.draft.config import AutoencoderConfig
from generator.model.config import LATENT_STRIDE

_CHUNK_IMAGES = 12


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    # Zero padding would tell the network where the border is, and what it learns on crops would fail on pictures.
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate")


class _Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(_conv(width, width), nn.SiLU(), _conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class DraftAutoencoder(nn.Module):
    """Satisfies `generator.parts.Autoencoder`."""

    def __init__(self, config: AutoencoderConfig) -> None:
        super().__init__()
        width, fine, channels = config.width, config.width // 2, config.latent_channels
        self.encoder = nn.Sequential(
            nn.Conv2d(3, width, LATENT_STRIDE, stride=LATENT_STRIDE),
            _Residual(width),
            nn.Conv2d(width, channels, 1),
        )
        self.decoder = nn.Sequential(
            _conv(channels, width),
            *(_Residual(width) for _ in range(config.blocks)),
            nn.Conv2d(width, 4 * fine, 1),
            nn.PixelShuffle(2),
            *(_Residual(fine) for _ in range(config.blocks)),
            _conv(fine, 3 * (LATENT_STRIDE // 2) ** 2),
            nn.PixelShuffle(LATENT_STRIDE // 2),
        )

    def encode(self, images: Tensor) -> Tensor:
        return self._in_chunks(self.encoder, images)

    def decode(self, latents: Tensor) -> Tensor:
        return self._in_chunks(self.decoder, latents)

    def _in_chunks(self, half: nn.Module, x: Tensor) -> Tensor:
        weight = next(half.parameters())
        x = x.to(weight.device, weight.dtype, memory_format=torch.channels_last)
        return torch.cat([half(chunk) for chunk in x.split(_CHUNK_IMAGES)]).float().contiguous()
