"""The paper's world knowledge: what the language model understood of a scene, as the generator's text condition."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from generator.parts import TextEncoder


class Knowledge(nn.Module):
    """Words pass no gradient, so the decoder's states at those words are added to their encoding. It starts at zero."""

    def __init__(self, state_width: int, text_width: int, pooled_width: int) -> None:
        super().__init__()
        self._widths = [text_width, pooled_width]
        self.norm, self.linear = nn.LayerNorm(state_width), nn.Linear(state_width, text_width + pooled_width)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, encoder: TextEncoder, states: Tensor) -> TextEncoder:
        """`states` [length, C] are those of one description."""
        return _Informed(encoder, *self.linear(self.norm(states.float()).mean(dim=0)).split(self._widths))


@dataclass(frozen=True, eq=False)
class _Informed:
    encoder: TextEncoder
    tokens: Tensor
    pooled: Tensor

    def encode(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """The empty prompt stays as it is, since guidance takes it for "no text"."""
        tokens, pooled = self.encoder.encode(prompts)
        told = torch.tensor([bool(prompt) for prompt in prompts], device=tokens.device)[:, None]
        return tokens + told[..., None] * self.tokens.to(tokens), pooled + told * self.pooled.to(pooled)
