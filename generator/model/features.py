"""The denoiser's intermediate values, at its width d, for B clips of T frames and V views."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Content:
    """What frames are to show, whichever window they stand in. Axes of length 1 broadcast."""

    text: Tensor
    """[B, T, V, L, d]."""
    pooled: Tensor
    """[B, T, V, d]."""
    layout: tuple[Tensor, ...]
    """[B, T, V, h * w, d] for each of the first joint blocks."""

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
    row_mask: Tensor | None
    """[B, 1, V * w, V * w]."""
    grid: tuple[int, int]

    def frames(self, part: slice) -> "Prepared":
        """Those frames alone, which keep their places in the window."""

        def cut(values: Tensor) -> Tensor:
            return values if values.shape[1] == 1 else values[:, part]

        return replace(
            self,
            text=cut(self.text),
            pooled=cut(self.pooled),
            layout=tuple(map(cut, self.layout)),
            camera=cut(self.camera),
            frame_indices=tuple(indices[part] for indices in self.frame_indices),
        )


class Tokens(NamedTuple):
    """What passes from block to block."""

    image: Tensor
    """[B, T, V, h * w, d]."""
    text: Tensor
    """[B, T, V, L, d]."""
    conditioning: Tensor
    """[B, T, V, d]."""
