import json
import pickle

import numpy as np
import pytest
import shapely

import bridge
from bridge.scene.poses import transform_points
from bridge.scene.views import Views
from bridge.sources.datasets import open_dataset, read_points
from bridge.sources.datasets.nuscenes.labels import split_scenes, weather_of
from tests.bridge.sources.datasets.nuscenes import drive


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    drive.write_map(folder := drive.write(tmp_path_factory.mktemp("nu scenes")))
    return folder


def others(boxes):
    return boxes[~boxes.is_ego]


@pytest.mark.parametrize("fps", [2, 7, 10, 24])
def test_each_camera_sees_the_car_from_its_own_instant(root, fps):
    scene = bridge.load(root, fps=fps)
    assert [camera.name for camera in scene.rig.cameras] == ["CAM_FRONT", "CAM_BACK"]
    assert scene.frames == fps + 1
    views = Views(scene)
    for frame, picture in enumerate(scene.captures.pictures[:, 0]):
        fired_s = (int(picture.file.stem.split("_")[-1]) - drive.START_US) / 1e6
        assert abs(fired_s - frame / fps) < 0.046
        # A key frame shows its sample's annotation as it is.
        x, y, yaw = drive.car_at(fired_s + 0.035 * ("samples" in picture.file.parts))
        car = views.boxes(frame)[0][:1]
        seen = transform_points(views.cameras_from_world(frame)[0], car.pose.position)[0]
        assert seen == pytest.approx([200 - y, 0.75, x - (101.7 + 10 * fired_s)], abs=1e-4)
        assert 2 * np.arcsin(car.pose.rotation[0, 3]) == pytest.approx(yaw, abs=1e-4)


def test_labels_are_the_state_at_the_frames_time(root):
    scene = bridge.load(root)
    car = scene.boxes[scene.boxes.name == "vehicle.car"]
    assert car.pose.position[:, :2] == pytest.approx(np.array([drive.car_at(t)[:2] for t in scene.time_s]))
    assert car.size[0].tolist() == [4, 2, 1.5]
    assert scene.ego.position[:, 0] == pytest.approx(100 + np.arange(11), abs=1e-4)
    assert list(others(scene.boxes.at(0)).category) == ["car"]
    assert list(others(scene.boxes.at(6)).category) == ["car", "pedestrian"]
    assert scene.boxes.is_ego.sum() == scene.frames
    assert scene.origin.absent == ()
    assert scene.captures.sweeps[3].world_from_points[:3, 3] == pytest.approx([103.9, 200, 1.8])


def test_points_in_each_real_box_equal_the_published_count(samples):
    folder = samples / "data/nuscenes_lidar"
    scene = bridge.load(folder)
    sweep, boxes = scene.captures.sweeps[0], others(scene.boxes)
    points = transform_points(sweep.world_from_points, read_points(sweep)[:, :3].astype(float))
    local = transform_points(np.linalg.inv(boxes.pose.matrices()), points)
    counts = (np.abs(local) <= boxes.size[:, None] / 2).all(axis=2).sum(axis=1)
    published = json.loads((folder / "v1.0-mini/sample_annotation.json").read_text())
    assert dict(zip(boxes.track, counts, strict=True)) == {r["instance_token"]: r["num_lidar_pts"] for r in published}


def test_real_key_frames_keep_their_annotations_and_pictures(samples):
    folder = samples / "data/nuscenes/v1.0-mini-scene0103"
    scene = bridge.load(folder)
    stamps = {row["token"]: row["timestamp"] for row in json.loads((folder / "sample.json").read_text())}
    views, start, compared = Views(scene), min(stamps.values()), 0
    rows = json.loads((folder / "sample_annotation.json").read_text())
    for token, stamp in stamps.items():
        frame = np.flatnonzero(scene.captures.box_time_s[:, 1] == (stamp - start) / 1e6)[0]
        boxes = others(views.boxes(frame)[1])
        published = [row for row in rows if row["sample_token"] == token]
        assert list(boxes.track) == [row["instance_token"] for row in published]
        assert boxes.pose.position == pytest.approx(np.array([row["translation"] for row in published]), abs=1e-6)
        compared += len(published)
    assert compared == 2090
    assert np.flatnonzero(scene.captures.has_picture.all(axis=1)).tolist() == [0, 5]
    assert scene.origin.absent == ("map", "lidar")


