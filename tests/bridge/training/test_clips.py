import json
import logging
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bridge
from bridge.scene import load_rig
from bridge.scene.folder import write_scene
from bridge.sources.datasets.nuscenes.dataset import NuScenes
from generator.errors import InputError
from generator.training.data import UnreadablePicture
from generator.views import ViewAngles
from tests.bridge.sources.datasets.nuscenes import drive
from tests.bridge.training.support import IN_ORDER, SIZE, UNLABELLED, every_clip, file_of, source, write_drive


@pytest.fixture
def root(tmp_path, caplog):
    caplog.set_level(logging.INFO, "simreal")
    return write_drive(tmp_path / "nu scenes", ("scene-0001", "scene-0003"))


def headings(clip):
    return np.degrees(ViewAngles.of(clip.conditions).heading)


def test_a_clip_has_the_conditions_that_rendering_gets_and_the_pictures_of_its_time(root):
    rendered = bridge.project(bridge.load(root, scene="scene-0001"), SIZE)
    clips = every_clip(source(root, split="train", **IN_ORDER), 3, None)
    clips.sort(key=lambda clip: clip.conditions.world_from_ego[0, 0, 0, 3])
    assert len(clips) == 9
    for start, clip in enumerate(clips):
        expected = rendered.window(start, start + 3)
        assert expected.layout[:, :, :3].any() and expected.layout[:, :, 3:].any()
        np.testing.assert_array_equal(clip.conditions.layout, expected.layout)
        assert clip.conditions.prompts == expected.prompts
        # A picture's grey tells its time, and so does the ego's place.
        time_s = (clip.conditions.world_from_ego[:, :, 0, 3] - 100) / 10
        np.testing.assert_allclose(clip.images.mean(axis=(2, 3, 4)), 20 + drive.GREY_PER_S * time_s, atol=1.5)
        assert clip.has_boxes and clip.has_map and clip.conditions.cameras_known


def test_every_clip_comes_once_and_by_its_key_alone(root):
    clips = source(root)
    ids = [clip.picture_ids for clip in every_clip(clips, 4, 1)]
    assert len(set(ids)) == len(ids) == 2 * 8 * 2
    pickled = pickle.dumps(clips)
    assert len(pickled) < 5000
    again, first = pickle.loads(pickled).clips((0, 21), 4, 1)[0], clips.clips((0, 21), 4, 1)[0]
    assert (again.picture_ids, again.conditions.prompts) == (ids[21], first.conditions.prompts)


def test_an_absent_map_is_refused_unless_allowed(root):
    (root / "maps/expansion/boston-seaport.json").unlink()
    with pytest.raises(InputError, match=r"data.logs: no map in scene-0001, scene-0003.*allow_missing: \[map\]"):
        source(root)
    clip = source(root, allow_missing=["map"]).clips((0,), 1, None)[0]
    assert (clip.has_boxes, clip.has_map, clip.conditions.cameras_known) == (True, False, True)


def test_a_map_that_goes_during_the_run_is_refused(root):
    clips = source(root)
    (root / "maps/expansion/boston-seaport.json").unlink()
    with pytest.raises(InputError, match="no map in scene-000"):
        clips.clips((0,), 1, None)


def test_absent_images_are_refused_unless_left_out(root, caplog):
    for file in root.glob("s*/CAM_BACK/CAM_BACK_153315166*.jpg"):
        file.unlink()
    with pytest.raises(InputError, match=r"no images of CAM_BACK in scene-0003.*`cameras`.*\[images\]"):
        source(root)
    assert source(root, cameras=["cam_front"]).count(11, None) == 2
    assert source(root, allow_missing=["images"]).count(11, None) == 1
    assert "left out, since a camera has no images: scene-0003" in caplog.text


def test_no_clip_spans_a_gap_and_short_scenes_are_named(root, caplog):
    Path(file_of(every_clip(source(root, split="val"), 11, None)[0].picture_ids[5][0])).unlink()
    clips = source(root)
    assert "used only where every camera has a picture: scene-0003" in caplog.text
    assert clips.count(5, None) == 7 + 2
    clips.check_shape(6, 2)
    assert "too short for clips of 6 frames, and left out of those: scene-0003" in caplog.text
    with pytest.raises(InputError, match="clips of 6 views are asked for, but it has 2 cameras"):
        clips.check_shape(1, 6)
    with pytest.raises(InputError, match=r"clips of 12 frames.* is 11, in scene-0001, scene-0003"):
        clips.check_shape(12, None)


def test_a_picture_that_goes_during_the_run_is_unreadable(root):
    clips = source(root, split="val")
    next(root.glob("samples/CAM_FRONT/*_153315166*.jpg")).unlink()
    with pytest.raises(UnreadablePicture, match="scene-0003 has lost pictures"):
        clips.clips((0,), 11, None)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"split": "test"}, "data.logs: has no scene of the split 'test'"),
        ({"split": "tran"}, "data.logs.split: 'tran' is not one of"),
        ({"cameras": ["FRONT"]}, "data.logs.cameras: scene-0001 has no camera 'FRONT'; it has CAM_FRONT, CAM_BACK"),
        ({"kind": "scenes"}, "holds no scene folder"),
    ],
)
def test_wrong_keys_are_named(root, keys, message):
    with pytest.raises(InputError, match=message):
        source(root, **keys)


def test_a_rate_above_the_cameras_is_reported(root, caplog):
    source(root)
    assert not caplog.text
    source(root, fps=30)
    assert "pictures repeat: scene-0001, scene-0003" in caplog.text


