"""Compares where LiDAR points land in each camera with nuscenes-devkit, which runs in an environment of its own.

python -m benchmarks.points_devkit DEVKIT_PYTHON VERSION_FOLDER

It takes the first key frame. The devkit moves no point between the LiDAR's instant and the camera's, and nor does a key
frame here. Exits with 1 if a point is over 0.5 pixels from the devkit's, at the camera's own size.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np


def ask_devkit(folder: Path) -> dict:
    """Runs under the devkit's Python. Column, row and depth of each point, by camera."""
    from nuscenes.nuscenes import NuScenes

    data, found = NuScenes(folder.name, str(folder.parent), verbose=False), {}
    sensors = data.get("sample", data.scene[0]["first_sample_token"])["data"]
    for name in (name for name in sensors if name.startswith("CAM")):
        pixels, depth, _ = data.explorer.map_pointcloud_to_image(sensors["LIDAR_TOP"], sensors[name])
        found[name] = np.column_stack([pixels[:2].T, depth]).tolist()
    return {"scene": data.scene[0]["name"], "cameras": found}


def compare(python: str, folder: Path) -> bool:
    from scipy.spatial import KDTree

    import bridge
    from bridge.points import accumulate
    from bridge.points.measuring import views_of
    from bridge.scene.views import Views

    truth = json.loads(subprocess.run([python, __file__, "--ask", folder], check=True, stdout=subprocess.PIPE).stdout)
    scene, worst = bridge.load(folder, scene=truth["scene"]), 0.0
    points, size = accumulate(scene, [0]), (scene.rig.cameras[0].width, scene.rig.cameras[0].height)
    for camera, view in zip(scene.rig.cameras, views_of(scene, Views(scene), 0, size), strict=True):
        theirs, table = np.array(truth["cameras"][camera.name]), view.project(points).table
        ours = table[((table[:, :2] > 2) & (table[:, :2] < np.subtract(size, 2))).all(axis=1) & (table[:, 2] < 1)]
        apart, nearest = KDTree(theirs[:, :2]).query(ours[:, :2])
        deeper = np.abs(1 / ours[:, 2] - theirs[nearest, 2]).max()
        print(f"{camera.name}: {len(ours)} of {len(theirs)} points, within {apart.max():.3f} px and {deeper:.4f} m")
        worst = max(worst, apart.max())
    return worst <= 0.5


if __name__ == "__main__":
    if sys.argv[1] == "--ask":
        json.dump(ask_devkit(Path(sys.argv[2])), sys.stdout)
    else:
        sys.exit(not compare(sys.argv[1], Path(sys.argv[2])))
