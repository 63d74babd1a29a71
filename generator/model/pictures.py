"""Small convolutional layers for pictures, which the draft autoencoder, the adapter and its branch for points share."""

from torch import Tensor, nn
from torch.nn import functional

from generator.model.config import LATENT_STRIDE


def conv(inputs: int, outputs: int) -> nn.Conv2d:
    # Zero padding would tell the network where the border is, and what it learns on crops would fail on pictures.
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate")


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(conv(width, width), nn.SiLU(), conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class _ResidualUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.block1 = nn.Conv2d(width, width, 3, padding=1)
        self.block2 = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.block2(functional.relu(self.block1(x)))


class AdapterStage(nn.Module):
    def __init__(self, in_conv: nn.Module, width: int, units: int) -> None:
        super().__init__()
        self.in_conv = in_conv
        self.resnets = nn.Sequential(*(_ResidualUnit(width) for _ in range(units)))

    def forward(self, x: Tensor) -> Tensor:
        return self.resnets(self.in_conv(x))


def picture_encoder(width: int, channels: int) -> nn.Sequential:
    """From [N, 3, H, W] in -1..1 to [N, channels, H / 8, W / 8]."""
    patches = nn.Conv2d(3, width, LATENT_STRIDE, stride=LATENT_STRIDE)
    return nn.Sequential(patches, Residual(width), nn.Conv2d(width, channels, 1))
