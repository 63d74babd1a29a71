"""The blocks that pass information between frames and between views."""

import torch
from diffusers.models.attention import FeedForward
from diffusers.models.normalization import RMSNorm
from torch import Tensor, nn
from torch.nn import functional

from generator.model.config import DenoiserConfig
from generator.model.inputs import per_clip

_NORM_EPS = 1e-5
_FIRST_MIX_FACTOR = 2.0

Memory = tuple[Tensor, Tensor]
"""Keys and values, [B, sequences, heads, S, d / heads]."""


class _SelfAttention(nn.Module):
    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.to_q, self.to_k, self.to_v = (nn.Linear(config.width, config.width, bias=False) for _ in range(3))
        self.norm_q, self.norm_k = (
            RMSNorm(config.head_width, _NORM_EPS) if config.qk_norm else nn.Identity() for _ in range(2)
        )
        self.to_out = nn.Sequential(nn.Linear(config.width, config.width))

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(2, 3)

    def memory(self, x: Tensor) -> Memory:
        return self.norm_k(self._by_head(self.to_k(x))), self._by_head(self.to_v(x))

    def forward(self, x: Tensor, mask: Tensor | None, memory: Memory | None) -> Tensor:
        """`x` is [B, sequences, S, d] and `mask` [B, 1, S, S]. `memory` is of further tokens that `x` may see."""
        q, (k, v) = self.norm_q(self._by_head(self.to_q(x))), self.memory(x)
        if memory is not None:
            k, v = torch.cat([memory[0], k], dim=3), torch.cat([memory[1], v], dim=3)
        # Under a mask a clip's sequences pose as further heads, so that the clip's one mask broadcasts over them.
        merged = (0, 1) if mask is None else (1, 2)
        seen = functional.scaled_dot_product_attention(
            q.flatten(*merged), k.flatten(*merged), v.flatten(*merged), attn_mask=mask
        )
        return self.to_out(seen.reshape(q.shape).transpose(2, 3).flatten(-2))


class _SequenceBlock(nn.Module):
    """Feed-forward, self-attention and feed-forward again, each pre-norm and residual."""

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.norm_in, self.norm1, self.norm3 = (nn.LayerNorm(config.width, _NORM_EPS) for _ in range(3))
        self.ff_in, self.ff = (
            FeedForward(config.width, mult=config.feed_forward_multiple, activation_fn="geglu") for _ in range(2)
        )
        self.attn1 = _SelfAttention(config)

    def _transform(self, x: Tensor, mask: Tensor | None = None, memory: Memory | None = None) -> Tensor:
        """[B, sequences, S, d] to the same."""
        x = x + self.ff_in(self.norm_in(x))
        x = x + self.attn1(self.norm1(x), mask, memory)
        return x + self.ff(self.norm3(x))


class TemporalBlock(_SequenceBlock):
    """Attends over the frames of one view: all their tokens, or those at one position."""

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__(config)
        self.full = config.temporal_attention == "full"

    def _sequences(self, by_view: Tensor) -> Tensor:
        return (by_view.flatten(2, 3) if self.full else by_view.flatten(1, 2)).contiguous()

    def memory(self, x: Tensor) -> Memory:
        """All that other frames need of the frames `x` [B, T, V, h * w, d]."""
        x = self._sequences(x.permute(0, 2, 3, 1, 4))
        return self.attn1.memory(self.norm1(x + self.ff_in(self.norm_in(x))))

    def forward(self, x: Tensor, memory: Memory | None = None) -> Tensor:
        """[B, T, V, h * w, d] to the same. `memory` stands for the window's other frames."""
        by_view = x.permute(0, 2, 3, 1, 4)
        return self._transform(self._sequences(by_view), memory=memory).reshape(by_view.shape).permute(0, 3, 1, 2, 4)


class CrossViewBlock(_SequenceBlock):
    """Attends along one row of tokens through all views of a frame."""

    def forward(self, x: Tensor, grid: tuple[int, int], mask: Tensor | None) -> Tensor:
        """[B, T, V, h * w, d] to the same. `mask` is [B, 1, V * w, V * w]."""
        by_row = x.unflatten(3, grid).transpose(2, 3)
        sequences = by_row.flatten(3, 4).flatten(1, 2)
        return self._transform(sequences, mask).reshape(by_row.shape).transpose(2, 3).flatten(3, 4)


class Mixer(nn.Module):
    """Blends a block's output into the tokens by a learned share."""

    def __init__(self) -> None:
        super().__init__()
        self.mix_factor = nn.Parameter(torch.full((1,), _FIRST_MIX_FACTOR))

    def forward(self, x: Tensor, update: Tensor, enabled: Tensor | bool) -> Tensor:
        """Clips where `enabled` [B] is false keep `x`."""
        share = torch.sigmoid(-self.mix_factor) * enabled
        return x + per_clip(share, x).to(x.dtype) * (update - x)
