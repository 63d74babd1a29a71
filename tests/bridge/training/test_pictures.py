import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bridge.scene import FileBytes, VideoFrame
from bridge.training.order import shuffled
from bridge.training.pictures import load_pictures, picture_id
from bridge.training.recycling import recycled
from generator.training.data import UnreadablePicture


@pytest.fixture
def jpegs(samples):
    return sorted((samples / "data/nuscenes_lidar/samples").glob("CAM*/*.jpg"))


def difference_db(file, size):
    expected = np.asarray(Image.open(file).convert("RGB").resize(size, Image.Resampling.BILINEAR), float)
    return 10 * np.log10(255**2 / max(np.square(load_pictures([FileBytes(file)], size)[0] - expected).mean(), 1e-9))


@pytest.mark.parametrize("size", [(448, 256), (224, 128), (304, 176), (688, 384), (64, 32)])
def test_pictures_are_close_to_pillows_from_full_size(jpegs, size):
    """45 dB is an error of 1.4 grey levels. Decoding at a quarter of the size for 448 by 256 gives 41 dB."""
    assert min(difference_db(file, size) for file in jpegs) > 45


@pytest.mark.parametrize(
    ("name", "mode", "shape", "options"),
    [
        ("odd.jpg", "RGB", (1585, 881), {}),
        ("portrait.jpg", "RGB", (775, 1024), {"subsampling": 0}),
        ("grey.jpg", "L", (1600, 900), {"progressive": True}),
        ("small.jpg", "RGB", (100, 60), {}),
        ("a picture.png", "RGBA", (320, 180), {}),
    ],
)
def test_other_sizes_and_encodings(jpegs, tmp_path, name, mode, shape, options):
    Image.open(jpegs[0]).resize(shape).convert(mode).save(tmp_path / name, **options)
    assert difference_db(tmp_path / name, (224, 128)) > 45


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"<html>404</html>",
        lambda data: data[:100],
        lambda data: data[: len(data) // 2],
        lambda data: data[:40_000] + bytes(4096) + data[44_096:],
    ],
    ids=["empty", "text", "header", "half", "lost block"],
)
def test_a_damaged_picture_is_named(jpegs, tmp_path, damage):
    (file := tmp_path / "bad.jpg").write_bytes(damage(jpegs[0].read_bytes()))
    with pytest.raises(UnreadablePicture, match=r"bad\.jpg: cannot be read as a picture"):
        load_pictures([FileBytes(jpegs[0]), FileBytes(file)], (64, 32))


@pytest.mark.parametrize("kind", [FileBytes, lambda file: VideoFrame(file, 0)])
def test_a_lost_file_is_named(tmp_path, kind):
    with pytest.raises(UnreadablePicture, match="gone"):
        load_pictures([kind(tmp_path / "gone")], (64, 32))


def test_a_pictures_id_changes_with_whatever_changes_its_pixels(tmp_path):
    (file := tmp_path / "a").write_bytes(bytes(9))
    pictures = FileBytes(file), FileBytes(file, 0, 4), FileBytes(file, 4, 4), VideoFrame(file, 0), VideoFrame(file, 1)
    ids = [picture_id(picture, size) for picture in pictures for size in ((64, 32), (32, 64))]
    os.utime(file, ns=(1, 1))
    assert len({*ids, picture_id(pictures[0], (64, 32))}) == 11


@given(st.integers(1, 200), st.integers(0, 2**40))
def test_each_sweep_takes_everything_once(count, seed):
    first, second = ([shuffled((seed, sweep * count + n), count) for n in range(count)] for sweep in range(2))
    assert sorted(first) == sorted(second) == list(range(count))
    assert count < 20 or first not in (second, sorted(first))


def test_early_draws_spread_over_a_huge_data_set():
    tenths = np.bincount([shuffled((7, number), 50_000_000) // 5_000_000 for number in range(2000)])
    assert len(tenths) == 10
    assert np.abs(tenths - 200).max() < 50


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    first = recycled((7, 11))
    first[:] = 5
    address, corner = first.ctypes.data, first[2:].T[3]
    del first
    (second := recycled((7, 11)))[:] = 9
    assert (corner == 5).all() and second.ctypes.data != address
    del corner
    assert recycled((11, 7)).ctypes.data == address
