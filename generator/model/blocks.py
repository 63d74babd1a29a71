"""The blocks that pass information between frames and between views."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np
import torch
from diffusers.models.attention import FeedForward
from diffusers.models.normalization import RMSNorm
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from generator.model.config import DenoiserConfig
from generator.model.features import Memory, Sight
from generator.model.inputs import per_clip
from generator.model.layers import attend, by_head, by_token, chunks, cut, feed_forward, joined, project

_NORM_EPS = 1e-5
_FIRST_MIX_FACTOR = 2.0


def sight_of(mask: NDArray[np.bool_]) -> Sight:
    """From [V, V], true where the row's view may see the column's."""

    def runs(values: list) -> Iterator[tuple[int, int, object]]:
        stop = 0
        for value, run in groupby(values):
            start, stop = stop, stop + len(list(run))
            yield start, stop, value

    seen = [tuple((start, stop) for start, stop, visible in runs(row) if visible) for row in mask.tolist()]
    return tuple(((start, stop), seen[start]) for start, stop, _ in runs(seen))


class _SelfAttention(nn.Module):
    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.to_q, self.to_k, self.to_v = (nn.Linear(config.width, config.width, bias=False) for _ in range(3))
        self.norm_q, self.norm_k = (RMSNorm(config.head_width, _NORM_EPS) if config.qk_norm else None for _ in range(2))
        self.to_out = nn.Sequential(nn.Linear(config.width, config.width))

    def memory(self, x: Tensor) -> Memory:
        keys, values = project([self.to_k, self.to_v], x)
        return by_head(keys, self.heads, self.norm_k), by_head(values, self.heads)

    def forward(self, x: Tensor, sight: Tensor | Sight | None, memory: Memory | None) -> Tensor:
        """`x` is [B, sequences, S, d]. `memory` is of further tokens that `x` may see."""
        pairs = zip(project([self.to_q, self.to_k, self.to_v], x), (self.norm_q, self.norm_k, None), strict=True)
        q, k, v = (by_head(part, self.heads, norm) for part, norm in pairs)
        if memory is not None:
            k, v = torch.cat([memory[0], k], dim=2), torch.cat([memory[1], v], dim=2)
        if isinstance(sight, Tensor):
            return self.to_out(_attend_masked(q, k, v, sight))
        q, k, v = q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1)
        seen = attend(q, k, v) if sight is None else _attend_in_sight(q, k, v, sight)
        return self.to_out(seen.unflatten(0, x.shape[:2]))


def _attend_masked(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    """A clip's sequences pose as further heads, so that the clip's one mask [B, 1, S, S] broadcasts over them."""
    queries, keys, values = (x.transpose(2, 3).flatten(1, 2) for x in (q, k, v))
    seen = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)
    return seen.unflatten(1, (q.shape[1], -1)).transpose(2, 3).flatten(-2)


def _attend_in_sight(q: Tensor, k: Tensor, v: Tensor, sight: Sight) -> Tensor:
    """Each view is given only the keys that it may see, so there is no mask, and no score is thrown away."""
    tokens = q.shape[1] // sight[-1][0][1]

    def views(x: Tensor, *runs: tuple[int, int]) -> Tensor:
        return joined([x[:, start * tokens : stop * tokens] for start, stop in runs], axis=1)

    return joined([attend(views(q, own), views(k, *seen), views(v, *seen)) for own, seen in sight], axis=1)


class SequenceBlock(nn.Module):
    """Feed-forward, self-attention and feed-forward again, each pre-norm and residual."""

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.norm_in, self.norm1, self.norm3 = (nn.LayerNorm(config.width, _NORM_EPS) for _ in range(3))
        self.ff_in, self.ff = (
            FeedForward(config.width, mult=config.feed_forward_multiple, activation_fn="geglu") for _ in range(2)
        )
        self.attn1 = _SelfAttention(config)

    def projections(self) -> list[list[nn.Linear]]:
        """The query, key and value layers."""
        return [[self.attn1.to_q, self.attn1.to_k, self.attn1.to_v]]

    def transform(self, x: Tensor, sight: Tensor | Sight | None = None, memory: Memory | None = None) -> Tensor:
        """One chunk: [B, sequences, S, d] to the same."""
        x = _fed_forward(self.ff_in, self.norm_in, x)
        return _fed_forward(self.ff, self.norm3, x + self.attn1(self.norm1(x), sight, memory))


def _fed_forward(layer: FeedForward, norm: nn.Module, x: Tensor) -> Tensor:
    return by_token(lambda tokens: tokens + feed_forward(layer, norm(tokens)), x)


class TemporalBlock(SequenceBlock):
    """Attends over the frames of one view: all their tokens, or those at one position.

    Its methods take tokens [B, T, V, h * w, d], and the embeddings of the frames' indices and of the cameras.
    """

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__(config)
        self.full = config.temporal_attention == "full"

    def _sequences(self, x: Tensor, index: Tensor, camera: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """A few views at a time."""
        for views in chunks(x.shape[2], x.shape[1] * x.shape[3], x.device):
            embedded = x[:, :, views] + index + cut(camera, 2, views)
            # Full attention does not mind the order of its tokens, so each frame's can stay together.
            ordered = embedded.transpose(1, 2).flatten(2, 3) if self.full else embedded.movedim(1, 3).flatten(1, 2)
            yield views, ordered.contiguous()

    def memory(self, x: Tensor, index: Tensor, camera: Tensor) -> Memory:
        """All that other frames need of these."""
        fed = (_fed_forward(self.ff_in, self.norm_in, part) for _, part in self._sequences(x, index, camera))
        keys, values = zip(*(self.attn1.memory(self.norm1(part)) for part in fed), strict=True)
        return joined(keys, axis=1), joined(values, axis=1)

    def forward(self, x: Tensor, index: Tensor, camera: Tensor, memory: Memory | None = None) -> Tensor:
        """`memory` stands for the window's other frames."""
        frames, tokens, parts = x.shape[1], x.shape[3], []
        each = 1 if self.full else tokens
        for views, sequences in self._sequences(x, index, camera):
            own = partial(cut, axis=1, part=slice(views.start * each, views.stop * each))
            done = self.transform(sequences, None, memory and (own(memory[0]), own(memory[1])))
            if self.full:
                parts.append(done.unflatten(2, (frames, tokens)).transpose(1, 2))
            else:
                parts.append(done.unflatten(1, (-1, tokens)).movedim(3, 1))
        return joined(parts, axis=2)


