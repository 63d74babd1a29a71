"""Has Cosmos-Transfer2.5's own loader read ClipGT exports, and compares what it loads with the scenes.

python -m benchmarks.exports.clipgt PYTHON COSMOS_CHECKOUT OUTPUT_FOLDER...

PYTHON has torch, pandas, pyarrow, scipy, shapely, opencv, loguru and webdataset. Exits with 1 above 1 mm or 1 px.
"""

import json
import sys
import types
from pathlib import Path

import numpy as np

from benchmarks.exports import ask, check_with_checkout

SIZE = (1280, 720)
GRID = np.stack(np.meshgrid(np.linspace(0, SIZE[0], 40), np.linspace(0, SIZE[1], 24)), axis=-1).reshape(-1, 2)
FLU_FROM_RDF = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
"""The loader turns the world and the cameras to x right, y down and z forward."""


def ask_cosmos(checkout: str, folder: str) -> dict:
    from scipy.spatial.transform import Rotation

    # The package's own __init__ only insists on CUDA.
    sys.modules["cosmos_transfer2"] = package = types.ModuleType("cosmos_transfer2")
    package.__path__ = [str(Path(checkout) / "cosmos_transfer2")]
    from cosmos_transfer2._src.imaginaire.auxiliary.world_scenario.data_loaders import load_scene

    data = load_scene(Path(folder) / "clipgt", resize_resolution_hw=SIZE[::-1])
    names = json.loads(next(Path(folder).glob("clipgt/*.simreal.json")).read_text())["cameras"]
    cameras = []
    for camera in json.loads((Path(folder) / "scene/scene.json").read_text())["cameras"]:
        lens = np.array(camera["intrinsics"]) * [[SIZE[0] / camera["width"]], [SIZE[1] / camera["height"]], [1]]
        rays, name = np.c_[GRID, np.ones(len(GRID))] @ np.linalg.inv(lens).T, names[camera["name"]].replace(":", "_")
        poses = [(pose.transformation_matrix @ data.camera_extrinsics[name]).tolist() for pose in data.ego_poses]
        cameras.append({"pixels": data.camera_models[name].ray2pixel_np(rays).tolist(), "poses": poses})
    boxes = [
        (track, int(stamp), center.tolist(), size.tolist(), Rotation.from_quat(turn).as_matrix().tolist())
        for track, one in data.dynamic_objects.items()
        for stamp, center, size, turn in zip(one.timestamps, one.centers, one.dimensions, one.orientations, strict=True)
    ]
    lines = {"marking": data.lane_lines, "road_edge": data.road_boundaries, "lane": data.lane_boundaries}
    points = {kind: [line.points.tolist() for line in found] for kind, found in lines.items()}
    return {
        "stamps": [pose.timestamp for pose in data.ego_poses],
        "cameras": cameras,
        "boxes": boxes,
        "lines": points | {"crosswalk": [crossing.vertices.tolist() for crossing in data.crosswalks]},
        "kinds": sorted({one.object_type.value for one in data.dynamic_objects.values()})
        + sorted({line.lane_type.canonical_name for line in data.lane_lines}),
    }


def compare(python: str, checkout: Path, folder: Path) -> bool:
    from scipy.spatial import KDTree

    import bridge
    from bridge.scene.poses import transform_points

    truth, scene = ask(python, "clipgt", checkout, folder), bridge.load(folder)
    world_from_theirs = scene.world_from_ego(0) @ FLU_FROM_RDF
    frame_at = {round(time_s * 1e6): frame for frame, time_s in enumerate(scene.time_s.tolist())}
    shots = [(shot, frame_at[stamp]) for shot, stamp in enumerate(truth["stamps"]) if stamp in frame_at]
    cameras_m, lens_px, boxes_m, lines_m, boxes = 0.0, 0.0, 0.0, 0.0, 0
    for camera, loaded in zip(scene.rig.cameras, truth["cameras"], strict=True):
        lens_px = max(lens_px, np.linalg.norm(loaded["pixels"] - GRID, axis=1).max())
        for shot, frame in shots:
            apart = world_from_theirs @ loaded["poses"][shot] - scene.world_from_ego(frame) @ camera.ego_from_camera
            cameras_m = max(cameras_m, np.abs(apart).max())
    corners = dict(zip(zip(scene.boxes.track, scene.boxes.frame, strict=True), scene.boxes.corners(), strict=True))
    unit = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
    for track, stamp, center, size, turn in (box for box in truth["boxes"] if box[1] in frame_at):
        theirs = transform_points(world_from_theirs, (unit * size) @ np.transpose(turn) + center)
        ours = corners[track if (track, frame_at[stamp]) in corners else track.rpartition("@")[0], frame_at[stamp]]
        boxes_m, boxes = max(boxes_m, np.linalg.norm(theirs - ours, axis=1).max()), boxes + 1
    for kind, lines in filter(lambda pair: pair[1], truth["lines"].items()):
        tree = KDTree(np.concatenate([element.points for element in scene.map if element.kind == kind]))
        lines_m = max(lines_m, tree.query(transform_points(world_from_theirs, np.concatenate(lines)))[0].max())
    counts = ", ".join(f"{len(lines)} {kind}" for kind, lines in truth["lines"].items())
    print(f"{folder}: {len(truth['stamps'])} video frames; {counts}; {', '.join(truth['kinds'])}")
    print(f"  {boxes} of {(~scene.boxes.is_ego).sum()} boxes, corners at most {boxes_m * 1000:.3f} mm apart")
    print(f"  cameras {cameras_m * 1000:.3f} mm, map {lines_m * 1000:.3f} mm, f-theta against pinhole {lens_px:.3f} px")
    return boxes == (~scene.boxes.is_ego).sum() and max(cameras_m, boxes_m, lines_m) <= 1e-3 and lens_px <= 1


if __name__ == "__main__":
    check_with_checkout(__doc__, ask_cosmos, compare)
