"""A camera, walls and a LiDAR whose geometry is known in closed form."""

import numpy as np

from bridge.points import Points
from bridge.points.splatting import Canvas, View, front_of
from bridge.scene.rig import BODY_FROM_OPENCV
from tests.bridge.builders import boxes_of
from tests.bridge.sources.datasets.nuscenes import drive

SIZE, FOCAL, HEIGHT_M = (200, 100), 200.0, 1.5
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def view(x=0.0, y=0.0, rows=()):
    """Looks along +x."""
    world_from_camera = np.eye(4)
    world_from_camera[:3, :3], world_from_camera[:3, 3] = BODY_FROM_OPENCV, (x, y, HEIGHT_M)
    intrinsics = np.array([[FOCAL, 0, SIZE[0] / 2], [0, FOCAL, SIZE[1] / 2], [0, 0, 1]])
    return View(np.linalg.inv(world_from_camera), intrinsics, SIZE, boxes_of(rows))


def grid(x, y, z, step):
    """Each of the three is a number or a range."""
    axes = [np.arange(*side, step) + step / 2 if isinstance(side, tuple) else [side] for side in (x, y, z)]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3).astype(float)


def wall(x, y, z, step, color):
    world = grid(x, y, z, step)
    return Points.standing(world, np.tile(np.uint8(color), (len(world), 1)), np.full(len(world), step))


def drawn(points, camera):
    """Colour, depth, and where a point lies in the pixel."""
    dots = camera.project(points)
    canvas = Canvas(front_of([dots], camera.size))
    canvas.draw(dots, points.color, 1.0)
    with np.errstate(divide="ignore"):
        return np.rint(canvas.means()[..., :3]), 1 / canvas.means()[..., 3], canvas.gap <= 0.5


def psnr(a, b):
    return -10 * np.log10(np.mean(((a.astype(float) - b) / 255) ** 2))


def write_lidar_drive(root):
    """The generated nuScenes drive, whose LiDAR sees the car's back, a wall at x = 160, and the ego's own roof."""
    tables = drive.tables()
    drive.write_map(drive.write(root, tables))
    poses = {row["token"]: row["translation"] for row in tables["ego_pose"]}
    for row in (row for row in tables["sample_data"] if "LIDAR" in row["filename"]):
        x, y, yaw = drive.car_at((row["timestamp"] - drive.START_US) / 1e6)
        turn = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        car = grid(-1.5, (-0.6, 0.6), (0.4, 1.2), 0.2) @ turn.T + (x, y, 0)
        ego = np.array(poses[row["ego_pose_token"]])
        world = np.concatenate([car, grid(160, (185, 215), (0, 8), 0.5), ego + grid(2.6, (-0.2, 0.2), 1.45, 0.1)])
        own = world - ego - drive.SENSORS["LIDAR_TOP"][0]
        (root / row["filename"]).write_bytes(np.pad(own, ((0, 0), (0, 2))).astype(np.float32).tobytes())
    return root
