import gzip
import pickle
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.projection.prompts import time_of_day
from bridge.scene.folder import write_scene
from bridge.scene.poses import transform_points
from bridge.scene.views import Views
from bridge.sources.datasets import open_dataset
from bridge.sources.datasets.waymo import cache, read_points, v1
from generator.errors import InputError
from tests.bridge.sources.datasets.waymo.drive import HOME, NAME, Drive, jpeg, message, point, pose, record

LINE = message((4, message((1, 7), (2, [point(HOME + np.array([2, y, 0])) for y in (0, 50)]))))
both_versions = pytest.mark.parametrize("write", [Drive.write_v1, Drive.write_v2], ids=["v1", "v2"])


def seen(scene, frame, view):
    """The first car's centre in that camera's frame."""
    views = Views(scene)
    return transform_points(views.cameras_from_world(frame)[view], views.boxes(frame)[view].pose.position)[0]


@both_versions
def test_each_picture_has_its_own_pose(write, tmp_path):
    scene = bridge.load(write(Drive(), tmp_path))
    np.testing.assert_allclose(scene.time_s, [0, 0.1, 0.2, 0.3])
    np.testing.assert_allclose(scene.boxes.at(2).pose.position[0] - HOME, [-3, 23, 0.8], atol=1e-6)
    np.testing.assert_allclose(seen(scene, 2, 2), [-3, 1.2, 19.5], atol=1e-6)
    # The left camera fired 30 ms, and so 0.3 m, earlier.
    np.testing.assert_allclose(seen(scene, 2, 0), [19.8, 1.2, 3], atol=1e-6)
    np.testing.assert_allclose(scene.captures.time_s[2], [0.17, 0.19, 0.2, 0.21, 0.23], atol=1e-6)
    stored = [picture.read_bytes() for picture in scene.captures.pictures.flat]
    assert stored == [jpeg(frame, camera) for frame in range(4) for camera in (4, 2, 1, 3, 5)]
    assert time_of_day(scene.weather_at(0)) == "night" and scene.weather_at(0).rain > 0


@both_versions
def test_cameras_see_the_synced_boxes_and_labels_stay_the_lidars(write, tmp_path):
    path = write(Drive(synced=True), tmp_path)
    for fps, frame, picture in ((10, 2, 2), (25, 2, 1)):
        scene = bridge.load(path, fps=fps)
        np.testing.assert_allclose(
            scene.boxes.at(frame).pose.position[0, 1] - HOME[1], 20 + 15 * frame / fps, atol=2e-3
        )
        np.testing.assert_allclose(seen(scene, frame, 2), [-3, 1.2, 18.75 + 0.5 * picture], atol=2e-3)


def test_poses_move_onto_the_map_which_v2_takes_from_v1(tmp_path):
    drive = Drive(features=(LINE,), drift=(0.5, 0, 0))
    components = drive.write_v2(tmp_path / "v2" / "training")
    assert "map" in bridge.load(components).origin.absent
    file = drive.write_v1(tmp_path / "v1" / "individual_files" / "training")
    for scene in (bridge.load(file), bridge.load(components)):
        assert [(e.kind, e.subtype) for e in scene.map] == [("marking", "solid solid yellow")]
        np.testing.assert_allclose(scene.map[0].points[0] - scene.ego.position[2], [1, -2, 0], atol=1e-6)
        np.testing.assert_allclose(seen(scene, 2, 2), [-3, 1.2, 19.5], atol=1e-6)
        assert file in scene.origin.files and scene.origin.absent == ("lidar",)


@both_versions
def test_range_images_become_points(write, tmp_path):
    def top(frame):
        """The upper beam hits to the left, while the vehicle is a metre further north than the frame's pose."""
        ranges = np.full((2, 2, 4), -1.0)
        ranges[0, 0] = (10 + frame, 0.5, 0, 0)
        return ranges, np.tile([0, 0, np.pi / 2, *(HOME + np.array([0, frame + 1, 0]))], (2, 2, 1))

    def rear(_):
        ranges = np.zeros((2, 3, 4))
        ranges[1, 1] = (2, 30, 0, 0)
        return ranges, None

    lasers = {1: ([-0.3, 0.0], pose((1, 0, 2), 148), top), 5: ((-np.pi / 3, np.pi / 3), pose((-1, 0, 1), 180), rear)}
    scene = bridge.load(write(Drive(frames=5, lasers=lasers), tmp_path))
    for frame in (3, 1, 0, 4, 4):
        expected = [[2, 10 + frame, 2, 0.5], [np.sqrt(3) - 1, 0, 0, 1]]
        np.testing.assert_allclose(read_points(scene.captures.sweeps[frame]), expected, atol=1e-4)
        np.testing.assert_allclose(scene.captures.sweeps[frame].world_from_points, scene.world_from_ego(frame))


