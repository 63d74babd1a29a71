import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from bridge.labels import camera_labels, read_labels, velocities, write_labels
from bridge.scene import trim
from generator.errors import InputError
from tests.bridge.builders import box, scene_of

SIZE = (224, 128)


def test_velocity_is_exact_for_even_acceleration_and_one_sided_at_the_ends():
    scene = scene_of([box(3 * (n / 10) ** 2, -n / 10, frame=n) for n in range(5)], frames=5)
    assert velocities(scene) == pytest.approx(np.array([[vx, -1, 0] for vx in (0.3, 0.6, 1.2, 1.8, 2.1)]))


def test_gaps_teleports_and_other_tracks_give_no_speed():
    places = {0: 0, 1: 1, 2: 100, 3: 102, 5: 110}
    scene = scene_of([*(box(x, 0, frame=n) for n, x in places.items()), box(111, 0, track="b", frame=6)], frames=7)
    np.testing.assert_allclose(velocities(scene)[:, 0], [10, 10, 20, 20, np.nan, np.nan])
    assert velocities(scene_of()).shape == (0, 3)


@pytest.fixture
def stored(tmp_path):
    rows = [*(box(10 + n, 0, frame=n, track="=cmd()") for n in range(3)), box(20, 5, track="once")]
    write_labels(scene := scene_of(rows, frames=3), tmp_path, SIZE)
    return scene


def test_the_stored_camera_projects_the_3d_box_onto_the_stored_2d_box(stored, tmp_path):
    (camera,) = json.loads((tmp_path / "labels/cameras.json").read_text())
    row = pq.read_table(tmp_path / "labels/boxes_2d.parquet").to_pylist()[0]
    corners = np.array([(x, y, z, 1) for x in (8, 12) for y in (-1, 1) for z in (0, 1.5)]).T
    pixels = camera["intrinsics"] @ (np.linalg.inv(camera["ego_from_camera"]) @ corners)[:3]
    pixels = pixels[:2] / pixels[2]
    assert (camera["width"], camera["height"], row["track"]) == (*SIZE, "=cmd()")
    assert [row[side] for side in ("x_min", "y_min", "x_max", "y_max")] == pytest.approx(
        [*pixels.min(1), *pixels.max(1)]
    )
    speeds = pq.read_table(tmp_path / "labels/tracks.parquet")["speed"].to_pylist()
    assert speeds == [pytest.approx(10), None, pytest.approx(10), pytest.approx(10)]


def test_reading_gives_the_stored_rows_or_new_ones_for_another_size(stored, tmp_path):
    assert read_labels(tmp_path, scene_of(frames=3), SIZE).equals(camera_labels(stored, SIZE))
    assert read_labels(tmp_path, trim(stored, 0.1), SIZE)["frame"].to_pylist() == [0, 0]
    assert read_labels(tmp_path, stored, (448, 256)).equals(camera_labels(stored, (448, 256)))
    assert read_labels(tmp_path / "unlabelled", stored, SIZE).equals(camera_labels(stored, SIZE))


def test_a_damaged_file_is_named(stored, tmp_path):
    (tmp_path / "labels/boxes_2d.parquet").write_text("no table")
    with pytest.raises(InputError, match=r"boxes_2d\.parquet.*cannot be read"):
        read_labels(tmp_path, stored, SIZE)