class CrossViewBlock(SequenceBlock):
    """Attends along one row of tokens through all views of a frame."""

    def forward(
        self, x: Tensor, index: Tensor, camera: Tensor, grid: tuple[int, int], sight: Tensor | Sight | None
    ) -> Tensor:
        """[B, T, V, h * w, d] and the embeddings of the views' indices and of the cameras, to the same."""
        parts = []
        for frames in chunks(x.shape[1], x.shape[2] * x.shape[3], x.device):
            by_row = (x[:, frames] + index + cut(camera, 1, frames)).unflatten(3, grid).transpose(2, 3)
            parts.append(self.transform(by_row.flatten(3, 4).flatten(1, 2), sight).view(by_row.shape).transpose(2, 3))
        return joined(parts, axis=1).flatten(3, 4)


class Mixer(nn.Module):
    """Blends a block's output into the tokens by a learned share."""

    def __init__(self) -> None:
        super().__init__()
        self.mix_factor = nn.Parameter(torch.full((1,), _FIRST_MIX_FACTOR))

    def forward(self, x: Tensor, update: Tensor, enabled: Tensor | bool) -> Tensor:
        """Clips where `enabled` [B] is false keep `x`."""
        share = per_clip(torch.sigmoid(-self.mix_factor) * enabled, x).to(x.dtype)
        return x.lerp(update, share) if update.dtype == x.dtype else x + share * (update - x)