@both_versions
def test_splits_are_the_folders(write, tmp_path):
    for folder, name in (("training", "a"), ("training_0001", "b"), ("validation", "c"), ("extra", "d")):
        write(Drive(frames=3), tmp_path / folder, name)
    dataset = pickle.loads(pickle.dumps(open_dataset(tmp_path)))
    assert [dataset.scenes(s) for s in ("train", "Validation", "test", None)] == [["a", "b"], ["c"], [], list("abcd")]
    assert dataset.seconds("c") == pytest.approx(0.2) and dataset.read("c", seconds=0.2).frames == 2
    with pytest.raises(InputError, match="not one of train"):
        dataset.scenes("dev")
    with pytest.raises(InputError, match="no folder named after a split"):
        open_dataset(tmp_path / "extra").scenes("train")


def test_a_cut_file_keeps_its_whole_frames(tmp_path):
    file = Drive().write_v1(tmp_path)
    file.write_bytes(file.read_bytes()[:-100])
    scene = bridge.load(file)
    assert scene.frames == 3 and "kept the 3 whole frames" in scene.origin.repairs[0]


def test_a_damaged_record_leaves_a_frame_without_pictures(tmp_path):
    file = Drive().write_v1(tmp_path)
    data = bytearray(file.read_bytes())
    data[len(data) * 3 // 8] ^= 1
    file.write_bytes(data)
    scene = bridge.load(file)
    assert scene.captures.has_picture.sum(axis=1).tolist() == [5, 0, 5, 5]
    assert "checksum fails: 1." in scene.origin.repairs[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(record(Drive().payload(0)), mtime=0), "not an uncompressed TFRecord"),
        (record(Drive().payload(0))[:-9], "cut short"),
        (record(b"\xff\xff"), "not a Frame"),
        (record(Drive().payload(0)) * 2, "a second frame has this timestamp"),
        (record(Drive().payload(0)) + record(Drive().payload(1).replace(b"123_", b"456_")), "more than one segment"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_record_files(content, cause, tmp_path):
    (file := tmp_path / "a.tfrecord").write_bytes(content)
    with pytest.raises(InputError, match=f"a.tfrecord.*{cause}"):
        bridge.load(file)


@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), min_size=1, max_size=6))
def test_any_frame_reads_or_is_refused(tmp_path_factory, changes):
    payload = bytearray(Drive(features=(LINE,), synced=True, picture=lambda *_: b"jpeg").payload(0))
    for share, value in changes:
        payload[int(share * len(payload))] = value
    (file := tmp_path_factory.mktemp("changed") / "a.tfrecord").write_bytes(record(bytes(payload)))
    try:
        assert np.isfinite(bridge.load(file).boxes.corners()).all()
    except InputError as error:
        assert error.file == file


def test_bad_components(tmp_path):
    Drive().write_v2(tmp_path)
    boxes = tmp_path / "lidar_box" / f"{NAME}.parquet"
    pq.write_table(pq.read_table(boxes).drop_columns("[AComponent].box.heading"), boxes)
    with pytest.raises(InputError, match=r"lidar_box.*has no column 'box.heading'"):
        bridge.load(tmp_path)
    boxes.write_bytes(boxes.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"lidar_box.*not a readable Parquet file"):
        bridge.load(tmp_path)
    boxes.unlink()
    assert "boxes" in bridge.load(tmp_path).origin.absent
    (tmp_path / "vehicle_pose" / boxes.name).unlink()
    with pytest.raises(InputError, match=r"vehicle_pose.*is missing"):
        bridge.load(tmp_path)


def test_a_file_is_scanned_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMREAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "CACHED_FROM_BYTES", 0)
    scans, scan = [], v1._scan
    monkeypatch.setattr(v1, "_scan", lambda file: scans.append(file) or scan(file))
    drive = Drive(features=(LINE,), synced=True)
    file = drive.write_v1(tmp_path / "data")
    first, second = bridge.load(file), bridge.load(file)
    assert len(scans) == 1 and (first.captures.pictures == second.captures.pictures).all()
    np.testing.assert_array_equal(bridge.project(first, (48, 32)).layout, bridge.project(second, (48, 32)).layout)
    (entry,) = (tmp_path / "cache" / "waymo").iterdir()
    entry.write_bytes(entry.read_bytes()[:200])
    assert bridge.load(file).frames == 4 and len(scans) == 2
    replace(drive, frames=2).write_v1(file.parent)
    assert bridge.load(file).frames == 2


@pytest.mark.parametrize(
    ("stats", "weather", "opening"),
    [
        (("", ""), None, ""),
        (("Night", "unknown"), None, "night. "),
        (("", ""), "sunset", "sunset. "),
        (("", ""), "clear", "clear sky. "),
        (("Day", "unknown"), "fog", "daytime. foggy. "),
    ],
)
def test_prompts_name_only_the_sky_that_is_stated(tmp_path, stats, weather, opening):
    file = Drive(stats=stats).write_v1(tmp_path / "in")
    write_scene(bridge.load(file), tmp_path / "plain")
    write_scene(direct := bridge.load(file, weather=weather), tmp_path / "edited")
    for scene in (direct, bridge.load(tmp_path / "edited"), bridge.load(tmp_path / "plain", weather=weather)):
        assert bridge.project(scene, (32, 16)).prompts[0][0].startswith(f"{opening}street scene.")
