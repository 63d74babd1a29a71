"""The PLY file of the original 3D Gaussian splatting, which splat viewers open."""

import math
from pathlib import Path

import torch

from generator.files import atomic_file
from generator.gaussians.cloud import STATIC, Gaussians

_SH_0 = 0.5 / math.sqrt(math.pi)
"""The constant spherical harmonic."""
_PROPERTIES = "x y z nx ny nz f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"


def write_ply(gaussians: Gaussians, path: str | Path) -> None:
    """Places are relative to the origin, which a comment in the header gives."""
    if (gaussians.body != STATIC).any():
        raise ValueError("a PLY file holds one instant: place the moving bodies first")
    columns = [
        gaussians.means,
        torch.zeros_like(gaussians.means),
        (gaussians.colors - 0.5) / _SH_0,
        gaussians.opacities.logit(eps=1e-6)[:, None],
        gaussians.scales.clamp(min=1e-9).log(),
        torch.nn.functional.normalize(gaussians.rotations, dim=1),
    ]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment origin " + " ".join(repr(float(coordinate)) for coordinate in gaussians.origin),
        f"element vertex {len(gaussians)}",
        *(f"property float {name}" for name in _PROPERTIES.split()),
        "end_header\n",
    ]
    with atomic_file(Path(path)) as staged, staged.open("wb") as file:
        file.write("\n".join(header).encode("ascii"))
        torch.cat(columns, dim=1).detach().cpu().numpy().astype("<f4").tofile(file)
