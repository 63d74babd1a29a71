import pickle

import numpy as np
import pytest

import bridge
from bridge.sources.datasets import open_dataset
from bridge.sources.footage import read_pictures
from generator.errors import InputError
from tests.bridge.sources.datasets.videos.films import number_of, numbered, write


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_a_plain_video_at_the_scenes_rate(tmp_path):
    scene = bridge.load(write(tmp_path / "A drive.MP4", map(numbered, range(31))))
    assert scene.origin.absent == ("map", "calibration", "boxes", "poses", "lidar")
    assert [(camera.width, camera.height) for camera in scene.rig.cameras] == [(128, 32)]
    assert [number_of(p) for p in read_pictures(list(scene.captures.pictures.flat), (128, 32))] == list(range(0, 31, 3))


def test_names_and_split_folders(tmp_path):
    touch(tmp_path, "train/a.mp4", "train/a.webm", "train/._a.mp4", "train/a.txt", "val/city/b.c.mp4", "d.mov")
    (tmp_path / "val" / "loop").symlink_to(tmp_path)
    dataset = pickle.loads(pickle.dumps(open_dataset(tmp_path)))
    assert dataset.scenes() == ["d", "train/a.mp4", "train/a.webm", "val/city/b.c"]
    assert dataset.scenes("val") == ["val/city/b.c"] and len(dataset.scenes("train")) == 2


def test_the_split_by_name_survives_moves_and_additions(tmp_path):
    touch(tmp_path, *(f"one/{n}.mp4" for n in range(200)), *(f"two/deep/{n}.webm" for n in range(400)))
    one, two = open_dataset(tmp_path / "one"), open_dataset(tmp_path / "two")
    assert sorted(one.scenes("train") + one.scenes("val")) == one.scenes() and 3 < len(one.scenes("val")) < 20
    assert {name[5:] for name in two.scenes("val") if int(name[5:]) < 200} == set(one.scenes("val"))
    with pytest.raises(InputError, match="no test folder"):
        one.scenes("test")


def moving(frame):
    wave = 128 + 100 * np.sin((np.arange(64) + frame) / 8)
    return np.ascontiguousarray(np.broadcast_to(wave.astype(np.uint8)[None, :, None], (32, 64, 3)))


def chunks(root, starts, camera="camera_front"):
    for number, start in starts.items():
        name = f"{camera}/drive_{number}.mp4"
        write(root / "videos" / name, map(moving, range(start, start + 5)), fps=10)
        write(root / "control_input_hdmap_bbox" / name, map(numbered, range(start, start + 5)), fps=10)


def test_chunks_repeat_follow_or_cut(tmp_path):
    chunks(tmp_path, {8: 0, 9: 4, 10: 9, 11: 38, 13: 50})
    dataset = open_dataset(tmp_path)
    assert dataset.scenes() == ["drive_13", "drive_8"]
    scene = dataset.read("drive_8")
    shown = [layout and number_of(read_pictures([layout], (128, 32))[0]) for layout in scene.captures.layouts[:, 0]]
    assert shown == [*range(14), *[None] * 5, *range(38, 43)]
    assert (scene.captures.has_picture == scene.captures.has_layout).all() and len(scene.origin.repairs) == 2


def test_layout_videos_that_are_absent_or_do_not_fit(tmp_path):
    chunks(tmp_path, {0: 0, 1: 4})
    (layout := tmp_path / "control_input_hdmap_bbox/camera_front/drive_1.mp4").unlink()
    scene = bridge.load(tmp_path)
    assert scene.captures.has_layout.sum() == 4 and any("no layout video" in note for note in scene.origin.notes)
    write(layout, map(numbered, range(3)), fps=10)
    with pytest.raises(InputError, match="has 3 frames, but the video that it belongs to has 5"):
        bridge.load(tmp_path)


def test_the_cosmos_sample(samples):
    scene = bridge.load(samples / "data" / "cosmos", fps=30)
    assert scene.frames == 88 and scene.captures.has_picture.all() and scene.captures.has_layout.all()
    assert [camera.name.split("_", 2)[2].rsplit("_", 1)[0] for camera in scene.rig.cameras] == [
        *("cross_left", "front_tele", "front_wide", "cross_right", "rear_right", "rear_tele", "rear_left")
    ]
    for picture, layout in zip(scene.captures.pictures.flat, scene.captures.layouts.flat, strict=True):
        assert (picture.file.parts[-2:], picture.index) == (layout.file.parts[-2:], layout.index)
