"""The blocks' matrix products in 8-bit floats. This changes the result by more than rounding."""

import torch
from torch import Tensor, nn

_FLOAT8 = torch.float8_e4m3fn
_LARGEST = torch.finfo(_FLOAT8).max
_ALIGNMENT = 16


def _quantised(values: Tensor) -> tuple[Tensor, Tensor]:
    """8-bit values that fill their range, and the float32 scale that restores them. The scale stays on the device."""
    scale = values.abs().amax().float().clamp(min=1e-12) / _LARGEST
    return (values.float() / scale).clamp_(-_LARGEST, _LARGEST).to(_FLOAT8), scale


class Float8Linear(nn.Module):
    """A linear layer with one scale for its weights, and one for each input."""

    weight: Tensor
    scale: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        for name, value in zip(("weight", "scale"), _quantised(layer.weight.detach()), strict=True):
            self.register_buffer(name, value)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        rows, scale = _quantised(x.flatten(0, -2))
        product = torch._scaled_mm(rows, self.weight.T, scale, self.scale, self.bias, out_dtype=x.dtype)
        return product.unflatten(0, x.shape[:-1])


def fits_float8(width: int) -> bool:
    """Whether the card's kernels take the layers of a model of that width."""
    return width % _ALIGNMENT == 0


def to_float8(block: nn.Module) -> None:
    """Replaces the layers of the attentions and feed-forward layers. Modulation is little work, and stays."""
    for name, layer in list(block.named_modules()):
        if isinstance(layer, nn.Linear) and not name.startswith("norm"):
            block.set_submodule(name, Float8Linear(layer))
