from fractions import Fraction

import imageio_ffmpeg
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.sources.datasets.videos import decoding
from bridge.sources.datasets.videos.decoding import probe, read_frames
from generator.errors import InputError
from tests.bridge.sources.datasets.videos.films import number_of, numbered, write

CODECS = {"mp4": "libx264", "mkv": "libx264", "ts": "libx264", "avi": "mpeg4", "webm": "libvpx", "flv": "libx264"}


@pytest.fixture(scope="module", params=CODECS)
def film(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("films") / f"a: 100%d.{request.param}"
    return write(file, map(numbered, range(400)), Fraction(30000, 1001), codec=CODECS[request.param])


@given(st.lists(st.integers(0, 399), max_size=4))
def test_any_frames_in_any_order(film, indices):
    assert probe(film).frames == 400
    assert [number_of(picture) for picture in read_frames(film, [*indices, 399])] == [*indices, 399]


def test_a_late_frame_is_sought(film, monkeypatch):
    probe(film)
    decoded, frames = [], decoding._Video.frames
    monkeypatch.setattr(decoding._Video, "frames", lambda video: (decoded.append(1) or f for f in frames(video)))
    assert number_of(read_frames(film, [390], (64, 16))[0]) == 390 and len(decoded) < 70


def test_a_varying_rate_is_read_by_time(tmp_path):
    ticks = [*range(30), *range(30, 90, 3), *range(90, 121)]
    scene = bridge.load(write(tmp_path / "a.mp4", map(numbered, ticks), ticks=ticks), fps=2)
    pictures = scene.captures.pictures[:, 0]
    shown = [number_of(picture) for picture in read_frames(pictures[0].file, [p.index for p in pictures])]
    assert scene.frames >= 8
    np.testing.assert_allclose(shown, 30 * scene.time_s, atol=3)


def test_a_turned_video_is_upright_as_ffmpeg_shows_it(tmp_path):
    file = write(tmp_path / "a.mp4", [numbered(3)] * 2, rotation=90)
    _, shown, *_ = imageio_ffmpeg.read_frames(file)
    assert (probe(file).width, probe(file).height) == (32, 128)
    np.testing.assert_allclose(read_frames(file, [0])[0], np.frombuffer(shown, np.uint8).reshape(128, 32, 3), atol=8)
    assert read_frames(file, [0], (20, 40))[0].shape == (40, 20, 3)


@pytest.mark.parametrize(("suffix", "options"), [("mp4", {"movflags": "faststart"}), ("mkv", {})])
def test_a_cut_file_keeps_what_is_whole(suffix, options, tmp_path):
    file = write(tmp_path / f"a.{suffix}", map(numbered, range(600)), options=options)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    count = probe(file).frames
    assert 250 < count < 450 and "of the 20.0 s it states" in bridge.load(file).origin.repairs[0]
    last = list(range(count - 8, count))
    assert [number_of(picture) for picture in read_frames(file, last)] == last
    with pytest.raises(InputError, match=f"frame {count}: has {count} frames"):
        read_frames(file, [count])


@pytest.mark.parametrize("content", [b"", b"not a video" * 50, b"ffconcat version 1.0\nfile other.mp4\n"])
def test_what_is_no_video_is_refused(content, tmp_path):
    write(tmp_path / "other.mp4", [numbered(0)] * 2)
    (file := tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp4: cannot be read as a video"):
        bridge.load(file)


def test_real_videos_have_the_frames_that_decode(samples):
    counts = {"solidWhiteRight": 221, "test_video": 38, "project_video_cut": 76, "test_small1": 88}
    assert {file.stem: probe(file).frames for file in samples.glob("data/video/udacity/*.mp4")} == counts
    # This one's header counts three frames before its start.
    file = samples / "data/video/udacity/test_small1.mp4"
    _, *shown = imageio_ffmpeg.read_frames(file, output_params=["-frames:v", "30", "-s", "160x90"])
    shown = np.frombuffer(b"".join(shown), np.uint8).reshape(30, 90, 160, 3).astype(int)
    for index, picture in zip((0, 28), read_frames(file, [0, 28], (160, 90)), strict=True):
        assert np.abs(shown - picture).mean(axis=(1, 2, 3)).argmin() == index
