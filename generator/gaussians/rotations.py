"""Rotations that gradients pass through. Quaternions are w, x, y, z."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def matrices(quaternions: Tensor) -> Tensor:
    """[3, 3, N] from [N, 4] of any length above 0. N is last because a CPU is quickest along the last axis."""
    w, x, y, z = normalize(quaternions, dim=1).T.contiguous()
    xx, yy, zz, xy, xz, yz, wx, wy, wz = x * x, y * y, z * z, x * y, x * z, y * z, w * x, w * y, w * z
    halves = [0.5 - yy - zz, xy - wz, xz + wy, xy + wz, 0.5 - xx - zz, yz - wx, xz - wy, yz + wx, 0.5 - xx - yy]
    return 2 * torch.stack(halves).view(3, 3, len(quaternions))


def quaternions(rotations: Tensor) -> Tensor:
    """[N, 4] from [N, 3, 3]."""
    a, b, c, d, e, f, g, h, i = rotations.flatten(1).T
    # Each row is the quaternion times one of its components; the longest has the least rounding error.
    entries = [
        *(1 + a + e + i, h - f, c - g, d - b),
        *(h - f, 1 + a - e - i, b + d, c + g),
        *(c - g, b + d, 1 - a + e - i, f + h),
        *(d - b, c + g, f + h, 1 - a - e + i),
    ]
    rows = torch.stack(entries, dim=1).view(-1, 4, 4)
    return normalize(rows[torch.arange(len(rows)), rows.diagonal(dim1=1, dim2=2).argmax(dim=1)], dim=1)


def product(first: Tensor, second: Tensor) -> Tensor:
    """[N, 4]: the rotation `second`, and then `first`."""
    (w1, v1), (w2, v2) = first.split([1, 3], dim=1), second.split([1, 3], dim=1)
    vector = w1 * v2 + w2 * v1 + torch.linalg.cross(v1, v2)
    return torch.cat([w1 * w2 - (v1 * v2).sum(dim=1, keepdim=True), vector], dim=1)
