import pytest
import torch
from torch.nn.functional import normalize

from generator.errors import InputError
from generator.gaussians import render
from generator.gaussians.autoencoder import Autoencoder
from generator.gaussians.language import fit_codes, peaks, relevance
from generator.gaussians.regions import regions
from generator.gaussians.seeding import seed
from generator.gaussians.target import Target
from tests.generator.gaussians.clouds import BOARD_SIZE, scattered, street

WORDS = normalize(torch.randn(6, 24, generator=torch.Generator().manual_seed(0)))


@pytest.fixture(scope="module")
def autoencoder():
    """The first word is a hundred times rarer than the others."""
    return Autoencoder.fitted(torch.cat([WORDS[:1], WORDS[1:].repeat(100, 1)]), 120)


def is_red(target: Target):
    return (target.picture == torch.tensor([255, 0, 0])).all(dim=2)


def test_three_numbers_keep_a_rare_feature(autoencoder, tmp_path):
    autoencoder.save(tmp_path / "a")
    codes = autoencoder.encode(WORDS)
    assert codes.shape == (6, 3)
    assert (Autoencoder.load(tmp_path / "a").decode(codes) * WORDS).sum(dim=1).min() > 0.99


def test_another_file_is_no_autoencoder(tmp_path):
    scattered(3).save(tmp_path / "g")
    with pytest.raises(InputError, match="is not the autoencoder"):
        Autoencoder.load(tmp_path / "g")


def test_regions_keep_to_outlines():
    target, closeness = street()
    cut, red = regions(target.color, closeness, 8), is_red(target)
    assert cut.unique().tolist() == list(range(cut.max() + 1))
    assert 30 < cut.max() < 48
    assert not set(cut[red].tolist()) & set(cut[~red].tolist())


def test_a_word_is_found_from_another_camera_and_in_space(autoencoder):
    target, other = street()[0], street(left=1, board_left=2)[0]
    gaussians = seed([target, street(left=-8, board_left=-30)[0]], BOARD_SIZE, torch.device("cpu"))
    codes = autoencoder.encode(WORDS)[(~is_red(target)).long()]
    field = fit_codes(gaussians, [target], [codes]).placed(other.origin_from_body)
    scores = relevance(field.language, autoencoder, WORDS[0], WORDS[1:])
    heat = render(field, other.camera, scores[:, None]).values[..., 0]
    assert heat[is_red(other)].mean() > 0.8
    assert heat[~is_red(other)].mean() < 0.05
    place, score = peaks(field, scores, 2)[0]
    assert place.tolist() == pytest.approx([6, 2, 1.3], abs=0.3)
    assert score > 0.9
    unseen = field.means[:, 1] < -12
    assert unseen.any()
    assert (autoencoder.decode(field.language[unseen]) @ WORDS[1]).median() > 0.99
