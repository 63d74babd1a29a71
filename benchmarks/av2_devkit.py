"""Compares the Argoverse 2 reader with the `av2` package, which runs in an environment of its own.

python -m benchmarks.av2_devkit PYTHON_WITH_AV2 LOG_FOLDER

A log without pictures gets empty ones, at 20 Hz and at times that have a pose, so that each camera has its own pose.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def devkit(log: Path, out: Path) -> None:
    """Each cuboid's corners in each ring camera, at the picture nearest to its sweep, and the lanes' outlines."""
    from av2.datasets.sensor.constants import RingCameras
    from av2.geometry.camera.pinhole_camera import PinholeCamera
    from av2.map.map_api import ArgoverseStaticMap
    from av2.structures.cuboid import CuboidList
    from av2.utils.io import read_city_SE3_ego

    poses, cuboids = read_city_SE3_ego(log), CuboidList.from_feather(log / "annotations.feather").cuboids
    cuboids.sort(key=lambda cuboid: cuboid.timestamp_ns)
    in_city = [poses[cuboid.timestamp_ns].transform_point_cloud(cuboid.vertices_m) for cuboid in cuboids]
    found = {}
    for name in (camera.value for camera in RingCameras):
        camera = PinholeCamera.from_feather(log, name)
        stamps = np.array([int(file.stem) for file in (log / "sensors/cameras" / name).glob("*.jpg")])
        views = {
            sweep: poses[stamps[np.abs(stamps - sweep).argmin()]].compose(camera.ego_SE3_cam).inverse()
            for sweep in {cuboid.timestamp_ns for cuboid in cuboids}
        }
        found[name] = [views[c.timestamp_ns].transform_point_cloud(p) for c, p in zip(cuboids, in_city, strict=True)]
        found[f"{name}_lens"] = camera.intrinsics.K
    city = ArgoverseStaticMap.from_map_dir(log / "map")
    found["lane"] = np.concatenate([lane.polygon_boundary for lane in city.get_scenario_lane_segments()])
    found["crosswalk"] = np.concatenate([crossing.polygon for crossing in city.get_scenario_ped_crossings()])
    found["drivable_area"] = np.concatenate([area.xyz for area in city.get_scenario_vector_drivable_areas()])
    np.savez(out, **found)


def with_pictures(log: Path, copy: Path) -> Path:
    import pyarrow.feather as feather

    from bridge.sources.datasets.av2.log import RING

    if (log / "sensors/cameras").is_dir():
        return log
    for file in (*log.glob("*.feather"), *log.glob("calibration/*"), *log.glob("map/log_map*")):
        (copy / file.relative_to(log)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy / file.relative_to(log))
    posed = np.unique(feather.read_table(log / "city_SE3_egovehicle.feather")["timestamp_ns"])
    for view, name in enumerate(RING):
        (folder := copy / "sensors/cameras" / name).mkdir(parents=True)
        for stamp in posed[np.searchsorted(posed, np.arange(posed[0] + view * 7_000_000, posed[-1], 50_000_000))]:
            (folder / f"{stamp}.jpg").touch()
    return copy


def compare(python: str, log: Path, scratch: Path) -> bool:
    import bridge
    from bridge.scene.poses import transform_points
    from bridge.scene.views import Views

    log = with_pictures(log, scratch / "log")
    subprocess.run([python, "-P", __file__, "--devkit", log, scratch / "devkit.npz"], check=True)
    theirs, scene = np.load(scratch / "devkit.npz"), bridge.load(log)
    views, ours = Views(scene), [[] for _ in scene.rig.cameras]
    for frame in range(scene.frames):
        for corners, boxes, pose in zip(ours, views.boxes(frame), views.cameras_from_world(frame), strict=True):
            corners.append(transform_points(pose, boxes[~boxes.is_ego].corners()))
    worst_m = 0.0
    for camera, corners in zip(scene.rig.cameras, ours, strict=True):
        in_their_order = np.concatenate(corners)[:, [7, 5, 4, 6, 3, 1, 0, 2]]
        worst_m = max(worst_m, np.linalg.norm(in_their_order - theirs[camera.name], axis=2).max())
        np.testing.assert_allclose(camera.intrinsics, theirs[f"{camera.name}_lens"])
    print(f"{len(in_their_order)} boxes in {len(ours)} cameras: the worst corner is {worst_m:.1e} m off")
    for kind in ("lane", "crosswalk", "drivable_area"):
        points = np.concatenate([element.points for element in scene.map if element.kind == kind])
        np.testing.assert_array_equal(np.unique(points, axis=0), np.unique(theirs[kind], axis=0))
    print("the intrinsics and the map's points are equal")
    return worst_m < 0.01


if __name__ == "__main__":
    if sys.argv[1] == "--devkit":
        devkit(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(not compare(sys.argv[1], Path(sys.argv[2]), Path(scratch)))
