"""The video files, read back by the ffmpeg program."""

import imageio.v3 as imageio
import numpy as np
import pytest

from bridge.exports.video import RigVideos
from bridge.scene import load_rig

COLOURS = [(0, 0, 0), (255, 255, 255), (220, 30, 30), (30, 60, 200), (40, 180, 60)]


@pytest.mark.parametrize(("quick", "size", "fps"), [(True, (64, 32), 10), (False, (63, 33), 30000 / 1001)])
def test_frames_come_back_in_order_and_colour_though_the_caller_reuses_its_array(tmp_path, quick, size, fps):
    views = np.empty((1, *size[::-1], 3), np.uint8)
    with RigVideos(tmp_path, load_rig("front"), size, fps, "a caption", quick) as videos:
        for colour in COLOURS:
            views[:] = colour
            videos.append(views)
    for file in (tmp_path / "video/CAM_FRONT.mp4", tmp_path / "surround.mp4"):
        assert np.abs(imageio.imread(file, plugin="FFMPEG")[:, 8, 8].astype(int) - COLOURS).max() <= 3
        meta, stored = imageio.immeta(file, plugin="FFMPEG"), file.read_bytes()
        assert meta["fps"] == pytest.approx(fps, abs=0.01) and meta["pix_fmt"].startswith("yuv420p(tv, smpte170m")
        assert stored.index(b"moov") < stored.index(b"a caption") < stored.index(b"mdat")


def test_a_full_disk_is_an_error(tmp_path):
    resource = pytest.importorskip("resource")
    noise = np.random.default_rng(0).integers(0, 256, (40, 1, 128, 224, 3), np.uint8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(OSError), RigVideos(tmp_path, load_rig("front"), (224, 128), 10, "", quick=True) as videos:
            resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
            for views in noise:
                videos.append(views)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
