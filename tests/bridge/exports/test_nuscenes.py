import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

import bridge
from bridge.batch.merge import merge_exports
from bridge.exports.nuscenes import mask
from bridge.exports.nuscenes.splits import name_scenes
from bridge.exports.nuscenes.vocabulary import category_name
from bridge.scene import CATEGORIES
from bridge.sources.datasets import open_dataset
from bridge.sources.datasets.nuscenes.labels import category_of, split_scenes
from bridge.sources.datasets.nuscenes.supplement import Supplement
from bridge.sources.datasets.sweep_logs import poses_of
from tests.bridge.builders import box, scene_of
from tests.bridge.exports.support import FORMULA, SCRIPT, SIZE, contents, grey, placed, rendered, stored, street, tables
from tests.bridge.sources.datasets.nuscenes import drive

FAR = (-25_312.3, 4_200_000.7, 31.0)
TABLES = "attribute calibrated_sensor category ego_pose instance log map sample sample_annotation sample_data scene"


def export(source, out, **options):
    bridge.convert(source, out, to="nuscenes", **options)
    return out / "nuscenes"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("nuscenes")


@pytest.fixture(scope="module")
def root(home):
    return export(rendered(placed(street(), FAR, 2.0), home / "run"), home / "out")


def matrix(record):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = (
        Rotation.from_quat(record["rotation"], scalar_first=True).as_matrix(),
        record["translation"],
    )
    return pose


def by_token(found):
    return {record["token"]: record for name in found if name != "splits" for record in found[name]}


def annotations_of(found, track):
    (instance,) = (record for record in found["instance"] if record["track"] == track)
    return [record for record in found["sample_annotation"] if record["instance_token"] == instance["token"]]


def check_links(root):
    """Every token names a record, every chain runs both ways and forward in time, and every file is there."""
    found = tables(root)
    assert found.keys() == {*TABLES.split(), "sensor", "visibility", "splits"}
    tokens = {name: {record["token"]: record for record in found[name]} for name in found.keys() - {"splits"}}
    for name, records in tokens.items():
        assert len(records) == len(found[name])
        for record in records.values():
            for key, value in record.items():
                table = key.removeprefix("first_").removeprefix("last_").rpartition("_token")[0]
                table = "sample_annotation" if table == "annotation" else table
                assert not table or set(value if isinstance(value, list) else [value]) <= tokens[table].keys()
            if following := record.get("next"):
                assert records[following]["prev"] == record["token"]
                assert records[following].get("timestamp", 1) > record.get("timestamp", 0)
            assert "filename" not in record or (root / record["filename"]).is_file()
    return found


def test_key_frames_at_2_hz_with_sweeps_between(root):
    found = check_links(root)
    start = found["sample"][0]["timestamp"]
    assert [sample["timestamp"] - start for sample in found["sample"]] == [0, 500_000, 1_000_000]
    pictures = [row for row in found["sample_data"] if row["fileformat"] == "jpg"]
    assert [row["is_key_frame"] for row in pictures] == [frame % 5 == 0 for frame in range(12)]
    samples = [sample["token"] for sample in found["sample"]]
    assert [samples.index(row["sample_token"]) for row in pictures] == [0] + [1] * 5 + [2] * 6
    for frame, row in enumerate(pictures):
        with Image.open(root / row["filename"]) as picture:
            assert picture.size == SIZE == (row["width"], row["height"])
            assert abs(np.mean(picture) - grey(frame)) < 3


def test_a_box_projects_where_geometry_says(root):
    found = tables(root)
    rows, parked = by_token(found), annotations_of(found, FORMULA)[1]
    (shot,) = (
        r
        for r in found["sample_data"]
        if r["sample_token"] == parked["sample_token"] and r["is_key_frame"] and r["width"]
    )
    camera, pose = (
        rows[shot["calibrated_sensor_token"]],
        next(r for r in found["ego_pose"] if r["token"] == shot["ego_pose_token"]),
    )
    seen = np.linalg.inv(matrix(pose) @ matrix(camera)) @ matrix(parked)
    ahead, focal = 25 - 2.5 - 1.72, 800 / np.tan(np.radians(32.5))
    u, v, w = np.array(camera["camera_intrinsic"]) @ seen[:3, 3]
    assert (u / w, v / w) == pytest.approx((48 + focal * 7 / ahead * 96 / 1600, 32 + focal * 0.76 / ahead * 64 / 900))
    assert seen[:3, 0] == pytest.approx((0, 0, 1), abs=1e-9) and parked["size"] == [2, 4, 1.5]


