"""The denoiser's intermediate values, at its width d, for B clips of T frames and V views."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from generator.model.layers import cut

Memory = tuple[Tensor, Tensor]
"""Keys and values, [B, sequences, S, heads, d / heads]."""

_Views = tuple[int, int]
Sight = tuple[tuple[_Views, tuple[_Views, ...]], ...]
"""Runs of views, each from a start to a stop, with the runs that they may see. Every view is listed once, in order."""


@dataclass(frozen=True, eq=False)
class Content:
    """What frames are to show, whichever window they stand in. Axes of length 1 broadcast."""

    text: Tensor
    """[B, T, V, L, d]."""
    pooled: Tensor
    """[B, T, V, d]."""
    layout: tuple[Tensor, ...]
    """[B, T, V, h * w, d] for each of the first joint blocks. With `points.blend`, the points' own latents follow."""

    def frames(self, part: slice) -> Self:
        """Those frames alone."""
        layout = tuple(cut(stage, 1, part) for stage in self.layout)
        return replace(self, text=cut(self.text, 1, part), pooled=cut(self.pooled, 1, part), layout=layout)

    @staticmethod
    def join(frames: Sequence["Content"]) -> "Content":
        """One after the other in time."""
        return Content(
            torch.cat([frame.text for frame in frames], dim=1),
            torch.cat([frame.pooled for frame in frames], dim=1),
            tuple(torch.cat(stage, dim=1) for stage in zip(*(frame.layout for frame in frames), strict=True)),
        )


@dataclass(frozen=True, eq=False)
class Prepared(Content):
    """What stays the same over the steps of a window."""

    camera: Tensor
    """[B, T, V, h * w, d]."""
    frame_indices: tuple[Tensor, ...]
    """[T, 1, 1, d] for each temporal block."""
    view_indices: tuple[Tensor, ...]
    """[V, 1, d] for each cross-view block."""
    sight: Tensor | Sight | None
    """Which views see which: as a mask [B, 1, V * w, V * w] where that can differ between the clips."""
    grid: tuple[int, int]

    def frames(self, part: slice) -> Self:
        """Those frames alone, which keep their places in the window."""
        indices = tuple(indices[part] for indices in self.frame_indices)
        return replace(super().frames(part), camera=cut(self.camera, 1, part), frame_indices=indices)


class Tokens(NamedTuple):
    """What passes from block to block. Axes of length 1 in the last two broadcast."""

    image: Tensor
    """[B, T, V, h * w, d]."""
    text: Tensor
    """[B, T, V, L, d]."""
    conditioning: Tensor
    """[B, T, V, d]."""

    def frames(self, part: slice) -> "Tokens":
        return Tokens(*(cut(values, 1, part) for values in self))

    def followed_by(self, later: "Tokens") -> "Tokens":
        """One after the other in time."""

        def whole(tokens: Tokens) -> list[Tensor]:
            return [values.expand(*tokens.image.shape[:3], *values.shape[3:]) for values in tokens]

        return Tokens(*(torch.cat(pair, dim=1) for pair in zip(whole(self), whole(later), strict=True)))
