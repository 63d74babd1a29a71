"""One loader worker's time for a whole 19-frame, six-view clip, against a plain decode and resize of its pictures.

python benchmarks/loader.py NUSCENES FOLDER [--clips 10]

NUSCENES is a nuScenes folder with at least one key frame's JPEGs. FOLDER gets 20 s scenes in its format, with its
cameras and copies of its JPEGs at 12 Hz, 50 objects a scene, and the map expansion of a city of 400 blocks. There are
more scenes than a worker keeps, and each clip is timed with its scene read anew, as in a full data set.
"""

import argparse
import json
import os
import shutil
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from bridge.sources.datasets import open_dataset
from bridge.training import RealClips, recordings
from generator.training.datasets import RealData

SIZE, FRAMES = (448, 256), 19
SCENES, SAMPLES, OBJECTS, BLOCKS, BLOCK_M, SPEED = 6, 40, 50, 20, 80.0, 8.0
UPRIGHT = [1.0, 0.0, 0.0, 0.0]


def write_tables(source: Path, root: Path) -> None:
    """Each scene drives along one street. Its pictures are hard links to one copy of each JPEG."""
    dataset = open_dataset(source, "nuscenes")
    real = dataset.read(dataset.scenes()[0])
    version = next(path for path in real.origin.files if path.name == "sensor.json").parent
    tables = defaultdict(list, {"attribute": [], "visibility": [], "map": []})
    for name in ("sensor", "calibrated_sensor"):
        tables[name] = json.loads((version / f"{name}.json").read_text())
    channels = {row["token"]: row["channel"] for row in tables["sensor"]}
    mounts = {channels[row["sensor_token"]]: row["token"] for row in tables["calibrated_sensor"]}
    tables["log"] = [{"token": "log", "location": "city"}]
    tables["category"] = [{"token": name, "name": name} for name in ("vehicle.car", "human.pedestrian.adult")]
    (root / "sweeps").mkdir(parents=True)
    copies = [shutil.copyfile(p.file, root / p.file.name) for p in real.captures.pictures[0]]
    random = np.random.default_rng(0)
    for number in range(SCENES):
        scene, start_us, x, y = f"scene-{number:04}", 10**15 + number * 10**8, 500.0, (6 + number) * BLOCK_M
        tables["scene"].append({"token": scene, "name": scene, "description": "", "log_token": "log"})
        for sample in range(SAMPLES):
            stamp = start_us + sample * 500_000
            tables["sample"].append({"token": f"{scene}/{sample}", "scene_token": scene, "timestamp": stamp})
        for (view, camera), tick in product(enumerate(real.rig.cameras), range(6 * SAMPLES - 5)):
            token, late_us = f"{scene}_{camera.name}_{tick}", tick * 500_000 // 6 - 8000 * view
            place = [x + SPEED * late_us / 1e6, y - 1.75, 0.0]
            tables["ego_pose"].append({"token": token, "translation": place, "rotation": UPRIGHT})
            tables["sample_data"].append(
                {"token": token, "sample_token": f"{scene}/{-(-tick // 6)}", "ego_pose_token": token}
                | {"calibrated_sensor_token": mounts[camera.name], "timestamp": start_us + late_us}
                | {"is_key_frame": tick % 6 == 0, "width": 1600, "height": 900, "filename": f"sweeps/{token}.jpg"}
            )
            os.link(copies[view], root / f"sweeps/{token}.jpg")
        for index in range(OBJECTS):
            track, is_car = f"{scene}/object-{index}", index % 3 > 0
            tables["instance"].append({"token": track, "category_token": tables["category"][not is_car]["token"]})
            ahead, aside = random.uniform(-60, 60), random.choice([-9, -5.25, 1.75, 5.25, 9])
            tables["sample_annotation"] += [
                {"token": f"{track}/{sample}", "sample_token": f"{scene}/{sample}", "instance_token": track}
                | {"translation": [x + ahead + 3.5 * sample, y + float(aside), 0.8], "rotation": UPRIGHT}
                | {"size": [1.9, 4.6, 1.6] if is_car else [0.6, 0.6, 1.7], "visibility_token": ""}
                | {"attribute_tokens": [], "num_lidar_pts": 1, "num_radar_pts": 0}
                for sample in range(SAMPLES)
            ]
    (root / "v1.0-trainval").mkdir()
    for name, rows in tables.items():
        (root / "v1.0-trainval" / f"{name}.json").write_text(json.dumps(rows))


