"""The standard networks run here with random weights, and downloads come from local files."""

import hashlib
import sys
from dataclasses import replace
from importlib.util import find_spec
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
import torch

from generator.errors import InputError
from generator.evaluation import standard
from generator.evaluation.standard import Release, load_i3d, load_inception, read_weights

VIDEOS = np.random.default_rng(0).integers(0, 256, (1, 9, 32, 56, 3), np.uint8)


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    torch.save({"weight": torch.ones(2)}, file := tmp_path / "published.pt")
    return Release("i3d", "the real one", file.as_uri(), hashlib.sha256(file.read_bytes()).hexdigest()[:8])


def test_a_download_is_kept(release, tmp_path):
    assert read_weights(release, None).standard
    (tmp_path / "published.pt").unlink()
    assert read_weights(release, None).tensors["weight"].tolist() == [1, 1]


def test_a_failed_download_names_the_ways_out(release, tmp_path):
    (tmp_path / "published.pt").unlink()
    with pytest.raises(InputError, match=r"cannot be downloaded .* --i3d-weights FILE; --backbone"):
        read_weights(release, None)
    assert not list((tmp_path / "cache/hub/checkpoints").iterdir())


def test_a_local_file_is_standard_only_with_the_releases_hash(release, tmp_path):
    content = (file := tmp_path / "published.pt").read_bytes()
    git_id = hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()
    assert read_weights(release, file).name == "the real one"
    assert read_weights(replace(release, checksum=git_id), file).standard
    safetensors.torch.save_file({"weight": torch.zeros(2)}, other := tmp_path / "other.safetensors")
    weights = read_weights(release, other)
    assert not weights.standard
    assert weights.name == f"i3d with weights {hashlib.sha256(other.read_bytes()).hexdigest()[:12]}"


@pytest.mark.parametrize("content", [torch.nn.Linear(1, 1), [torch.ones(1)], None])
def test_a_file_of_anything_but_named_tensors_is_refused(release, tmp_path, content):
    file = tmp_path / "odd.pt"
    file.write_text("<html>") if content is None else torch.save(content, file)
    with pytest.raises(InputError, match=r"odd\.pt: .*tensors"):
        read_weights(release, file)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_fidelity", None)
    with pytest.raises(InputError, match=r"backbone inception: needs `pip install 'simreal\[eval\]'`"):
        load_inception("unread.pth")


def _alive(network):
    """Random weights with which the signal neither dies out nor explodes."""
    torch.manual_seed(0)
    for parameter in network.parameters():
        if parameter.ndim > 2:
            torch.nn.init.kaiming_normal_(parameter)
    return network.eval()


def test_i3d_gives_the_librarys_features(tmp_path):
    library = pytest.importorskip("cdfvd.third_party.i3d.utils")
    network = _alive(library.pytorch_i3d.InceptionI3d(400))
    torch.save(network.state_dict(), file := tmp_path / "random.pt")
    backbone = load_i3d(file)
    with torch.no_grad():
        expected = network(library.preprocess_i3d(VIDEOS)).numpy()
    assert (backbone.standard, backbone.least_frames, expected.shape) == (False, 9, (1, 400))
    np.testing.assert_allclose(backbone.features(VIDEOS), expected, atol=1e-4 * expected.std())
    torch.save({"weight": torch.ones(1)}, file)
    with pytest.raises(InputError, match="not those of the i3d network"):
        load_i3d(file)


@pytest.mark.skipif(not find_spec("torch_fidelity"), reason="needs the eval extra")
def test_inception_gives_the_librarys_features(tmp_path):
    # The package imports torchvision, but its Inception does not use it.
    names = ("", ".datasets", ".transforms", ".transforms.functional", ".models")
    absent = {} if find_spec("torchvision") else {"torchvision" + name: mock.MagicMock() for name in names}
    with pytest.MonkeyPatch.context() as patch:
        for name, module in absent.items():
            patch.setitem(sys.modules, name, module)
        from torch_fidelity import feature_extractor_inceptionv3 as library
    assert standard.RELEASES["inception"].url == library.URL_INCEPTION_V3
    kind = library.FeatureExtractorInceptionV3
    with mock.patch.object(library, "load_state_dict_from_url"), mock.patch.object(kind, "load_state_dict"):
        network = _alive(kind("random", ["2048"]))
    torch.save(network.state_dict(), file := tmp_path / "random.pth")
    backbone, pictures = load_inception(file), VIDEOS[0, :2]
    expected = network(torch.from_numpy(pictures).permute(0, 3, 1, 2))[0].numpy()
    assert (backbone.standard, expected.shape) == (False, (2, 2048))
    assert np.abs(expected[0] - expected[1]).max() > 1e-2 * expected.std()
    np.testing.assert_allclose(backbone.features(pictures), expected, atol=1e-4 * expected.std())
