"""A small convolutional autoencoder that does all its work at a quarter of the picture's size or less."""

import torch
from torch import Tensor, nn

from generator.draft.config import AutoencoderConfig
from generator.model.config import LATENT_STRIDE
from generator.model.pictures import Residual, conv, picture_encoder

_CHUNK_IMAGES = 12


class DraftAutoencoder(nn.Module):
    """Satisfies `generator.parts.Autoencoder`."""

    def __init__(self, config: AutoencoderConfig) -> None:
        super().__init__()
        width, fine, channels = config.width, config.width // 2, config.latent_channels
        self.encoder = picture_encoder(width, channels)
        self.decoder = nn.Sequential(
            conv(channels, width),
            *(Residual(width) for _ in range(config.blocks)),
            nn.Conv2d(width, 4 * fine, 1),
            nn.PixelShuffle(2),
            *(Residual(fine) for _ in range(config.blocks)),
            conv(fine, 3 * (LATENT_STRIDE // 2) ** 2),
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