def test_every_annotation_has_points_and_they_are_in_the_file(root):
    found = tables(root)
    rows, poses = by_token(found), {pose["token"]: pose for pose in found["ego_pose"]}
    for track, level in {SCRIPT: "4", FORMULA: "4", "Child": "1"}.items():
        for row in annotations_of(found, track):
            assert (row["visibility_token"], min(row["num_lidar_pts"], 2)) == (level, 2 if level == "4" else 1)
            (sweep,) = (r for r in found["sample_data"] if r["sample_token"] == row["sample_token"] and not r["width"])
            points = np.fromfile(root / sweep["filename"], "<f4").reshape(-1, 5)[:, :3]
            to_box = (
                np.linalg.inv(matrix(row))
                @ matrix(poses[sweep["token"]])
                @ matrix(rows[sweep["calibrated_sensor_token"]])
            )
            inside = np.abs(points @ to_box[:3, :3].T + to_box[:3, 3]) <= np.array(row["size"])[[1, 0, 2]] / 2
            assert inside.all(axis=1).sum() == row["num_lidar_pts"]


@pytest.mark.parametrize(
    ("rig", "by_model", "left_out", "counts"),
    [
        ("front", True, {"cone 1", "follower"}, ["3 of the key frames' 14 boxes, which the model", "2 of the key"]),
        ("waymo", False, {"follower"}, ["2 of the key frames' 14 boxes, which lie outside"]),
        ("nuscenes", True, {"cone 1"}, ["3 of the key frames' 14 boxes, which the model"]),
        ("av2", False, set(), []),
    ],
)
def test_only_boxes_that_the_pictures_cannot_show_are_left_out(tmp_path, rig, by_model, left_out, counts):
    """No model is told of the cone, and the follower is straight behind."""
    scene = street(rig=rig, frames=3, fps=2.0)
    source = (rendered if by_model else stored)(scene, tmp_path / "source")
    notes = bridge.convert(source, tmp_path / "out", to="nuscenes")["exports"]["nuscenes"]["notes"]
    found, notes = check_links(tmp_path / "out/nuscenes"), [note for note in notes if "leave out" in note]
    assert set(scene.boxes.track) - {one["track"] for one in found["instance"]} == {"ego", *left_out}
    assert all(count in note for count, note in zip(counts, notes, strict=True))
    assert min(row["num_lidar_pts"] for row in found["sample_annotation"]) == 1
    assert np.array_equal(bridge.load(tmp_path / "out/nuscenes").boxes.corners(), scene.boxes.corners())


def test_a_box_in_a_blind_spot_is_kept_unless_a_camera_has_no_pictures(tmp_path):
    source = rendered(scene_of([box(0.5, 1.2, size=(0.2, 0.2, 0.2))], (), rig="nuscenes"), tmp_path / "run")
    (row,) = tables(export(source, tmp_path / "all"))["sample_annotation"]
    assert (row["visibility_token"], row["num_lidar_pts"]) == ("1", 1)
    record = json.loads((source / "run.json").read_text()) | {"missing_images": {"CAM_BACK": [0]}}
    (source / "run.json").write_text(json.dumps(record))
    assert tables(export(source, tmp_path / "part"))["sample_annotation"] == []


def test_categories_and_attributes(tmp_path):
    found = tables(export(stored(street(2, "nuscenes"), tmp_path / "scene"), tmp_path / "out"))
    rows = by_token(found)
    said = {
        one["name"]: [
            rows[token]["name"]
            for token in (one["category_token"], *rows[one["first_annotation_token"]]["attribute_tokens"])
        ]
        for one in found["instance"]
    }
    assert said == {
        SCRIPT: ["vehicle.truck", "vehicle.moving"],
        "Child": ["human.pedestrian.child", "pedestrian.standing"],
        FORMULA: ["vehicle.car", "vehicle.parked"],
        "cone 1": ["movable_object.trafficcone"],
        "follower": ["vehicle.car", "vehicle.moving"],
    }
    for category in CATEGORIES:
        assert {category_of(category_name(category, name)) for name in ("", "vehicle.car", "child cone")} == {category}


def test_the_mask_shows_the_road_where_the_tables_put_it(root):
    found = tables(root)
    picture, world_from_ego = np.array(Image.open(root / found["map"][0]["filename"])), matrix(found["ego_pose"][0])
    assert world_from_ego[:3, 3] - found["log"][0]["world_offset"] == pytest.approx(FAR, abs=1e-6)
    for (ahead, left), shade in {
        (0, 0): 255,
        (9, -8.8): 255,
        (9, -9.2): 0,
        (45, 3.5): 0,
        (45, 5): 255,
        (81, 0): 0,
    }.items():
        x, y, *_ = world_from_ego @ (ahead, left, 0, 1)
        assert picture[round(len(picture) - y * 10), round(x * 10)] == shade


