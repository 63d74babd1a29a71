"""Points from a generated LiDAR drive, from a stored preview, and from a real sweep."""

import shutil
from weakref import WeakSet

import numpy as np
import pytest

import bridge
from bridge.points import STATIC, Accumulator, NoPoints, PointProjector, accumulate, open_recording, open_world, shifted
from bridge.points.measuring import views_of
from bridge.points.previews import Film, PreviewRecording
from bridge.scene.poses import transform_points
from bridge.scene.views import Views
from bridge.sources.datasets import read_points
from bridge.sources.footage import read_pictures
from generator.conditions import coded_depth
from generator.errors import InputError
from tests.bridge.builders import scene_of, straight_road
from tests.bridge.points.support import psnr, write_lidar_drive
from tests.bridge.sources.datasets.nuscenes import drive

SIZE = (224, 128)


@pytest.fixture(scope="module")
def real(samples):
    return bridge.load(samples / "data" / "nuscenes_lidar")


def seen(scene, world, frame=0, size=SIZE):
    """Colour [V, H, W, 3], depth and support."""
    channels = PointProjector(scene, world, size).window(frame, frame + 1).layout[0]
    return channels[:, 6:9].transpose(0, 2, 3, 1), coded_depth(channels[:, 9] / np.float32(255)), channels[:, 10]


def test_a_moving_car_leaves_no_trail_and_the_ego_no_returns(tmp_path):
    scene = bridge.load(write_lidar_drive(tmp_path))
    points = accumulate(scene, range(scene.frames))
    standing, riding = points.position[points.owner == STATIC], points.position[points.owner != STATIC]
    np.testing.assert_allclose(standing[:, 0], 160, atol=1e-3)
    assert len(riding) == 24 * scene.frames
    np.testing.assert_allclose(riding[:, 0], -1.5, atol=0.01)
    # A picture's grey tells its time: the front camera fires 35 ms before the key frame at 1 s.
    assert np.abs(accumulate(scene, [10]).color - (20 + 0.965 * drive.GREY_PER_S)).max() <= 1


def test_sources_without_points_are_refused_with_the_reason(tmp_path):
    with pytest.raises(NoPoints, match="has no LiDAR or depth"):
        accumulate(bridge.load("cut_in", seconds=0.2))
    for file in write_lidar_drive(tmp_path).rglob("*.jpg"):
        file.unlink()
    with pytest.raises(NoPoints, match="has LiDAR, but no picture"):
        accumulate(bridge.load(tmp_path))


@pytest.mark.parametrize("shift", [0, 2, -4])
def test_a_stored_preview_seen_from_beside_is_the_preview_from_there(stored, shift):
    scene = bridge.load(stored, fps=5)
    color, depth, support = seen(shifted(scene, shift), open_world(scene, SIZE), 2)
    _, truth, true_depth = Film(bridge.load(stored), SIZE, shift).take(4)
    known, near = support > 0, (support > 0) & (true_depth < 80)
    assert known.mean() > 0.85
    assert psnr(color[known], truth[known]) > 27
    assert np.median(np.abs(depth[near] / true_depth[near] - 1)) < 0.02
    if shift:
        assert psnr(Film(scene, SIZE).take(2)[1][known], truth[known]) < 22


def test_an_ego_that_stays_behind_keeps_its_surroundings():
    scene, size = scene_of(elements=straight_road(), frames=60, speed=20), (112, 64)
    world = Accumulator(PreviewRecording(scene, Film(scene, size)), size)
    color, _, support = seen(scene_of(elements=straight_road(), frames=60), world, 59, size)
    assert support.all()
    assert psnr(color, Film(scene, size).take(0)[1]) > 30


def test_damaged_depth_is_named(stored, tmp_path):
    copy = shutil.copytree(stored, tmp_path / "copy")
    (file := copy / "depth" / "CAM_FRONT" / "000000.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"000000\.png: is not a depth picture"):
        accumulate(bridge.load(copy))
    file.unlink()
    with pytest.raises(InputError, match=r"000000\.png: is missing"):
        open_recording(bridge.load(copy))


def test_each_frame_is_measured_once_and_only_the_nearby_are_held():
    scene, size, measured, held = scene_of(frames=120, speed=5), (32, 16), [], WeakSet()

    class Counting(PreviewRecording):
        def measure(self, frame, size):
            measured.append(frame)
            held.add(points := super().measure(frame, size))
            return points

    source = PointProjector(scene, Accumulator(Counting(scene, Film(scene, size)), size), size)
    for start in range(0, 120, 4):
        source.window(start, start + 6)
    assert sorted(measured) == list(range(120))
    assert len(held) <= 9


def test_real_returns_land_on_their_own_pixels(real):
    size = (1600, 900)
    points, pictures = accumulate(real, size=size), read_pictures(list(real.captures.pictures[0]), size)
    sweep, camera = real.captures.sweeps[0], real.rig.cameras[1]
    returns = transform_points(sweep.world_from_points, read_points(sweep)[:, :3].astype(float))
    world = points.in_world(real.boxes.at(0)).position
    assert {tuple(row) for row in world.round(4)} <= {tuple(row) for row in returns.round(4)}
    assert np.linalg.norm(world - sweep.world_from_points[:3, 3], axis=1).min() > 2.5
    # With the ego's pose when that camera fired, and away from where a neighbour's picture overlaps.
    own = transform_points(np.linalg.inv(real.captures.world_from_ego[0, 1] @ camera.ego_from_camera), world)
    column, row = (own @ camera.intrinsics.T)[:, :2].T / own[:, 2]
    chosen = (own[:, 2] > 0) & (np.abs(column - 800) < 500) & (row > 0) & (row < 900)
    under = pictures[1][row[chosen].astype(int), column[chosen].astype(int)]
    assert chosen.sum() > 1500
    assert np.abs(under.astype(int) - points.color[chosen]).mean() < 2


@pytest.mark.parametrize("shift", [1, 2, 4])
def test_a_real_truck_shows_the_parallax_of_its_distance(real, shift):
    size, boxes = (448, 256), real.boxes.at(0)
    truck = boxes[(boxes.category == "truck") & (boxes.size[:, 0] > 8)]
    points = accumulate(real)
    points = points[points.owner == points.tracks.index(truck.track[0])]
    before, after = (views_of(s, Views(s), 0, size)[1] for s in (real, shifted(real, shift)))
    # The shifted drive's cameras fire at the frame's time, so it is compared with one that is shifted by a hair.
    still = shifted(real, 1e-9)
    first, second = views_of(still, Views(still), 0, size)[1].project(points), after.project(points)
    _, a, b = np.intersect1d(first.index, second.index, return_indices=True)
    expected = before.intrinsics[0, 0] * shift * first.table[a, 2]
    assert len(a) > 300
    np.testing.assert_allclose(second.table[b, 0] - first.table[a, 0], expected, rtol=0.02)
    _, depth, _ = seen(shifted(real, shift), open_world(real, size), size=size)
    column, row = np.median(second.table[b, :2], axis=0).astype(int)
    assert depth[1, row, column] == pytest.approx(1 / np.median(second.table[b, 2]), rel=0.1)
