import math
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from generator.errors import InputError
from generator.gaussians import Gaussians, Pinhole, render, tiles
from generator.gaussians.drawing import blend_with_gsplat, choose_device
from tests.generator.gaussians.clouds import balls, camera, scattered


def naive(gaussians, camera, values):
    """Every Gaussian at every pixel, from the definition."""
    (width, height), pose, k = camera.size, camera.camera_from_origin.numpy(), camera.intrinsics.numpy()
    points = gaussians.means.numpy() @ pose[:3, :3].T + pose[:3, 3]
    pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5
    picture, clear = np.zeros((height, width, values.shape[1])), np.ones((height, width))
    for row in np.argsort(points[:, 2]):
        if (z := points[row, 2]) <= 0.2:
            continue
        center = (k @ points[row])[:2] / z
        u, v = np.clip(center, -0.15 * np.array(camera.size), 1.15 * np.array(camera.size)) - k[:2, 2]
        axes = Rotation.from_quat(gaussians.rotations[row], scalar_first=True).as_matrix()
        spans = np.array([[k[0, 0], 0, -u], [0, k[1, 1], -v]]) / z @ pose[:3, :3] @ axes * gaussians.scales[row].numpy()
        inverse, offset = np.linalg.inv(spans @ spans.T + 0.3 * np.eye(2)), pixels - center
        alpha = float(gaussians.opacities[row]) * np.exp(-np.einsum("hwi,ij,hwj->hw", offset, inverse, offset) / 2)
        alpha[alpha < 1 / 255] = 0
        picture += (alpha * clear * (clear * (1 - alpha) > 1e-4))[..., None] * values[row].numpy()
        clear *= 1 - alpha
    return picture


def turned_camera():
    pose = torch.eye(4, dtype=torch.float64)
    pose[:3, :3] = torch.from_numpy(Rotation.from_rotvec([0.2, -0.3, 0.5]).as_matrix())
    pose[:3, 3] = torch.tensor([0.3, -0.2, 0.5])
    return Pinhole(pose, torch.tensor([[31, 0, 15], [0, 24, 13], [0, 0, 1]], dtype=torch.float64), (37, 22))


@pytest.mark.parametrize("seed", range(4))
def test_tiles_equal_a_naive_rasteriser(seed, monkeypatch):
    monkeypatch.setattr(tiles, "_BATCH_PAIRS", 50 * 4**seed)
    gaussians, seen_by = scattered(100 + 200 * seed, seed, torch.float64), turned_camera()
    assert np.allclose(render(gaussians, seen_by).values, naive(gaussians, seen_by, gaussians.colors), atol=1e-9)


def test_single_precision_is_within_a_grey_level():
    exact, seen_by = scattered(300, 7, torch.float64), turned_camera()
    columns = exact.means, exact.rotations, exact.scales, exact.opacities, exact.colors
    single = Gaussians(*(column.float() for column in columns), exact.body)
    drawn = render(single, Pinhole(seen_by.camera_from_origin.float(), seen_by.intrinsics.float(), seen_by.size))
    assert np.allclose(drawn.values, naive(exact, seen_by, exact.colors), atol=1 / 255)


def test_one_ball_by_hand():
    # 0.2 m at 4 m with a focal length of 20 is 1 pixel; the variance is then 1.3.
    drawn = render(balls([[0.0, 0, 4]], 0.2, [0.8], [[1, 0.5, 0]]), camera((9, 9)))
    assert drawn.values[4, 4].tolist() == pytest.approx([0.8, 0.4, 0])
    assert drawn.alpha[4, 6].item() == pytest.approx(0.8 * math.exp(-4 / 2.6), rel=1e-5)
    assert drawn.depth[3, 5].item() == pytest.approx(4)
    assert drawn.alpha[0, 0] == drawn.depth[0, 0] == 0


def test_the_nearer_ball_covers_the_further():
    drawn = render(balls([[0.0, 0, 8], [0, 0, 2]], 0.2, [0.5, 0.6], [[0.0, 0, 1], [1, 0, 0]]), camera((9, 9)))
    assert drawn.values[4, 4].tolist() == pytest.approx([0.6, 0, 0.2])
    assert drawn.depth[4, 4].item() == pytest.approx(0.8 / (0.6 / 2 + 0.2 / 8))


def test_nothing_in_view_is_black_and_has_a_gradient():
    behind = balls([[0.0, 0, -4]], 0.2, [0.8], [[1.0, 1, 1]])
    behind.means.requires_grad_()
    drawn = render(behind, camera())
    drawn.values.sum().backward()
    assert drawn.values.shape == (14, 22, 3)
    assert not drawn.alpha.any()
    assert not behind.means.grad.any()


def test_gradients_equal_finite_differences():
    start = scattered(30, 1, torch.float64, spread=1.2)
    columns = [c.requires_grad_() for c in (start.means, start.rotations, start.scales, start.opacities, start.colors)]

    def drawn(*columns):
        result = render(Gaussians(*columns, start.body), turned_camera())
        return result.values, result.closeness, result.alpha

    assert drawn(*columns)[2].mean() > 0.1
    assert torch.autograd.gradcheck(drawn, columns, eps=1e-7, fast_mode=True)


def test_gsplat_is_given_the_same_scene(monkeypatch):
    """The stand-in takes the arguments of gsplat 1.5's `rasterization`; its kernels need a GPU."""

    def rasterization(means, quats, scales, opacities, colors, viewmats, Ks, width, height, near_plane, eps2d):
        assert (near_plane, eps2d) == (0.2, 0.3)
        given = replace(gaussians, means=means, rotations=quats, scales=scales, opacities=opacities)
        return naive(given, Pinhole(*viewmats, *Ks, (width, height)), colors)[None], None, {}

    monkeypatch.setitem(sys.modules, "gsplat", SimpleNamespace(rasterization=rasterization))
    gaussians, seen_by = scattered(40, 2, torch.float64), turned_camera()
    assert np.allclose(blend_with_gsplat(gaussians, seen_by, gaussians.colors), render(gaussians, seen_by).values)


def test_a_gpu_without_gsplat_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gsplat", None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(InputError, match=r"simreal\[gaussians\]"):
        choose_device("cuda")


@pytest.mark.parametrize(("name", "cause"), [("tpu", "is not cpu"), ("cuda:x", "is not cpu"), ("cuda:99", "no GPU")])
def test_bad_devices(name, cause):
    with pytest.raises(InputError, match=cause):
        choose_device(name)