def write_city(root: Path) -> None:
    """Four lanes and a crossing on each street, 4 connectors in each junction, and one drivable area with holes."""
    layers = defaultdict(list, {name: [] for name in ("line", "carpark_area", "road_divider", "lane_divider")})

    def add(layer: str, **fields: object) -> str:
        layers[layer].append({"token": f"{layer}-{len(layers[layer])}", **fields})
        return layers[layer][-1]["token"]

    def ring(low: np.ndarray, high: np.ndarray, per_side: int) -> list[str]:
        corners = np.array([low, (high[0], low[1]), high, (low[0], high[1]), low])
        points = np.linspace(corners[:-1], corners[1:], per_side, endpoint=False, axis=1).reshape(-1, 2)
        return [add("node", x=x, y=y) for x, y in points.tolist()]

    def area(layer: str, low: np.ndarray, high: np.ndarray, per_side: int) -> None:
        add(layer, polygon_token=add("polygon", exterior_node_tokens=ring(low, high, per_side), holes=[]))

    holes = []
    for corner in np.array(list(product(range(BLOCKS), repeat=2))) * BLOCK_M:
        holes.append({"node_tokens": ring(corner + 7, corner + BLOCK_M - 7, 20)})
        area("walkway", corner + 7, corner + BLOCK_M - 7, 5)
        for turn in (slice(None), slice(None, None, -1)):
            area("ped_crossing", corner + np.array([7, -7])[turn], corner + np.array([10, 7])[turn], 1)
            for side in (-7, -3.5, 0, 3.5):
                area("lane", corner + np.array([7, side])[turn], corner + np.array([73, side + 3.5])[turn], 3)
            for side in (-3.5, 0):
                area("lane_connector", corner + np.array([-7, side])[turn], corner + np.array([7, side + 3.5])[turn], 5)
    outer = ring(np.full(2, -7.0), np.full(2, BLOCKS * BLOCK_M), 1000)
    add("drivable_area", polygon_tokens=[add("polygon", exterior_node_tokens=outer, holes=holes)])
    (root / "maps/expansion").mkdir(parents=True)
    (root / "maps/expansion/city.json").write_text(json.dumps(layers))


def plain(files: list[str]) -> np.ndarray:
    return np.stack([np.asarray(Image.open(f).convert("RGB").resize(SIZE, Image.Resampling.BILINEAR)) for f in files])


def plain_opencv(files: list[str]) -> np.ndarray:
    return np.stack(
        [cv2.resize(cv2.imread(f, cv2.IMREAD_COLOR_RGB), SIZE, interpolation=cv2.INTER_AREA) for f in files]
    )


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nuscenes", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=10)
    options = parser.parse_args()
    os.environ["SIMREAL_CACHE"] = str(options.folder / "cache")
    cv2.setNumThreads(0)
    if not (root := options.folder / "nuscenes").exists():
        write_tables(options.nuscenes, root)
        write_city(root)
    source = RealClips("generated", RealData(kind="nuscenes", path=root), SIZE)
    seconds, listings, firsts, errors = defaultdict(list), [], [], []
    # Each way runs on its own, as it would in a worker. The first round warms it up and is not counted.
    for number in range(options.clips + 1):
        recordings._kept.cache_clear()
        (clip,), spent = timed(source.clips, (0, number), FRAMES, 6)
        seconds["clip"].append(spent)
        listings.append([name.split("|")[0] for frame in clip.picture_ids for name in frame])
        firsts.append(clip.images[0].copy())
    for name, way in (("Pillow", plain), ("OpenCV", plain_opencv)):
        for files, first in zip(listings, firsts, strict=True):
            pictures, spent = timed(way, files)
            seconds[name].append(spent)
            if way is plain:
                errors.append(np.square(first.astype(float) - pictures[:6]).mean())
    median = {name: float(np.median(spent[1:])) for name, spent in seconds.items()}
    print(f"whole clip: {median['clip']:.2f} s of CPU (median of {np.round(seconds['clip'][1:], 2).tolist()})")
    for name in ("Pillow", "OpenCV"):
        print(f"{name}, pictures alone: {median[name]:.2f} s, {median[name] / median['clip']:.2f} times as long")
    print(f"pictures against Pillow's: {10 * np.log10(255**2 / np.mean(errors)):.1f} dB")
    print(f"layout pixels drawn: {clip.conditions.layout.any(axis=2).mean():.0%}")


if __name__ == "__main__":
    main()