def test_a_mask_is_of_bounded_size():
    scene = street(2)
    assert not mask.place(placed(scene, (600.0, 1640.0, 0.0), 0)).offset.any()
    far = mask.place(replace(scene, ego=replace(scene.ego, position=np.array([[0, 0, 0], [9e3, 9e3, 0]]))))
    assert far.is_cut and far.extent_m.tolist() == [4000, 4000]


@pytest.mark.parametrize(("rig", "fps"), [("waymo", 10.0), ("front3", 25.0)])
def test_reading_back_gives_the_same_scene(tmp_path, rig, fps):
    scene = placed(street(8, rig, fps), FAR, -1.0)
    root = export(rendered(scene, tmp_path / "run"), tmp_path / "out").rename(tmp_path / "moved elsewhere")
    shutil.rmtree(tmp_path / "run")
    back = bridge.load(root)
    assert (back.fps, back.rig.style) == (fps, scene.rig.style)
    np.testing.assert_allclose(back.ego.matrices(), scene.ego.matrices(), 0, 1e-6)
    np.testing.assert_allclose(back.boxes.corners(), scene.boxes.corners(), 0, 1e-6)
    for column in ("frame", "track", "name", "category", "is_ego"):
        assert getattr(back.boxes, column).tolist() == getattr(scene.boxes, column).tolist()
    assert [e.points.tolist() for e in back.map] == [e.points.tolist() for e in scene.map]
    assert [camera.name for camera in back.rig.cameras] == [camera.name for camera in scene.rig.cameras]
    for (frame, view), picture in np.ndenumerate(back.captures.pictures):
        assert abs(np.mean(Image.open(picture.file)) - grey(frame, view)) < 3
    assert bridge.load(root, fps=5, seconds=0.21).frames == 2


def test_edited_tables_are_read_as_they_are(root, tmp_path):
    shutil.copytree(root, edited := tmp_path / "edited")
    found = tables(root)
    for row in annotations_of(found, FORMULA):
        row["size"][2] = 9.0
    (edited / "v1.0-trainval/sample_annotation.json").write_text(json.dumps(found["sample_annotation"]))
    back, scene = bridge.load(edited), placed(street(), FAR, 2.0)
    assert any("tables alone" in note for note in back.origin.notes) and back.boxes.size.max() == 9
    for frame in (0, 5, 10):
        ours = back.boxes.at(frame).pose.position[:-1] - found["log"][0]["world_offset"]
        np.testing.assert_allclose(ours, scene.boxes.at(frame).pose.position[1:4], 0, 1e-6)


def test_the_same_clip_gives_the_same_files(root, home, tmp_path):
    assert contents(export(home / "run", tmp_path / "again")) == contents(root)


def test_flagged_frames_are_left_out_and_a_neighbour_is_the_key_frame(tmp_path):
    root = export(rendered(street(), tmp_path / "run", flagged=[2, 4, 5]), tmp_path / "out", skip_flagged=True)
    start = (found := check_links(root))["sample"][0]["timestamp"]
    assert [sample["timestamp"] - start for sample in found["sample"]] == [0, 600_000, 1_000_000]
    shown = sorted(round((np.mean(Image.open(file)) - grey(0)) / 12) for file in root.rglob("*.jpg"))
    assert shown == [0, 1, 3, 6, 7, 8, 9, 10, 11] == bridge.load(root).captures.has_picture[:, 0].nonzero()[0].tolist()


def test_real_cameras_keep_their_instants_and_pictures(tmp_path):
    source = drive.write(tmp_path / "real")
    found = check_links(root := export(source, tmp_path / "out", fps=2))
    start = found["sample"][0]["timestamp"]
    assert found["scene"][0]["name"] == "scene-0003"
    assert set(contents(root / "samples/CAM_FRONT").values()) <= set(contents(source).values())
    rows, offset = by_token(found), np.array(found["log"][0]["world_offset"])
    car = [row for row in found["sample_annotation"] if row["size"][1] > 2]
    assert len(car) == 3
    for row in car:
        x, y, _ = drive.car_at((rows[row["sample_token"]]["timestamp"] - start) / 1e6)
        assert (row["translation"] - offset)[:2] == pytest.approx((x, y), abs=1e-4)
    for pose in found["ego_pose"]:
        assert pose["translation"][0] - offset[0] == pytest.approx(100 + (pose["timestamp"] - start) / 1e5, abs=1e-4)


