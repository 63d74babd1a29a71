"""Gaussians as the rows of one table in the ego frame: its files, and top-k plus uniform sampling."""

from pathlib import Path

import torch
from torch import Tensor

from generator.checkpoints import write_weights
from generator.errors import InputError
from generator.gaussians import Gaussians, rotations
from generator.gaussians.cloud import read_tensors
from generator.understanding.config import Sampling

COLUMNS = {"means": 3, "scales": 3, "rotations": 4, "opacities": 1, "colors": 3, "pixels": 2}
"""`pixels` is the place in its view's picture, from 0 to 1. Any decoded language `features` follow."""
WIDTH = sum(COLUMNS.values())
_NEAREST_M = 2.0


def as_table(gaussians: Gaussians, pixels: Tensor) -> Tensor:
    """[N, WIDTH]."""
    g = gaussians
    return torch.cat([g.means, g.scales, g.rotations, g.opacities[:, None], g.colors, pixels], dim=1)


def columns(table: Tensor) -> dict[str, Tensor]:
    parts = table.split([*COLUMNS.values(), table.shape[-1] - WIDTH], dim=-1)
    return dict(zip([*COLUMNS, "features"], parts, strict=True))


def covariances(table: Tensor) -> Tensor:
    """[3, 3, N]."""
    named = columns(table)
    axes = rotations.matrices(named["rotations"]) * named["scales"].T
    return (axes[:, None] * axes).sum(dim=2)


def chosen_rows(table: Tensor, sampling: Sampling) -> Tensor:
    """The top k by upright area over distance, which leaves the road to the uniform rest. Nothing is random."""
    named = columns(table)
    distance = named["means"][:, :2].norm(dim=1)
    rows = ((distance <= sampling.range_m) & (named["means"][:, 2] <= sampling.height_m)).nonzero()[:, 0]
    if len(rows) <= sampling.count:
        return rows
    x, y, z = covariances(table[rows, :WIDTH]).diagonal().T
    prominence = named["opacities"][rows, 0] * (z * (x + y)).sqrt() / distance[rows].clamp(min=_NEAREST_M)
    top, rest = prominence.argsort(descending=True, stable=True).tensor_split([sampling.top_k])
    evenly = rest.sort().values[torch.arange(sampling.uniform) * len(rest) // sampling.uniform]
    return rows[torch.cat([top, evenly])]


def sampled(views: list[Tensor], sampling: Sampling) -> Tensor:
    """From the tables of one view or of several."""
    table = torch.cat(views)
    return table[chosen_rows(table, sampling)]


def write_table(table: Tensor, path: Path) -> None:
    write_weights(path, {name: column.half() for name, column in columns(table).items() if column.shape[1]})


def read_table(path: Path, language_width: int) -> Tensor:
    """With language features only if `language_width` asks for them."""
    tensors = read_tensors(path)
    widths = COLUMNS | ({"features": language_width} if language_width else {})
    count = tensors["means"].shape[:1] if "means" in tensors else (0,)
    for name, width in widths.items():
        if name not in tensors or tensors[name].shape != (*count, width):
            raise InputError(f"expected a tensor of shape {[*count, width]}", path, name)
    return torch.cat([tensors[name].float() for name in widths], dim=1)
