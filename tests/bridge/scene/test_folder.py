import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.scene import load_rig
from bridge.scene.folder import read_scene, write_scene
from bridge.sources.synthetic import random_scene
from generator.errors import InputError

POSE = {"x": 1.0, "y": 2.0, "z": 0.0, "qw": 1.0, "qx": 0.0, "qy": 0.0, "qz": 0.0}
BOX = {"name": "Van", "category": "car", **POSE, "length": 4, "width": 2, "height": 1.5, "is_ego": False}
CAMERA = {
    "name": "front",
    "width": 320,
    "height": 180,
    "intrinsics": [[200, 0, 160], [0, 200, 90], [0, 0, 1]],
    "ego_from_camera": [[0, 0, 1, 1.5], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]],
}


def foreign_scene(folder, change=lambda files: None):
    """Format 1 as another program would write it: the required fields, one of its own, and rows in any order."""
    files = {
        "scene": {"format_version": 1, "fps": 2, "frames": 2, "cameras": [dict(CAMERA)], "maker": "someone"},
        "ego": [{"frame": frame, "time_s": frame / 2, **POSE, "x": float(frame)} for frame in (1, 0)],
        "boxes": [{"frame": frame, "time_s": frame / 2, "track": "7", **BOX} for frame in (1, 0)],
        "map": [{"kind": "lane", "subtype": "driving", "points": [[0, 0, 0], [9, 0, 0], [9, 3, 0], [0, 0, 0]]}],
    }
    change(files)
    (folder / "scene.json").write_text(json.dumps(files.pop("scene")), encoding="utf-8-sig")
    for name, rows in files.items():
        pq.write_table(pa.Table.from_pylist(rows), folder / f"{name}.parquet")
    return folder


def test_the_required_fields_alone_make_a_scene(tmp_path):
    scene = read_scene(foreign_scene(tmp_path))
    assert scene.ego.position[:, 0].tolist() == [0, 1]
    assert scene.boxes.frame.tolist() == [0, 1]
    assert scene.boxes.at(1).size.tolist() == [[4, 2, 1.5]]
    assert (scene.rig.style, scene.map[0].points.shape) == ("nuscenes", (4, 3))


def test_boxes_and_map_may_be_empty(tmp_path):
    scene = read_scene(foreign_scene(tmp_path, lambda files: files.update(boxes=[], map=[])))
    write_scene(scene, tmp_path / "again")
    again = read_scene(tmp_path / "again")
    assert (again.frames, len(again.boxes), again.map) == (2, 0, ())


@settings(max_examples=8)
@given(st.integers(0, 10_000), st.sampled_from(["front", "av2"]))
def test_a_scene_comes_back_unchanged(tmp_path_factory, seed, rig):
    scene, folder = random_scene(seed, load_rig(rig), frames=3), tmp_path_factory.mktemp("scene")
    write_scene(scene, folder)
    back = read_scene(folder)

    def content(s):
        boxes = vars(s.boxes) | {"pose": vars(s.boxes.pose)}
        return [s.time_s, vars(s.ego), boxes, [vars(x) for x in (*s.map, *s.rig.cameras)]]

    np.testing.assert_equal(content(back), content(scene))
    assert (back.fps, back.rig.style) == (scene.fps, scene.rig.style)
    assert [(t, w.model_dump()) for t, w in back.weather] == [(t, w.model_dump()) for t, w in scene.weather]


def test_the_stored_columns_are_those_of_format_1(tmp_path):
    write_scene(random_scene(0, load_rig(), frames=2), tmp_path)
    names = {name: pq.read_schema(tmp_path / f"{name}.parquet").names for name in ("ego", "boxes", "map")}
    assert set(names["ego"]) >= {"frame", "time_s", *POSE}
    assert set(names["boxes"]) >= {"frame", "time_s", "track", *BOX}
    assert set(names["map"]) >= {"kind", "subtype", "points"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f["ego"][1].update(x=float("nan")), "ego.parquet: row 1: x is nan"),
        (lambda f: f["ego"][0].update(qw=0.0), "ego.parquet: row 0: the quaternion has length 0"),
        (lambda f: f["ego"][0].update(time_s=0.0), "ego.parquet: row 0: time_s"),
        (lambda f: f["ego"].pop(), "ego.parquet: needs one row for each frame"),
        (lambda f: f["boxes"][1].update(y=None), "boxes.parquet: row 1: y is null"),
        (lambda f: f["boxes"][0].update(category="van"), "row 0: category 'van' is not one of car"),
        (lambda f: f["boxes"][0].update(frame=5), "row 0: frame 5"),
        (lambda f: f["boxes"][0].update(frame=0, time_s=0.0), "row 1: track '7' is in this frame twice"),
        (lambda f: f["boxes"][0].update(length=-1), "row 0: the size"),
        (lambda f: f["boxes"][0].pop("width"), "has no column 'width'"),
        (lambda f: f["map"][0]["points"].pop(), "map.parquet: row 0: a lane outline must repeat"),
        (lambda f: f["map"][0].update(points=[[0, 0], [1, 1]]), "row 0: points must be"),
        (lambda f: f.pop("map"), "map.parquet: missing"),
        (lambda f: f["scene"].update(format_version=2), "format_version: this release reads format 1, not 2"),
        (lambda f: f["scene"]["cameras"][0].update(name="../up"), "cameras.0.name"),
        (lambda f: f["scene"]["cameras"][0].update(ego_from_camera=np.ones((4, 4)).tolist()), "not a rotation"),
    ],
)
def test_a_fault_is_named_with_its_file_and_row(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_scene(foreign_scene(tmp_path, change))


@pytest.mark.parametrize(
    ("name", "message"), [("scene.json", "line 1: not valid JSON"), ("ego.parquet", "not a readable")]
)
def test_a_truncated_file_is_named(tmp_path, name, message):
    path = foreign_scene(tmp_path) / name
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match=f"{name}: {message}"):
        read_scene(tmp_path)
