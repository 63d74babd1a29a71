import json
import shutil
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.feather as feather
import pytest
import shapely
from PIL import Image
from scipy.spatial.transform import Rotation

import bridge
from bridge.scene.folder import read_scene, write_scene
from bridge.scene.poses import transform_points
from bridge.scene.views import Views
from bridge.sources.datasets import open_dataset
from bridge.sources.datasets.av2 import read_points
from bridge.sources.footage import read_pictures
from generator.errors import InputError


@pytest.fixture(scope="module")
def original(samples):
    return next((samples / "data" / "av2" / "sensor" / "val").iterdir())


@pytest.fixture(scope="module")
def scene(original):
    return bridge.load(original)


@pytest.fixture
def log(original, tmp_path):
    folder = tmp_path / "val" / "a log"
    for file in (*original.rglob("*.feather"), *original.rglob("log_map*")):
        (copy := folder / file.relative_to(original)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder


def rows(file):
    return feather.read_table(file).to_pylist()


def transform(row):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat([row[name] for name in ("qx", "qy", "qz", "qw")]).as_matrix()
    matrix[:3, 3] = [row[name] for name in ("tx_m", "ty_m", "tz_m")]
    return matrix


def test_boxes_hold_the_annotated_number_of_points(scene, original):
    counts = {
        (r["timestamp_ns"], r["track_uuid"]): r["num_interior_pts"] for r in rows(original / "annotations.feather")
    }
    found, expected = [], []
    for frame, sweep in enumerate(scene.captures.sweeps):
        if sweep:
            points, boxes = transform_points(sweep.world_from_points, read_points(sweep)[:, :3]), scene.boxes.at(frame)
            boxes = boxes[~boxes.is_ego]
            for track, pose, size in zip(boxes.track, boxes.pose.matrices(), boxes.size, strict=True):
                found.append((np.abs(transform_points(np.linalg.inv(pose), points)) <= size / 2).all(axis=1).sum())
                expected.append(counts[int(sweep.data.file.stem), track])
    assert len(found) == 162 and found == expected


def test_the_ego_frame_lies_on_the_surveyed_ground(scene, original):
    grid = np.load(next(original.glob("map/*ground_height*")))
    place = json.loads(next(original.glob("map/*Sim2*")).read_text())
    x, y = (place["s"] * (scene.ego.position[:, :2] @ np.reshape(place["R"], (2, 2)).T + place["t"])).astype(int).T
    assert np.abs(scene.ego.position[:, 2] - grid[y, x]).max() < 0.1


def test_the_rig_and_the_map(scene):
    assert [(c.width, c.height) for c in scene.rig.cameras] == [(2048, 1550), (1550, 2048)] + [(2048, 1550)] * 5
    assert scene.rig.style == "av2" and scene.origin.absent == ("images",) and scene.frames == 156
    kinds = Counter(element.kind for element in scene.map)
    assert (kinds["lane"], kinds["crosswalk"], kinds["drivable_area"]) == (183, 11, 13)
    assert {e.subtype for e in scene.map if e.kind == "marking"} == {"solid", "solid yellow", "broken"}
    # The vehicle stays in lanes and crosses no edge of the road, though it passes from one area into the next.
    path = shapely.LineString(scene.ego.position)
    assert (
        shapely.union_all([shapely.Polygon(e.points) for e in scene.map if e.kind == "lane"]).buffer(0.5).covers(path)
    )
    crossed = {e.kind for e in scene.map if path.crosses(shapely.LineString(e.points))}
    assert "drivable_area" in crossed and "road_edge" not in crossed


def test_a_picture_shows_the_sweeps_boxes_from_its_own_pose(log):
    cuboid = rows(log / "annotations.feather")[0]
    poses = {row["timestamp_ns"]: row for row in rows(log / "city_SE3_egovehicle.feather")}
    mount = next(r for r in rows(log / "calibration/egovehicle_SE3_sensor.feather") if "center" in r["sensor_name"])
    fired = min(stamp for stamp in poses if stamp > cuboid["timestamp_ns"] + 15e6)
    (folder := log / "sensors" / "cameras" / "ring_front_center").mkdir(parents=True)
    for stamp, grey in ((fired - 50_000_000, 0), (fired, 200)):
        Image.new("L", (31, 41), grey).save(folder / f"{stamp}.jpg")
    (folder / f"._{fired}.jpg").touch()
    scene = bridge.load(log, seconds=1)
    assert scene.captures.has_picture.sum() == 1 and scene.origin.absent == ()
    assert (read_pictures([scene.captures.pictures[0, 1]], (16, 16)) == 200).all()
    in_city = transform(poses[cuboid["timestamp_ns"]]) @ transform(cuboid)
    expected = np.linalg.inv(transform(poses[fired]) @ transform(mount)) @ in_city
    views = Views(scene)
    np.testing.assert_allclose(
        views.cameras_from_world(0)[1] @ views.boxes(0)[1].pose.matrices()[0], expected, atol=1e-6
    )


def test_a_log_without_calibration_converts_with_a_rig(samples, tmp_path):
    partial = samples / "data" / "av2" / "partial_logs"
    assert bridge.load(partial).origin.absent == ("images", "calibration", "lidar")
    write_scene(bridge.load(partial, rig="front"), tmp_path / "scene")
    scene = read_scene(tmp_path / "scene")
    assert (scene.frames, len(scene.boxes), scene.boxes.is_ego.sum()) == (157, 13_820, 157)
    assert "EGO_VEHICLE" not in scene.boxes.name


def test_another_rate_interpolates(scene, original):
    quick = bridge.load(original, fps=20, seconds=1)
    np.testing.assert_allclose(quick.time_s, np.arange(20) / 20)
    np.testing.assert_allclose(quick.ego.position[1], scene.ego.position[:2].mean(axis=0), atol=0.02)


def test_a_test_log_has_no_boxes_and_splits_are_the_folders(log, tmp_path):
    (other := tmp_path / "test" / "b").mkdir(parents=True)
    shutil.copy(log / "city_SE3_egovehicle.feather", other)
    dataset = open_dataset(tmp_path)
    assert [dataset.scenes(split) for split in ("val", "test", "train")] == [["a log"], ["b"], []]
    assert dataset.seconds("a log") == pytest.approx(15.5, abs=1e-3)
    assert dataset.read("b").origin.absent == ("map", "images", "calibration", "boxes", "lidar")
    shutil.copytree(log / "sensors", other / "sensors")
    assert [bool(sweep) for sweep in dataset.read("b").captures.sweeps] == [True, True]


def cut(file):
    file.write_bytes(file.read_bytes()[:1000])


def edited(change):
    return lambda file: feather.write_feather(change(feather.read_table(file)), file)


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("annotations.feather", cut, "not a readable Feather file"),
        ("annotations.feather", edited(lambda table: pa.concat_tables([table, table[:1]])), "row 11364: .* twice"),
        ("city_SE3*", edited(lambda table: table[:1000]), "does not reach the timestamp"),
        ("city_SE3*", lambda file: file.unlink(), "is missing"),
        ("calibration/intr*", edited(lambda table: table.drop_columns("fx_px")), "no column 'fx_px'"),
        ("map/log*", cut, "not valid JSON"),
        ("map/log*", lambda file: file.write_text(file.read_text().replace("edge2", "e")), "'edge2' is missing"),
        ("map/log*", lambda file: file.write_text("[]"), "not laid out as an Argoverse 2 map"),
    ],
)
def test_bad_files(log, pattern, damage, cause):
    damage(file := next(log.glob(pattern)))
    with pytest.raises(InputError, match=cause) as caught:
        bridge.load(log)
    assert file.name in str(caught.value)
