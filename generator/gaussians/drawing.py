"""Draws Gaussians as a pinhole camera sees them: with gsplat on a CUDA GPU, and with `tiles` on a CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from generator.errors import InputError
from generator.gaussians import rotations, tiles
from generator.gaussians.cloud import Gaussians

NEAR_M = 0.2
BLUR_PX2 = 0.3
"""The variance that is added to every projected Gaussian, as in gsplat and the viewers."""
_MARGIN = 0.15
"""Of the picture's size. Further outside it, the projection is linearised as if at this distance."""
_REACH = 3.33
"""Standard deviations, beyond which no alpha counts."""


@dataclass(frozen=True, eq=False)
class Pinhole:
    """A camera with OpenCV's axes. The first pixel's centre is at 0.5, 0.5."""

    camera_from_origin: Tensor
    """[4, 4], from the frame of `Gaussians.means`."""
    intrinsics: Tensor
    """[3, 3], in pixels at `size`, with no skew."""
    size: tuple[int, int]
    """Width and height."""

    def to(self, device: torch.device | str) -> "Pinhole":
        return Pinhole(self.camera_from_origin.to(device), self.intrinsics.to(device), self.size)

    def depths(self, points: Tensor) -> Tensor:
        """[N] along the camera's axis, of [N, 3]."""
        return points @ self.camera_from_origin[2, :3] + self.camera_from_origin[2, 3]

    def rays(self) -> Tensor:
        """[H, W, 3]: each pixel's centre at a depth of 1, in the camera's frame."""
        x, y = (torch.arange(count, device=self.intrinsics.device) + 0.5 for count in self.size)
        pixels = torch.stack(torch.broadcast_tensors(x, y[:, None], x.new_ones(())), dim=-1)
        return pixels @ self.intrinsics.inverse().T


@dataclass(frozen=True, eq=False)
class Rendering:
    values: Tensor
    """[H, W, C], over a background of 0."""
    closeness: Tensor
    """[H, W]: inverse depth, blended as the values are. A trace of sky hardly changes it, as it would depth."""
    alpha: Tensor
    """[H, W]."""

    @property
    def depth(self) -> Tensor:
        """[H, W], metres along the camera's axis; 0 where nothing is drawn."""
        return self.alpha / self.closeness.clamp(min=1e-12)


def render(gaussians: Gaussians, camera: Pinhole, values: Tensor | None = None) -> Rendering:
    """Blends `values` [N, C], or else the colours. The Gaussians are static, or `placed`. It is differentiable."""
    camera = camera.to(gaussians.means.device)
    rows = in_view(gaussians, camera)
    seen = gaussians[rows]
    own = seen.colors if values is None else values.index_select(0, rows)
    depth = camera.depths(seen.means)
    channels = torch.cat([own, 1 / depth[:, None], torch.ones_like(depth)[:, None]], dim=1)
    if channels.is_cuda and len(seen):
        picture = blend_with_gsplat(seen, camera, channels)
    else:
        shapes = project(seen, camera)
        picture = tiles.blend(shapes.cpu(), channels.cpu(), camera.size).to(channels.device)
    return Rendering(picture[..., :-2], picture[..., -2], picture[..., -1])


@torch.no_grad()
def in_view(gaussians: Gaussians, camera: Pinhole) -> Tensor:
    """The numbers of the Gaussians that may reach the picture, nearest first."""
    to_pixels = camera.intrinsics @ camera.camera_from_origin[:3]
    x, y, z = torch.addmm(to_pixels[:, 3:], to_pixels[:, :3], gaussians.means.T)
    reach, inside = _REACH * gaussians.scales.amax(dim=1), z > NEAR_M
    for axis, (place, pixels) in enumerate(zip((x, y), camera.size, strict=True)):
        focal, center = camera.intrinsics[axis, axis], camera.intrinsics[axis, 2]
        stretch = torch.hypot(focal, (center - pixels / 2).abs() + (0.5 + _MARGIN) * pixels)
        inside &= (place - z * (pixels / 2)).abs() < z * (pixels / 2 + _REACH * BLUR_PX2**0.5) + reach * stretch
    rows = inside.nonzero()[:, 0]
    return rows[z[rows].argsort(stable=True)]


def project(gaussians: Gaussians, camera: Pinhole) -> Tensor:
    """[6, N], as `tiles.blend` takes them."""
    turn, shift = camera.camera_from_origin[:3, :3], camera.camera_from_origin[:3, 3:]
    *across, z = torch.addmm(shift, turn, gaussians.means.T)
    axes = rotations.matrices(gaussians.rotations) * gaussians.scales.T.contiguous()
    *axes_across, axes_z = (turn @ axes.flatten(1)).view_as(axes)
    centers, spans = [], []
    for axis, pixels in enumerate(camera.size):
        focal, center, slope = camera.intrinsics[axis, axis], camera.intrinsics[axis, 2], across[axis] / z
        held = slope.clamp((-_MARGIN * pixels - center) / focal, ((1 + _MARGIN) * pixels - center) / focal)
        centers.append(slope * focal + center)
        spans.append((axes_across[axis] - held * axes_z) * (focal / z))
    xx, xy, yy = (spans[0] * spans[0]).sum(0), (spans[0] * spans[1]).sum(0), (spans[1] * spans[1]).sum(0)
    determinant = (xx * yy - xy * xy).clamp(min=0) + BLUR_PX2 * (xx + yy + BLUR_PX2)
    inverse = torch.stack([yy + BLUR_PX2, -xy, xx + BLUR_PX2]) / determinant
    log_opacity = gaussians.opacities.clamp(1e-9, tiles.MAX_ALPHA).log()
    return torch.cat([torch.stack(centers), inverse, log_opacity[None]])


def gsplat_rasterization() -> Callable[..., Any]:
    try:
        return import_module("gsplat").rasterization
    except ImportError as error:
        cause = "drawing Gaussians on a GPU needs gsplat: pip install 'simreal[gaussians]', or pass --device cpu"
        raise InputError(cause) from error


def blend_with_gsplat(gaussians: Gaussians, camera: Pinhole, channels: Tensor) -> Tensor:
    """[H, W, C]."""
    pictures, _, _ = gsplat_rasterization()(
        means=gaussians.means,
        quats=gaussians.rotations,
        scales=gaussians.scales,
        opacities=gaussians.opacities,
        colors=channels,
        viewmats=camera.camera_from_origin[None],
        Ks=camera.intrinsics[None],
        width=camera.size[0],
        height=camera.size[1],
        near_plane=NEAR_M,
        eps2d=BLUR_PX2,
    )
    return pictures[0]


def choose_device(name: str | None) -> torch.device:
    """A CUDA GPU if there is one and no name is given. Refuses at once what could not draw."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, number = name.lower().partition(":")
    if (kind, number) == ("cpu", ""):
        return torch.device("cpu")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise InputError(f"{name!r} is not cpu, cuda or cuda:N", place="--device")
    if int(number or 0) >= torch.cuda.device_count():
        raise InputError(f"there is no GPU {name!r}", place="--device")
    gsplat_rasterization()
    return torch.device("cuda", int(number or 0))
