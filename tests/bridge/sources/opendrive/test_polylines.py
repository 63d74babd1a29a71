import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bridge.sources.opendrive.polylines import join, simplify


@given(st.integers(0, 1000), st.lists(st.integers(2, 60), min_size=1, max_size=4))
def test_simplified_lines_stay_within_a_centimetre_in_3d(seed, sizes):
    random = np.random.default_rng(seed)
    lines = [np.cumsum(random.normal([0.1, 0, 0], 0.006, (size, 3)), axis=0) for size in sizes]
    for line, simple in zip(lines, simplify(lines), strict=True):
        assert (simple[[0, -1]] == line[[0, -1]]).all()
        dense = np.linspace(simple[:-1], simple[1:], 2000).reshape(-1, 3)
        assert max(np.linalg.norm(dense - point, axis=1).min() for point in line) <= 0.0102


def test_join_chains_only_what_goes_on_at_the_same_height():
    def line(start, end, z=0.0):
        return np.array([[start, 0, z], [end, 0, z]])

    chains = join([line(1, 2), line(0, 1), line(2, 3, z=5), line(2, 1.5)])
    assert sorted((chain[0, 0], chain[-1, 0]) for chain in chains) == [(0, 2), (2, 1.5), (2, 3)]