def test_the_map_expansion(root):
    found = [(element.kind, element.subtype) for element in bridge.load(root).map]
    lanes = [("lane", kind) for kind in ("driving", "driving", "connector", "sidewalk", "parking")]
    area = [("drivable_area", ""), ("road_edge", ""), ("drivable_area", "hole"), ("road_edge", "")]
    paint = [("marking", kind) for kind in ("solid", "broken broken", "solid yellow")]
    assert found == [*lanes, ("crosswalk", ""), *area, *paint]
    elements = bridge.load(root).map
    assert elements[0].points.tolist() == [[60, 198, 0], [140, 198, 0], [140, 202, 0], [60, 202, 0], [60, 198, 0]]
    assert [shapely.LineString(element.points).length for element in elements[-2:]] == [60, 20]


def test_empty_shapes_are_counted_and_a_broken_map_is_named(tmp_path):
    layers = drive.city()
    layers["polygon"][0]["exterior_node_tokens"] = []
    layers["drivable_area"][0]["polygon_tokens"].append(None)
    drive.write_map(drive.write(tmp_path, files=()), layers)
    assert "2 shapes" in bridge.load(tmp_path).origin.repairs[0]
    del layers["node"][5]
    drive.write_map(tmp_path, layers)
    with pytest.raises(bridge.InputError, match=r"boston-seaport\.json: .*'node-5' is missing"):
        bridge.load(tmp_path)


def test_a_download_of_key_frames_only_uses_those(tmp_path):
    captures = bridge.load(drive.write(tmp_path, files=("samples",)), fps=2).captures
    assert {picture.file.parts[-3] for picture in captures.pictures.flat} == {"samples"}


def test_absent_parts_are_named(tmp_path):
    found = drive.tables() | {"sample_annotation": [], "instance": []}
    found["sample_data"] = [row for row in found["sample_data"] if "CAM" not in row["token"]]
    scene = bridge.load(drive.write(tmp_path, found, "v1.0-test", files=()))
    assert scene.origin.absent == ("map", "images", "calibration", "boxes", "lidar")
    assert "map, images, calibration, boxes, lidar" in " ".join(scene.origin.notes)
    assert not bridge.project(scene, (32, 16)).layout.any()


def test_versions_and_splits(tmp_path):
    drive.write(tmp_path, drive.tables(["scene-0003", "scene-0061"]), files=())
    drive.write(tmp_path, drive.tables(["scene-0061"], "Night"), "v1.0-mini", files=())
    drive.write(tmp_path, drive.tables(["scene-0077"]), "v1.0-test", files=())
    dataset = pickle.loads(pickle.dumps(open_dataset(tmp_path)))
    by_split = {split: dataset.scenes(split) for split in ("train", "VAL", "test", "mini_val")}
    assert by_split == {"train": ["scene-0061"], "VAL": ["scene-0003"], "test": ["scene-0077"], "mini_val": []}
    assert dataset.seconds("scene-0061") == 1
    assert "read from v1.0-trainval" in dataset.read("scene-0061").origin.notes[-1]
    assert bridge.load(tmp_path / "v1.0-mini").weather_at(0).sun_elevation < 0
    with pytest.raises(bridge.InputError, match="'dev' is not one of nuScenes' splits"):
        dataset.scenes("dev")
    train, val, test = map(split_scenes, ("train", "val", "test"))
    assert (len(train), len(val), len(test), len(train | val | test)) == (700, 150, 150, 1000)


def test_attributes_and_visibility(root):
    rows = open_dataset(root).annotations("scene-0003").to_pylist()
    assert [row["time_s"] for row in rows] == [0, 0.55, 1, 0.55, 1]
    assert [row["attributes"] for row in rows] == [["vehicle.moving"]] * 3 + [[]] * 2
    assert (rows[0]["visibility"], rows[0]["lidar_points"]) == ("v80-100", 7)


@pytest.mark.parametrize(
    ("description", "night", "rain", "wet"),
    [("Train, terrain", 0, 0, 0), ("Night, after rain, peds", 1, 0, 1), ("Rain, parked bus", 0, 1, 1)],
)
def test_weather_follows_the_description(description, night, rain, wet):
    weather = weather_of(description)
    assert (weather.sun_elevation < 0, weather.rain > 0, weather.wetness > 0.5) == (night, rain, wet)
