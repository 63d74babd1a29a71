"""Compares the Waymo reader with Waymo's own projections and, if given, with its package in another environment.

python -m benchmarks.waymo_devkit SAMPLES [PYTHON_WITH_WAYMO_OPEN_DATASET]

The samples hold no range image. So a made-up segment with LiDAR and camera-synced boxes is decoded by both readers,
and converted to v2 by Waymo's extractors.
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np


def devkit(file: Path, out: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq
    import tensorflow as tf
    from waymo_open_dataset import dataset_pb2, v2
    from waymo_open_dataset.utils import frame_utils
    from waymo_open_dataset.v2.perception.compat_v1 import box, camera_image, context, interfaces, lidar, pose

    points, rows = [], defaultdict(list)
    for number, payload in enumerate(tf.data.TFRecordDataset(str(file))):
        frame = dataset_pb2.Frame.FromString(payload.numpy())
        images, _, _, top_pose = frame_utils.parse_range_image_and_camera_projection(frame)
        cartesian = frame_utils.convert_range_image_to_cartesian(frame, images, top_pose)
        hit = {name: np.reshape(i[0].data, i[0].shape.dims)[..., 0] > 0 for name, i in images.items()}
        points.append(np.concatenate([cartesian[name].numpy()[hit[name]] for name in sorted(images)]))
        whole = interfaces.FrameComponentSrc(frame=frame)
        work = [(pose.VehiclePoseFrameExtractor, whole), (context.StatsComponentExtractor, whole)]
        for image in frame.images:
            work.append((camera_image.CameraImageComponentExtractor, interfaces.CameraImageComponentSrc(frame, image)))
        for laser in frame.lasers:
            source = interfaces.LiDARComponentSrc(frame, laser)
            work += [(lidar.LiDARComponentExtractor, source), (lidar.LiDARPoseComponentExtractor, source)]
        for label in frame.laser_labels:
            source = interfaces.LiDARLabelComponentSrc(frame, label)
            work += [(box.LiDARBoxComponentExtractor, source), (box.LiDARCameraSyncedBoxComponentExtractor, source)]
        if number == 0:
            for lens in frame.context.camera_calibrations:
                source = interfaces.CameraCalibrationComponentSrc(frame, lens)
                work.append((context.CameraCalibrationComponentExtractor, source))
            for mount in frame.context.laser_calibrations:
                source = interfaces.LiDARCalibrationComponentSrc(frame, mount)
                work.append((context.LiDARCalibrationComponentExtractor, source))
        for extractor, source in work:
            for component in extractor()(source):
                rows[type(component)].append(component.to_flatten_dict())
    for kind, listed in rows.items():
        (folder := out / "components" / v2.TAG_BY_COMPONENT[kind]).mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(listed, kind.schema()), folder / "segment.parquet")
    np.savez(out / "points.npz", *points)


def compare_lidar(python: str, scratch: Path) -> None:
    import bridge
    from bridge.sources.datasets.waymo import read_points
    from tests.bridge.sources.datasets.waymo.drive import HOME, Drive, pose

    def scan(shape: tuple[int, int], moving: bool):
        def images(frame: int):
            random = np.random.default_rng(frame)
            poses = np.array([0, 0, np.pi / 2, *HOME]) + random.normal(0, [0.05] * 3 + [0.5] * 3, (*shape, 6))
            return random.uniform(-10, 75, (*shape, 4)), poses if moving else None

        return images

    lasers = {
        1: ((np.linspace(0.2, 0.6, 64) ** 2 - 0.3).tolist(), pose((1.43, 0, 2.18), 148), scan((64, 265), True)),
        3: ((-1.57, 0.52), pose((3.25, 1.03, 0.98), 90), scan((20, 60), False)),
    }
    file = Drive(frames=3, cars=2, synced=True, lasers=lasers).write_v1(scratch / "records")
    subprocess.run([python, "-P", __file__, "--devkit", file, scratch], check=True)
    one, two, theirs = bridge.load(file), bridge.load(scratch / "components"), np.load(scratch / "points.npz")
    for name, scene in (("v1", one), ("v2", two)):
        pairs = zip(scene.captures.sweeps, theirs.values(), strict=True)
        errors = np.concatenate([np.linalg.norm(read_points(s)[:, :3] - points, axis=1) for s, points in pairs])
        print(f"{name}: of {len(errors)} LiDAR points the worst is {errors.max() * 1000:.1f} mm off")
    np.testing.assert_array_equal(one.captures.annotations.boxes.corners(), two.captures.annotations.boxes.corners())
    np.testing.assert_array_equal(one.captures.world_from_ego, two.captures.world_from_ego)
    print("boxes, camera-synced boxes and the pictures' poses are equal in both versions")


def compare_projections(folder: Path) -> None:
    import bridge
    from tests.bridge.sources.datasets.waymo.overlap import overlaps

    for distorted in (False, True):
        iou, edge = overlaps(bridge.load(folder / "v1"), next(folder.glob("v2*/projected_lidar_box/*")), distorted)
        print(
            f"{'with the lens' if distorted else 'pinhole'}: {len(iou)} boxes, median IoU {np.median(iou):.3f}, "
            f"lowest {np.sort(iou)[:2].round(2)}, median worst edge {np.median(edge):.1f} px"
        )


if __name__ == "__main__":
    if sys.argv[1] == "--devkit":
        devkit(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        compare_projections(Path(sys.argv[1]) / "data/waymo")
        if len(sys.argv) > 2:
            with tempfile.TemporaryDirectory() as scratch:
                compare_lidar(sys.argv[2], Path(scratch))