def test_a_real_sample_keeps_its_annotations_and_lidar(samples, tmp_path):
    source = samples / "data/nuscenes_lidar"
    found = check_links(export(source, tmp_path / "out"))
    original = {
        row["instance_token"]: row for row in json.loads(next(source.glob("*/sample_annotation.json")).read_text())
    }
    rows = by_token(found)
    assert len(found["sample_annotation"]) == 69 and found["splits"]["simreal_train"] == ["scene-0061"]
    for row in found["sample_annotation"]:
        own = original[rows[row["instance_token"]]["track"]]
        assert row["translation"] == pytest.approx(own["translation"]) and row["size"] == own["size"]
        assert row["num_lidar_pts"] == max(own["num_lidar_pts"], 1)


def test_a_merged_batch_is_one_data_set(tmp_path):
    scenes = [street(6), street(6), placed(street(7, "front3"), (5.0, 5.0, 0.0), 1.0)]
    jobs = [
        export(rendered(scene, tmp_path / str(seed) / "run", shade=seed), tmp_path / f"job {seed}").parent
        for seed, scene in enumerate(scenes)
    ]
    twin = export(tmp_path / "0/run", tmp_path / "twin").parent
    merge_exports("nuscenes", [*jobs, twin], target := tmp_path / "all")
    found, names = check_links(target), json.loads((target / "merged.json").read_text())["scenes"]
    assert len(found["scene"]) == 3 and names["twin"] == names["job 0"]
    assert np.diff([sample["timestamp"] for sample in found["sample"]]).min() > 0
    dataset = open_dataset(target)
    splits = [dataset.scenes(split) for split in ("train", "val")]
    assert splits == [dataset.scenes("simreal_train"), dataset.scenes("simreal_val")]
    assert sorted(splits, key=len) == [[names["job 2"]], [names["job 0"], names["job 1"]]]
    for job, scene in zip(jobs, scenes, strict=True):
        back = bridge.load(target, scene=names[job.name])
        assert back.captures.has_picture.all() and np.array_equal(back.boxes.corners(), scene.boxes.corners())

    (target / "mine.txt").write_text("kept")
    merge_exports("nuscenes", jobs[:1], target)
    assert len(check_links(target)["scene"]) == 1 and (target / "mine.txt").exists()
    assert len(list(target.rglob("*.jpg"))) == 6


def test_splits_follow_nuscenes_and_outlast_its_names(tmp_path):
    def scene(number, drive=None):
        return Supplement(name="", drive=drive, family=f"{number:032x}", start_s=0, annotations="")

    names, notes = name_scenes([scene(1, "scene-0103"), scene(1, "scene-0103"), *map(scene, range(2, 1000))], tmp_path)
    assert len(set(names)) == 1000 and names[0] == "scene-0103" and names[1] in split_scenes("val")
    listed = json.loads((tmp_path / "splits.json").read_text())
    assert len(listed["simreal_val"]) == 201 and not set(listed["simreal_train"]) & split_scenes("val")
    assert "51 scenes are only in simreal_val" in notes[-1]


def test_an_export_is_a_source_of_a_batch_and_of_another_export(root, tmp_path):
    from bridge.batch.sources import Search

    assert [source.scene for source in Search(tmp_path, {}).sources([root])] == ["scene-0003"]
    again = export(root, tmp_path / "again")
    assert set(contents(again / "sweeps").values()) == set(contents(root / "sweeps").values())
    assert (
        tables(again)["calibrated_sensor"][0]["camera_intrinsic"]
        == tables(root)["calibrated_sensor"][0]["camera_intrinsic"]
    )


def test_a_scene_without_objects_or_map_is_exported_with_the_preview(tmp_path):
    empty = replace(scene := street(1), boxes=scene.boxes[:0], map=())
    run = bridge.convert(stored(empty, tmp_path / "empty"), tmp_path / "out", to="nuscenes")
    assert run["exports"]["nuscenes"]["pictures"] == "preview"
    assert check_links(tmp_path / "out/nuscenes")["sample_annotation"] == []
    assert bridge.load(tmp_path / "out/nuscenes").captures.has_picture.all()


@given(st.tuples(*[st.sampled_from([0, np.pi, np.pi / 2]) | st.floats(-4, 4)] * 3))
def test_quaternions_of_matrices(angles):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", angles).as_matrix()
    back = Rotation.from_quat(poses_of(pose[None]).rotation[0], scalar_first=True)
    np.testing.assert_allclose(back.as_matrix(), pose[:3, :3], atol=1e-12)
