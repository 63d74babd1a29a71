"""Has nuscenes-devkit open, draw and evaluate exports, and compares its boxes with the scenes'.

python -m benchmarks.exports.nuscenes DEVKIT_PYTHON DATAROOT... [--draw FOLDER]

Exits with 1 on a difference above 1 mm or 0.01 px, or an AP below 1.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.exports import ask
from benchmarks.nuscenes_devkit import CORNERS

VERSION = "v1.0-trainval"


def evaluated(data, split: str) -> dict:
    """Each class's AP, with every annotation of a class that is evaluated as a prediction."""
    from nuscenes.eval.common.config import config_factory
    from nuscenes.eval.detection.evaluate import DetectionEval
    from nuscenes.eval.detection.utils import category_to_detection_name

    names = json.loads((Path(data.table_root) / "splits.json").read_text())["simreal_" + split.removeprefix("simreal_")]
    results = {s["token"]: [] for s in data.sample if data.get("scene", s["scene_token"])["name"] in names}
    for row in data.sample_annotation:
        name = category_to_detection_name(row["category_name"])
        if name and row["sample_token"] in results:
            attributes = [data.get("attribute", token)["name"] for token in row["attribute_tokens"]]
            box = {key: row[key] for key in ("sample_token", "translation", "size", "rotation")}
            box |= {"velocity": np.nan_to_num(data.box_velocity(row["token"])[:2]).tolist(), "detection_name": name}
            results[row["sample_token"]].append(box | {"detection_score": 1.0, "attribute_name": "".join(attributes)})
    if not any(results.values()):
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch) / "results.json").write_text(json.dumps({"meta": {}, "results": results}))
        run = DetectionEval(data, config_factory("detection_cvpr_2019"), str(file), split, scratch, verbose=False)
        scores = run.evaluate()[0].mean_dist_aps
    return {name: scores[name] for name in sorted({box.detection_name for box in run.gt_boxes.all})}


def ask_devkit(root: str, drawings: str) -> dict:
    from nuscenes.nuscenes import NuScenes
    from nuscenes.utils.data_classes import LidarPointCloud
    from nuscenes.utils.geometry_utils import BoxVisibility, points_in_box

    data, pictures, counts, on_mask = NuScenes(VERSION, root, verbose=False), [], [], []
    for sample in data.sample:
        scene = data.get("scene", sample["scene_token"])
        for token in sample["data"].values():
            file, boxes, lens = data.get_sample_data(token, BoxVisibility.NONE)
            rows = [data.get("sample_annotation", box.token) for box in boxes]
            if lens is None:
                points = LidarPointCloud.from_file(file).points[:3]
                pairs = zip(boxes, rows, strict=True)
                counts += [(row["num_lidar_pts"], int(points_in_box(box, points).sum())) for box, row in pairs]
                x, y, _ = data.get("ego_pose", data.get("sample_data", token)["ego_pose_token"])["translation"]
                mask = data.get("map", data.get("log", scene["log_token"])["map_token"])["mask"]
                on_mask.append(bool(mask.is_on_mask(x, y)[0]))
                continue
            tracks = [data.get("instance", row["instance_token"])["track"] for row in rows]
            corners = dict(zip(tracks, (box.corners().T.tolist() for box in boxes), strict=True))
            pictures.append({"scene": scene["name"], "file": file, "corners": corners, "lens": lens.tolist()})
    for scene in data.scene if drawings else ():
        samples = [sample["token"] for sample in data.sample if sample["scene_token"] == scene["token"]]
        out = Path(drawings) / f"{data.get('log', scene['log_token'])['logfile']}.png"
        data.render_sample(samples[len(samples) // 2], out_path=str(out), verbose=False)
    scores = {split: evaluated(data, split) for split in ("train", "val", "simreal_all")}
    return {"pictures": pictures, "counts": counts, "on_mask": on_mask, "scores": scores}


def compare(python: str, root: Path, drawings: Path | str) -> bool:
    from PIL import Image

    import bridge
    from bridge.scene.poses import transform_points
    from bridge.scene.views import Views

    truth = ask(python, "nuscenes", root, drawings)
    scenes = {name: bridge.load(root, scene=name) for name in {picture["scene"] for picture in truth["pictures"]}}
    worst_m, worst_px, boxes = 0.0, 0.0, 0
    for picture in truth["pictures"]:
        scene = scenes[picture["scene"]]
        files = np.vectorize(lambda one: str(one and one.file), [object])(scene.captures.pictures)
        frame, view = np.argwhere(files == picture["file"])[0]
        views, lens = Views(scene), scene.rig.cameras[view].intrinsics_at(*Image.open(picture["file"]).size)
        table = views.boxes(frame)[view]
        table = table[np.isin(table.track, list(picture["corners"]))]
        assert len(table) == len(picture["corners"])
        ours = transform_points(views.cameras_from_world(frame)[view], table.corners())
        theirs = np.array([picture["corners"][track] for track in table.track]).reshape(-1, 8, 3)[:, CORNERS]
        worst_m = np.linalg.norm(ours - theirs, axis=2).max(initial=worst_m)
        worst_px, boxes = max(worst_px, np.abs(lens - picture["lens"]).max()), boxes + len(table)
    stated, found = np.array(truth["counts"]).reshape(-1, 2).T
    print(f"{root}: {len(scenes)} scenes, {len(truth['pictures'])} key pictures, {boxes} boxes in them")
    print(f"  corners at most {worst_m * 1000:.4f} mm apart, intrinsics {worst_px:.4f} px")
    print(
        f"  {np.count_nonzero(stated)} of {len(stated)} annotations have points; {sum(stated == found)} match the file"
    )
    print(f"  the ego is on the mask in {sum(truth['on_mask'])} of {len(truth['on_mask'])} samples")
    for split, scores in truth["scores"].items():
        print(f"  AP on {split}: " + (", ".join(f"{name} {ap:.4f}" for name, ap in scores.items()) or "no labels"))
    scores = [ap for split in truth["scores"].values() for ap in split.values()]
    return worst_m <= 1e-3 and worst_px <= 0.01 and stated.all() and min(scores, default=0) > 1 - 1e-9


def main() -> None:
    if sys.argv[1:2] == ["--ask"]:
        print(json.dumps(ask_devkit(*sys.argv[2:])))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("roots", nargs="+", type=Path)
    parser.add_argument("--draw", type=Path, help="an existing folder for the devkit's drawing of each scene")
    given = parser.parse_args()
    results = [
        compare(given.python, root.resolve(), given.draw.resolve() if given.draw else "") for root in given.roots
    ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