def test_a_large_data_set_is_read_once_until_it_changes(tmp_path, monkeypatch):
    root, read, reads = drive.write(tmp_path / "n", drive.tables([f"s{n}" for n in range(8)])), NuScenes.read, []
    monkeypatch.setattr(NuScenes, "read", lambda *arguments: reads.append(1) or read(*arguments))

    def opened():
        reads.clear()
        return source(root, allow_missing=["map"]).count(11, None), len(reads)

    assert [opened(), opened()] == [(8, 8), (8, 0)]
    drive.write_map(root)
    assert opened() == (8, 8)
    next(root.glob("samples/CAM_FRONT/*")).unlink()
    assert opened() == (7, 8)


def test_stored_scenes_give_the_clips_of_their_source(root, tmp_path):
    write_scene(bridge.load(root, scene="scene-0003"), tmp_path / "all/val/a/scene")
    write_scene(bridge.load(root, scene="scene-0001", rig="front"), tmp_path / "all/train/b")
    stored = source(tmp_path / "all", "scenes", split="val").clips((3,), 2, None)[0]
    direct = source(root, split="val").clips((3,), 2, None)[0]
    assert stored.picture_ids == direct.picture_ids
    np.testing.assert_array_equal(stored.conditions.layout, direct.conditions.layout)
    with pytest.raises(InputError, match="no images of CAM_FRONT in train/b"):
        source(tmp_path / "all", "scenes")


def test_labels_are_not_drawn_through_stand_in_cameras(root, tmp_path):
    write_scene(bridge.load(root, scene="scene-0003"), tmp_path / "a")
    (header := tmp_path / "a/scene.json").write_text(
        json.dumps(json.loads(header.read_text()) | {"absent": ["calibration"]})
    )
    with pytest.raises(InputError, match=r"allow_missing: \[calibration, boxes, map\]"):
        source(tmp_path / "a", "scenes", allow_missing=["calibration"])
    clip = source(tmp_path / "a", "scenes", allow_missing=UNLABELLED).clips((0,), 2, None)[0]
    assert not (clip.conditions.layout.any() or clip.has_boxes or clip.has_map or clip.conditions.cameras_known)
    assert "car" not in str(clip.conditions.prompts)


def test_nuscenes_views_are_the_papers_ring(samples):
    clips = source(samples / "data/nuscenes_lidar", allow_missing=["map"])
    np.testing.assert_allclose(np.abs(headings(clips.clips((0,), 1, 6)[0])), [55, 0, 58, 111, 180, 109], atol=3)
    pairs = [headings(clip) for clip in every_clip(clips, 1, 2)]
    assert len(pairs) == 6
    assert all(50 < (left - right) % 360 < 75 for left, right in pairs)


@pytest.mark.parametrize("version", ["v1", "v2_converted"])
def test_waymo_views_are_the_papers_chain(samples, version):
    clips = source(samples / "data/waymo" / version, "waymo", allow_missing=["map"])
    clip = clips.clips((0,), 1, None)[0]
    np.testing.assert_allclose(headings(clip), [90, 45, 0, -45, -90], atol=2)
    assert clip.images.shape == (1, 5, 32, 64, 3)
    assert clips.count(1, 2) == 4


def test_argoverse_goes_without_its_portrait_camera_and_without_a_guessed_sky(samples, tmp_path):
    path = samples / "data/av2/sensor"
    with pytest.raises(InputError, match="no images of ring_front_left"):
        source(path, "av2", allow_missing=["images"])
    (log,) = (path / "val").iterdir()
    (copy := tmp_path / "val" / log.name).mkdir(parents=True)
    for entry in log.iterdir():
        if entry.name != "sensors":
            (copy / entry.name).symlink_to(entry)
    for camera in load_rig("av2").cameras:
        (folder := copy / "sensors/cameras" / camera.name).mkdir(parents=True)
        Image.new("RGB", (32, 32)).save(folder / f"{min((log / 'sensors/lidar').iterdir()).stem}.jpg")
    clip = source(tmp_path, "av2", **IN_ORDER).clips((0,), 1, None)[0]
    np.testing.assert_allclose(headings(clip), [45, -45, -99, -153, 153, 99], atol=3)
    assert clip.has_map and "car" in str(clip.conditions.prompts) and "daytime" not in str(clip.conditions.prompts)


def test_a_plain_video_claims_nothing(samples):
    file = samples / "data/video/kitti"
    with pytest.raises(InputError, match=r"allow_missing: \[boxes, calibration, map\]"):
        source(file, "videos")
    clips = source(file, "videos", allow_missing=UNLABELLED, **IN_ORDER)
    clip = clips.clips((0,), 2, 1)[0]
    assert clips.count(19, 1) == 78 - 18
    rendered = bridge.project(bridge.load(file, seconds=0.2), SIZE).window(0, 2)
    assert clip.conditions.prompts == rendered.prompts == (("street scene.",),) * 2
    assert not rendered.cameras_known
    assert not (clip.has_boxes or clip.has_map or clip.conditions.cameras_known or clips.rigs())


def test_a_layout_video_is_the_map_image(samples):
    path = samples / "data/cosmos/multiview_hdmap_posttrain_dataset"
    clip = source(path, "videos", allow_missing=["calibration"], cameras=["ftheta_camera_front_wide_120fov"]).clips(
        (0,), 1, None
    )[0]
    assert "/videos/ftheta_camera_front_wide" in clip.picture_ids[0][0]
    assert clip.has_map and not clip.has_boxes
    assert clip.conditions.layout[:, :, 3:].any() and not clip.conditions.layout[:, :, :3].any()
