from dataclasses import replace

import numpy as np
import pytest

from generator.coverage import coverage_warnings
from generator.settings import find_model
from generator.views import take_views, view_mask, view_order
from tests.generator import tiny

NUSCENES_FOV = (65, 65, 65, 65, 89, 65)
WAYMO = (90, 45, 0, -45, -90)
AV2_SIX = (45, -45, -99, -153, 153, 99)
AV2 = (45, 0, -45, -99, -153, 153, 99)
AV2_FOV = (62.5, 47, 62.5, 62.5, 62.5, 62.5, 62.5)


@pytest.mark.parametrize(
    ("yaws", "fov", "ring"),
    [
        (tiny.NUSCENES, NUSCENES_FOV, True),
        (AV2_SIX, 62.5, True),
        (AV2, AV2_FOV, True),
        (WAYMO, 50, False),
        (tiny.NUSCENES[:3], 65, False),
        ((-120, 180, 120), 65, False),
        ((0,), 65, False),
    ],
)
def test_trained_order_and_mask_from_any_order(yaws, fov, ring):
    clip, index = tiny.conditions(1, yaws, fov), np.arange(len(yaws))
    apart = np.abs(index[:, None] - index)
    expected = (apart <= 1) | (ring & (apart == len(yaws) - 1))
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(index)
        shuffled = take_views(clip, order)
        assert order[view_order(shuffled)].tolist() == index.tolist()
        assert (view_mask(shuffled) == expected[order][:, order]).all()


def test_views_see_all_that_they_overlap_and_none_across_a_wide_gap():
    assert view_mask(tiny.conditions(1, (30, 0, -30), 90)).all()
    assert (view_mask(tiny.conditions(1, (0, 180))) == np.eye(2)).all()


def test_the_left_camera_of_a_stereo_pair_comes_first():
    clip = tiny.conditions(1, (0, 0))
    clip.ego_from_camera[:, 1, 3] = -0.25, 0.25
    assert view_order(clip).tolist() == [1, 0]
    assert view_mask(clip).all()


def warnings(*args, model="unimlvg", fps=10, size=(448, 256), **options):
    return coverage_warnings(find_model(model), replace(tiny.conditions(1, *args, size=size, **options), fps=fps))


@pytest.mark.parametrize("model", ["unimlvg", "ctsd35"])
def test_trained_rigs_do_not_warn_except_for_the_seventh_camera_of_av2(model):
    assert warnings(tiny.NUSCENES, NUSCENES_FOV, model=model) == []
    assert warnings((0,), model=model) == []
    assert warnings(WAYMO, 50, z=2.11, native=[(1920, 886), *[(1920, 1280)] * 3, (1920, 886)], model=model) == []
    (only,) = warnings(AV2, AV2_FOV, z=1.4, native=[(2048, 1550), (1550, 2048), *[(2048, 1550)] * 5], model=model)
    assert "6 cameras on the closest rig (av2), not 7: camera 2 (heading 0 degrees)" in only


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"yaws": (25,)}, "another heading"),
        ({"fov": 120}, "camera 1 has 120 degrees against 65"),
        ({"z": 3.5}, "another height"),
        ({"pitch": -30}, "another pitch"),
        ({"native": (900, 1600)}, "another aspect ratio"),
        ({"fps": 30}, "at 10 frames a second, not 30"),
        ({"size": (224, 128)}, "at 448x256 pixels, not 224x128"),
    ],
)
def test_each_difference_gives_one_warning(options, words):
    (only,) = warnings(**{"yaws": (0,)} | options)
    assert words in only
