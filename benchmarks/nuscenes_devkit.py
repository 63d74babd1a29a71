"""Compares the nuScenes reader with nuscenes-devkit, which runs in an environment of its own.

python -m benchmarks.nuscenes_devkit DEVKIT_PYTHON [VERSION_FOLDER ...]

A generated drive with sweeps and a map expansion is always compared too. Exits with 1 on a difference above 1 cm.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CORNERS = [6, 5, 7, 4, 2, 1, 3, 0]
"""For each of our corners, the devkit's number."""
OUTLINES = {
    "lane": ("lane", "driving"),
    "lane_connector": ("lane", "connector"),
    "ped_crossing": ("crosswalk", ""),
    "walkway": ("lane", "sidewalk"),
}
SPLITS = ("train", "val", "test", "mini_train", "mini_val", "train_detect", "train_track")


def ask_devkit(folder: Path) -> dict:
    """Runs under the devkit's Python. Pictures are keyed by scene, camera and microseconds from the first sample."""
    from nuscenes.map_expansion.map_api import NuScenesMap
    from nuscenes.nuscenes import NuScenes
    from nuscenes.utils.geometry_utils import BoxVisibility
    from nuscenes.utils.splits import create_splits_scenes

    data, pictures, rings = NuScenes(folder.name, str(folder.parent), verbose=False), {}, {}
    starts = {s["scene_token"]: s["timestamp"] for s in data.sample if not s["prev"]}
    for row in data.sample_data:
        if row["sensor_modality"] == "camera":
            scene = data.get("scene", data.get("sample", row["sample_token"])["scene_token"])
            _, boxes, _ = data.get_sample_data(row["token"], BoxVisibility.NONE)
            pictures[f"{scene['name']} {row['channel']} {row['timestamp'] - starts[scene['token']]}"] = {
                data.get("sample_annotation", box.token)["instance_token"]: box.corners().T.tolist() for box in boxes
            }
    for file in folder.parent.glob("maps/expansion/*.json"):
        city = NuScenesMap(str(folder.parent), file.stem)
        for layer, key in OUTLINES.items():
            found = [list(city.extract_polygon(r["polygon_token"]).exterior.coords) for r in getattr(city, layer)]
            rings.setdefault(" ".join(key), []).extend(found)
        for token in (token for record in city.drivable_area for token in record["polygon_tokens"]):
            area = city.extract_polygon(token)
            rings.setdefault("drivable_area ", []).append(list(area.exterior.coords))
            rings.setdefault("drivable_area hole", []).extend(list(hole.coords) for hole in area.interiors)
    return {"pictures": pictures, "rings": rings, "splits": create_splits_scenes()}


def compare(python: str, folder: Path) -> bool:
    from bridge.scene.poses import transform_points
    from bridge.scene.views import Views
    from bridge.sources.datasets import open_dataset
    from bridge.sources.datasets.nuscenes.labels import split_scenes

    truth = json.loads(subprocess.run([python, __file__, "--ask", folder], check=True, stdout=subprocess.PIPE).stdout)
    dataset, worst_m, boxes, unmatched, outlines, reached = open_dataset(folder), 0.0, 0, 0, [], set()
    for name in dataset.scenes():
        for fps in (2, 10, 12, 20):
            scene = dataset.read(name, fps)
            views = Views(scene)
            for frame in range(scene.frames):
                seen = zip(scene.rig.cameras, views.cameras_from_world(frame), views.boxes(frame), strict=True)
                for (camera, pose, table), time_s in zip(seen, scene.captures.time_s[frame], strict=True):
                    key = f"{name} {camera.name} {round(time_s * 1e6)}"
                    if (theirs := truth["pictures"].get(key)) is None:
                        continue
                    table = table[~table.is_ego]
                    ours = dict(zip(table.track, transform_points(pose, table.corners()), strict=True))
                    for track in ours.keys() & theirs.keys():
                        apart = np.linalg.norm(ours[track] - np.array(theirs[track])[CORNERS], axis=1)
                        worst_m, boxes = max(worst_m, apart.max()), boxes + 1
                    unmatched += len(ours.keys() ^ theirs.keys())
                    reached.add(key)
        for element in scene.map:
            if (theirs := truth["rings"].get(f"{element.kind} {element.subtype}")) is not None:
                outlines.append(element.points[:, :2].tolist() in theirs)
    same_splits = all(split_scenes(split) == set(truth["splits"][split]) for split in SPLITS)
    print(
        f"{folder}: {len(reached)} of {len(truth['pictures'])} pictures, {boxes} boxes, corners at most "
        f"{worst_m * 1000:.4f} mm apart, {unmatched} boxes on one side only; "
        f"{sum(outlines)} of {len(outlines)} outlines equal; splits {'equal' if same_splits else 'differ'}"
    )
    return boxes > 0 and worst_m <= 0.01 and all(outlines) and same_splits


def main() -> None:
    if sys.argv[1:2] == ["--ask"]:
        json.dump(ask_devkit(Path(sys.argv[2])), sys.stdout)
        return
    from tests.bridge.sources.datasets.nuscenes import drive

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("folders", nargs="*", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        drive.write_map(root := drive.write(Path(scratch)))
        results = [compare(given.python, folder.absolute()) for folder in (root / "v1.0-trainval", *given.folders)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
