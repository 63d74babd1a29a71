from dataclasses import replace

import numpy as np
import pytest
import torch
from plyfile import PlyData
from safetensors.torch import load_file, save_file
from scipy.spatial.transform import Rotation

from generator.errors import InputError
from generator.gaussians import STATIC, Gaussians, rotations
from generator.gaussians.ply import write_ply
from tests.generator.gaussians.clouds import balls, scattered

FAR_AWAY = (512345.678, 5412345.123, 31.5)


def test_rotations_equal_scipy():
    half_turns = Rotation.from_rotvec(np.pi * np.eye(3))
    first, second = Rotation.concatenate([Rotation.random(50, rng=0), half_turns]), Rotation.random(53, rng=1)
    a, b = (rotations.quaternions(torch.from_numpy(turn.as_matrix())) for turn in (first, second))
    assert np.allclose(np.abs((a.numpy() * first.as_quat(scalar_first=True)).sum(axis=1)), 1)
    assert np.allclose(rotations.matrices(3 * rotations.product(a, b)).permute(2, 0, 1), (first * second).as_matrix())


def test_bodies_carry_their_gaussians_and_absent_ones_are_left_out():
    gaussians = replace(balls([[1.0, 0, 0]] * 3, 0.1, [0.1, 0.2, 0.3], [[0.0] * 3] * 3), body=torch.tensor([1, -1, 0]))
    left_turn = torch.tensor([[0.0, -1, 0, 10], [1, 0, 0, 20], [0, 0, 1, 0], [0, 0, 0, 1]])
    placed = gaussians.placed(torch.stack([torch.full((4, 4), torch.nan), left_turn]))
    assert placed.means.tolist() == [[10, 21, 0], [1, 0, 0]]
    assert placed.opacities.tolist() == pytest.approx([0.1, 0.2])
    assert placed.rotations[0].tolist() == pytest.approx([0.5**0.5, 0, 0, 0.5**0.5])
    assert (placed.body == STATIC).all()


@pytest.mark.parametrize("language", [None, torch.linspace(-1, 1, 15).view(5, 3)])
def test_saved_gaussians_come_back(tmp_path, language):
    replace(scattered(5), language=language, origin=FAR_AWAY).save(tmp_path / "g")
    loaded = Gaussians.load(tmp_path / "g")
    assert loaded.origin == FAR_AWAY
    assert torch.equal(loaded.means, scattered(5).means)
    assert loaded.language is None if language is None else torch.equal(loaded.language, language)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scales": torch.ones(4, 3)}, r"scales: expected torch.float32 of shape \[5, 3\]"),
        ({"body": torch.ones(5)}, "body: expected torch.int64"),
        ({"colors": torch.full((5, 3), torch.nan)}, "colors: holds numbers that are not finite"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, cause):
    scattered(5).save(tmp_path / "g")
    save_file(load_file(tmp_path / "g") | change, tmp_path / "bad")
    with pytest.raises(InputError, match=cause):
        Gaussians.load(tmp_path / "bad")


def test_a_cut_file_is_refused(tmp_path):
    scattered(5).save(tmp_path / "g")
    (tmp_path / "cut").write_bytes((tmp_path / "g").read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot be read as safetensors"):
        Gaussians.load(tmp_path / "cut")


def test_plyfile_reads_the_standard_fields(tmp_path):
    write_ply(replace(balls([[1.0, 2, 3]], 0.1, [0.75], [[1, 0.5, 0]]), origin=FAR_AWAY), tmp_path / "g.ply")
    ply = PlyData.read(tmp_path / "g.ply")
    expected = {"x": 1, "y": 2, "z": 3, "f_dc_0": 1.7724539, "f_dc_1": 0, "f_dc_2": -1.7724539, "opacity": np.log(3)}
    expected |= {"scale_0": np.log(0.1), "scale_2": np.log(0.1), "rot_0": 1, "rot_3": 0}
    assert {name: float(ply["vertex"][name][0]) for name in expected} == pytest.approx(expected)
    assert tuple(map(float, ply.comments[0].split()[1:])) == FAR_AWAY
