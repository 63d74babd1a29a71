"""Compares a scene's boxes, seen by its cameras, with Waymo's own `projected_lidar_box`."""

import cv2
import numpy as np
import pyarrow.parquet as pq

from bridge.scene.poses import transform_points
from bridge.scene.views import Views

_CAMERAS = {1: "FRONT", 2: "FRONT_LEFT", 3: "FRONT_RIGHT", 4: "SIDE_LEFT", 5: "SIDE_RIGHT"}


def overlaps(scene, file, distorted=False):
    """For each of Waymo's rectangles in the first frame: intersection over union, and the worst edge in pixels.

    With `distorted`, corners in or near the picture go through the lens of the `camera_calibration` beside `file`.
    """
    calibration = pq.read_table(file.parents[1] / "camera_calibration" / file.name).to_pylist()
    terms = [f"[CameraCalibrationComponent].intrinsic.{term}" for term in ("k1", "k2", "p1", "p2", "k3")]
    lenses = {row["key.camera_name"]: np.array([row[term] for term in terms]) * distorted for row in calibration}
    views, names, found = Views(scene), [camera.name for camera in scene.rig.cameras], []
    for row in pq.read_table(file).to_pylist():
        view = names.index(_CAMERAS[row["key.camera_name"]])
        camera, boxes = scene.rig.cameras[view], views.boxes(0)[view]
        corners = boxes[boxes.track == row["key.laser_object_id"]].corners()[0]
        points = transform_points(views.cameras_from_world(0)[view], corners)
        straight, bent = (
            cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera.intrinsics, lens)[0][:, 0]
            for lens in (np.zeros(5), lenses[row["key.camera_name"]])
        )
        near = np.linalg.norm(points[:, :2], axis=1) < 0.7 * points[:, 2]
        pixels = np.clip(np.where(near[:, None], bent, straight), 0, (camera.width, camera.height))
        centre, size = (
            np.array([row[f"[ProjectedLiDARBoxComponent].box.{part}.{axis}"] for axis in "xy"])
            for part in ("center", "size")
        )
        ours, theirs = np.array([pixels.min(0), pixels.max(0)]), np.array([centre - size / 2, centre + size / 2])
        shared = np.maximum(np.minimum(ours[1], theirs[1]) - np.maximum(ours[0], theirs[0]), 0).prod()
        found.append((shared / (size.prod() + np.ptp(ours, axis=0).prod() - shared), np.abs(ours - theirs).max()))
    return np.array(found).T
