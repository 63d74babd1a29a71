import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bridge import InputError, project
from bridge.projection.preview import Preview
from bridge.scene import Annotations, Captures, FileBytes, Origin, ParquetCell, Shots, Sweep, VideoFrame, resample, trim
from bridge.scene.captures import NO_CAPTURE, nearest_captures
from bridge.scene.folder import read_scene, write_scene
from bridge.scene.views import Views
from tests.bridge.builders import box, scene_of, straight_road

HERE = Path.cwd()
PICTURES = [FileBytes(HERE / "a"), FileBytes(HERE / "b", 3, 4), ParquetCell(HERE / "c", "jpeg", 1, 2), None]


def crossing(time_s, frame=0):
    return box(15, 4 - 20 * time_s, yaw=time_s, frame=frame)


def filmed(lag_s=0.03):
    """Four frames; the one camera fires `lag_s` after each."""
    rows = [crossing(frame / 10, frame) for frame in range(4)]
    scene = scene_of(rows, straight_road(), frames=4, speed=10, origin=Origin(absent=("poses",)))
    fired_s, poses = scene.time_s + lag_s, scene.ego.matrices()
    poses[:, 0, 3] += 10 * lag_s
    shots = Shots(fired_s, PICTURES, poses, fired_s)
    sweeps = [Sweep(FileBytes(HERE / "d"), "av2", 0.21, poses[2])]
    return replace(scene, captures=Captures.nearest(scene.time_s, 10, scene.ego, [shots], sweeps))


@given(st.lists(st.floats(-1, 3), max_size=20), st.sampled_from([2, 10, 30]))
def test_the_nearest_capture_is_taken_if_it_is_near(times, fps):
    time_s, reach_s = np.arange(2 * fps) / fps, 0.55 / min(fps, 10)
    for frame_s, chosen in zip(time_s, nearest_captures(np.array(times), time_s, fps), strict=True):
        least_s = min((abs(time - frame_s) for time in times), default=9)
        if chosen == NO_CAPTURE:
            assert least_s > reach_s - 1e-8
        else:
            assert abs(times[chosen] - frame_s) <= min(least_s, reach_s) + 1e-8


def test_captures_survive_the_folder_trimming_and_resampling(tmp_path):
    scene = filmed()
    layouts = np.array([[VideoFrame(HERE / "e", frame)] for frame in range(4)])
    captures = replace(scene.captures, layouts=layouts, annotations=Annotations(scene.time_s - 0.01, scene.boxes))
    write_scene(replace(scene, captures=captures), tmp_path)
    stored = read_scene(tmp_path)
    for name in ("pictures", "layouts", "time_s", "box_time_s", "world_from_ego"):
        assert (getattr(stored.captures, name) == getattr(captures, name)).all()
    assert (stored.captures.annotations.time_s == captures.annotations.time_s).all()
    assert stored.origin.absent == ("poses",)
    assert list(trim(stored, 0.2).captures.pictures.flat) == PICTURES[:2]
    slow = resample(stored, 5).captures
    assert list(slow.pictures.flat) == PICTURES[::2]
    assert [sweep and sweep.time_s for sweep in slow.sweeps] == [None, 0.21]
    write_scene(scene.with_rig(scene.rig), tmp_path, overwrite=True)
    assert read_scene(tmp_path).captures is None


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("frame", [0, 1, 1, 3], "one row for each frame and camera"),
        ("camera", ["x"] * 4, "row 0: camera 'x' is not one of"),
        ("world_from_ego", [[2.0] * 16] * 4, "row 0: world_from_ego is not a rotation"),
        ("picture", [{"file": "a", "row": 1}] * 4, "row 0: picture names neither"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, column, values, message):
    write_scene(filmed(), tmp_path)
    table = pq.read_table(file := tmp_path / "captures.parquet")
    pq.write_table(table.drop_columns(column).append_column(column, pa.array(values)), file)
    with pytest.raises(InputError, match=message):
        read_scene(tmp_path)


def test_references_give_their_bytes(tmp_path):
    (file := tmp_path / "bytes").write_bytes(b"0123456789")
    pq.write_table(pa.table({"[a].b": [b"w", b"x", b"y", b"z"]}), table := tmp_path / "t", row_group_size=2)
    found = [FileBytes(file), FileBytes(file, 3, 2), ParquetCell(table, "[a].b", 1, 0)]
    assert [reference.read_bytes() for reference in found] == [b"0123456789", b"34", b"y"]
    for broken in (FileBytes(file, 8, 3), FileBytes(tmp_path / "none"), ParquetCell(table, "[a].b", 2, 0)):
        with pytest.raises(InputError, match=broken.file.name):
            broken.read_bytes()


def test_a_late_camera_is_drawn_like_a_scene_of_its_instant():
    scene, same = filmed(), scene_of([crossing(0.13)], straight_road())
    same.ego.position[0, 0] = 1.3
    conditions, expected = project(scene), project(same)
    assert conditions.world_from_ego[1] == pytest.approx(expected.world_from_ego[0])
    assert np.abs(conditions.layout[1].astype(int) - expected.layout[0]).mean() < 1e-3
    assert np.abs(project(replace(scene, captures=None)).layout[1].astype(int) - expected.layout[0]).mean() > 0.1
    assert (Preview(scene, (112, 64)).masks(1).instance == Preview(same, (112, 64)).masks(0).instance).all()


def test_edited_boxes_keep_their_place():
    scene = filmed()
    captures = replace(scene.captures, annotations=Annotations(scene.time_s, scene.boxes))
    edited = scene_of([box(30, 0, frame=1), box(8, 1, frame=1, track="new")], frames=4).boxes
    views = Views(replace(scene, boxes=edited, captures=captures))
    assert views.boxes(1)[0].pose.position[:, :2] == pytest.approx(np.array([[30, -0.6], [8, 1]]))
    assert not len(views.boxes(2)[0])


def test_a_ready_made_layout_is_the_map_image(tmp_path):
    Image.new("RGB", (50, 40), (10, 20, 30)).save(tmp_path / "layout.png")
    scene = filmed()
    scene.captures.layouts[1, 0] = FileBytes(tmp_path / "layout.png")
    layout = project(scene, (32, 16)).layout
    assert (layout[1, 0].transpose(1, 2, 0) == [0, 0, 0, 10, 20, 30]).all()
    assert (layout[2] == project(filmed(), (32, 16)).layout[2]).all()


def test_real_pictures_in_a_folder_without_weather_get_none_guessed(tmp_path):
    write_scene(filmed(), tmp_path)
    header = json.loads((file := tmp_path / "scene.json").read_text())
    del header["weather"]
    file.write_text(json.dumps(header))
    assert project(read_scene(tmp_path), (32, 16)).prompts[0][0].startswith("country road.")


@pytest.mark.parametrize(
    ("absent", "known"),
    [("boxes map", True), ("calibration boxes map", False), ("poses boxes map", False), ("calibration map", True)],
)
def test_stand_in_cameras_are_unknown_unless_labels_are_drawn_through_them(absent, known):
    assert project(scene_of(origin=Origin(absent=tuple(absent.split()))), (32, 16)).cameras_known == known
