import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from generator.errors import InputError
from generator.understanding.config import Sampling
from generator.understanding.poses import lengthened, read_poses, shortened, write_poses, yaws
from generator.understanding.tables import WIDTH, chosen_rows, read_table, sampled, write_table
from tests.generator.understanding.support import table


def test_the_top_are_upright_and_near_and_the_rest_is_spread_evenly():
    road = table([(x, 0, 0) for x in range(1, 41)], scales=(0.5, 0.5, 0.001))
    posts, out_of_reach = table([(30, 1, 1), (10, 1, 1), (20, 1, 1)]), table([(70, 0, 1), (5, 0, 9)], scales=(9, 9, 9))
    chosen = sampled([road, posts[:2], out_of_reach], Sampling(top_k=2, uniform=4))
    assert chosen[:, 0].tolist() == [10, 30, 1, 11, 21, 31]


@given(st.integers(0, 60), st.integers(0, 20), st.integers(1, 20))
def test_no_gaussian_is_taken_twice_and_no_place_is_left_empty(count, top_k, uniform):
    rows = chosen_rows(
        table(np.random.default_rng(count).uniform(-5, 5, (count, 3))), Sampling(top_k=top_k, uniform=uniform)
    )
    assert len(set(rows.tolist())) == len(rows) == min(count, top_k + uniform)


def test_a_file_keeps_its_table_and_a_wrong_one_is_named(tmp_path):
    whole, file = torch.rand(5, WIDTH + 4).half().float(), tmp_path / "a.safetensors"
    write_table(whole, file)
    assert read_table(file, 4).equal(whole)
    assert read_table(file, 0).equal(whole[:, :WIDTH])
    with pytest.raises(InputError, match=r"a.safetensors: features: expected a tensor of shape \[5, 8\]"):
        read_table(file, 8)
    file.write_bytes(b"\x80\x02}q\x00.")
    with pytest.raises(InputError, match="cannot be read as safetensors"):
        read_table(file, 0)


def test_the_papers_poses_are_read_and_shortened():
    text = "Before [PT, [-7.45, 3.05, 0.16, 0.0, 0.0, -0.36, 0.93], [-2.15, 0.26, 0.04, 0.0, 0.0, -0.1, 1.0]]. After"
    assert write_poses(read_poses(text)) == text[7:-7]
    assert shortened(text) == "Before [PT -7.4 3 -42; -2.2 0.3 -11]. After"
    assert len(read_poses("[PT, [1, 2, 3]]")) == len(read_poses(lengthened("[PT 1 2 3; 4]"))) == 0


@given(st.lists(st.tuples(st.floats(-200, 200), st.floats(-200, 200), st.floats(-3, 3)), min_size=1, max_size=6))
def test_short_poses_lose_only_their_rounding(rows):
    rows = np.array(rows)
    poses = np.column_stack([rows[:, :2], np.zeros(len(rows)), Rotation.from_euler("z", rows[:, 2:]).as_quat()])
    back = read_poses(lengthened(shortened(write_poses(poses))))
    assert np.allclose(back[:, :2], rows[:, :2], atol=0.06)
    assert np.allclose(yaws(back), rows[:, 2], atol=0.04)
