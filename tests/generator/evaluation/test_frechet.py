import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from generator.evaluation.frechet import Moments, frechet_distance


def gaussian(rows):
    return rows.mean(axis=0), np.cov(rows, rowvar=False)


def test_closed_form_of_covariances_with_the_same_axes():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    first = np.zeros(3), axes @ np.diag([1.0, 4, 0]) @ axes.T
    second = np.array([1.0, 2, 2]), axes @ np.diag([9.0, 4, 25]) @ axes.T
    assert frechet_distance(first, second) == pytest.approx(9 + (3 - 1) ** 2 + 0 + 5**2, rel=1e-12)


@given(st.integers(0, 1000), st.integers(2, 40))
def test_agrees_with_scipys_matrix_root(seed, width):
    random = np.random.default_rng(seed)
    a, b = (gaussian(random.normal(size=(100, width)) @ random.normal(size=(width, width))) for _ in range(2))
    root = scipy.linalg.sqrtm(a[1] @ b[1]).real
    expected = np.square(a[0] - b[0]).sum() + np.trace(a[1] + b[1] - 2 * root)
    assert frechet_distance(a, b) == pytest.approx(expected, rel=1e-7)
    assert frechet_distance(b, a) == pytest.approx(expected, rel=1e-7)


def test_fewer_samples_than_features():
    rows = np.random.default_rng(0).normal(size=(5, 200))
    assert frechet_distance(gaussian(rows), gaussian(rows)) < 1e-10
    assert frechet_distance(gaussian(rows), gaussian(rows + 0.5)) == pytest.approx(200 * 0.25, rel=1e-12)
    assert frechet_distance(gaussian(np.ones((3, 4))), gaussian(np.zeros((3, 4)))) == 4


@given(st.lists(st.integers(0, 700), max_size=12))
def test_batches_of_any_size_give_numpys_moments_despite_an_offset(cuts):
    rows, moments = np.random.default_rng(0).normal(1e6, 1, size=(700, 5)), Moments()
    for batch in np.split(rows, sorted(cuts)):
        moments.add(batch)
    assert moments.count == 700
    for found, expected in zip(moments.gaussian(), gaussian(rows), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-9)


def test_memory_does_not_grow_with_the_samples():
    def peak(batches):
        moments = Moments()
        tracemalloc.start()
        for _ in range(batches):
            moments.add(np.ones((16, 64)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(500) < 1.1 * peak(50)


def test_features_that_are_not_finite_are_refused():
    with pytest.raises(FloatingPointError):
        Moments().add([[1.0, np.nan]])
