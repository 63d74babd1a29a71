"""Against geometry that is worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bridge.labels import camera_labels
from bridge.points import Points
from bridge.scene import Poses
from bridge.scene.poses import quaternion_from_euler
from bridge.understanding.gaussians import clustered
from bridge.understanding.questions import about_the_drive, about_the_views
from bridge.understanding.requests import Request
from bridge.understanding.target import target_scene
from bridge.understanding.trajectories import FUTURE_S, PAST_S, constant_velocity, ego_path, from_written
from bridge.understanding.wording import read_boxes_2d
from generator.gaussians import rotations
from generator.understanding.config import Sampling
from generator.understanding.poses import read_poses
from tests.bridge.builders import box, scene_of

SIZE = (224, 128)


def on_a_circle(radius):
    """At 10 m/s, a long way from the world's origin; to the left if the radius is positive."""
    scene = scene_of(frames=51)
    heading = 2 + 10 * scene.time_s / radius
    position = np.column_stack([5e5 + radius * np.sin(heading), -radius * np.cos(heading), 0 * heading])
    return replace(scene, ego=Poses(position, quaternion_from_euler(heading)))


@pytest.mark.parametrize(("radius", "move"), [(50, "Turn left."), (-50, "Turn right."), (1000, "Go straight.")])
def test_a_trajectory_is_in_the_fifth_frames_coordinates(radius, move):
    _, planning, trajectory = about_the_drive(on_a_circle(radius), 20)
    angle = 5 * np.arange(-4, 6) / radius
    position = radius * np.column_stack([np.sin(angle), 1 - np.cos(angle), 0 * angle])
    expected = np.hstack([position, Rotation.from_euler("z", angle[:, None]).as_quat()])
    assert np.allclose(read_poses(trajectory.question), expected[:4], atol=0.006)
    assert np.allclose(read_poses(trajectory.answer), expected[4:], atol=0.006)
    assert planning.answer == move


def test_nothing_is_asked_beyond_the_scenes_ends():
    scene = scene_of(frames=51)
    assert [one.answer for one in about_the_drive(scene, 19)][1:] == ["Stop."]
    assert [one.task for one in about_the_drive(scene, 26)] == ["rdp"]


def test_constant_velocity_is_exact_on_a_straight_road():
    scene = scene_of(frames=51, speed=7)
    assert np.allclose(constant_velocity(ego_path(scene, 20, PAST_S), 6), ego_path(scene, 20, FUTURE_S)[:, :2])


def test_the_answers_name_the_nearest_object_that_can_be_seen():
    hidden, far = box(20, 0, size=(0.5, 0.5, 1), category="pedestrian", track="b"), box(50, 9, track="c")
    scene = scene_of([box(12, 0), hidden, far])
    asked = about_the_views(scene, 0, camera_labels(scene, SIZE), SIZE, np.random.default_rng(0))
    nearest, distance, in_2d, in_3d = (one.answer for one in asked)
    assert (nearest, distance, in_3d) == ("A car, 12 m away.", "12.0 m", "[12.0, 0.0, 0.8, 4.0, 2.0, 1.5, 0.0]")
    (camera,) = scene.rig.cameras
    half_width = camera.intrinsics[0, 0] / (10 - camera.ego_from_camera[0, 3]) / camera.width
    ((left, _, right, _),) = read_boxes_2d(in_2d)[1]
    assert right - left == pytest.approx(2000 * half_width, abs=1.5)


def test_a_cubes_points_become_a_gaussian_with_their_mean_and_spread():
    local = np.random.default_rng(0).uniform(-1, 1, (4000, 3)) * [0.3, 0.1, 0.02] @ Rotation.random(rng=0).as_matrix()
    world = np.vstack([local + np.array([1003, 2, 1]), [[1100, 0, 0]]])
    points = Points.standing(world, np.tile(np.uint8([255, 0, 51]), (4001, 1)), np.full(4001, 0.01))
    ego_from_world = np.eye(4)
    ego_from_world[0, 3] = -1000
    one = clustered(points, ego_from_world, Sampling(cell_m=1))
    axes = (rotations.matrices(one.rotations)[..., 0] * one.scales).numpy()
    assert np.allclose(one.means, [local.mean(axis=0) + np.array([3, 2, 1])], atol=1e-5)
    assert np.allclose(axes @ axes.T, np.cov(local.T), atol=2e-5)
    assert np.allclose([*one.colors[0], *one.opacities], [1, 0, 0.2, 0.4])


def test_a_target_follows_the_predicted_path_and_knows_nothing_of_later_frames():
    rows = [box(20 + f * (0.5 if f <= 20 else 9), 3, frame=f) for f in range(30)]
    rows += [box(f + 1.4, 0, frame=f, track="ego", is_ego=True) for f in range(30)]
    path = from_written(ego_path(on_a_circle(50), 20, FUTURE_S))
    target = target_scene(scene_of(rows, frames=30, speed=10), 20, Request(left_m=2, later_s=1), path)
    heading = np.array([np.cos(0.2), np.sin(0.2), 0])
    ego = np.array([20 + 48 * np.sin(0.2), 50 - 48 * np.cos(0.2), 0])
    assert (target.frames, target.fps) == (11, 10)
    assert np.allclose(target.ego.position[[0, -1]], [[20, 2, 0], ego])
    assert np.allclose(target.boxes.at(10).pose.position, [[35, 3, 0.75], ego + 1.4 * heading + [0, 0, 0.75]])
