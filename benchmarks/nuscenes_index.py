"""Time and memory of the nuScenes index, on generated tables of the size of trainval. Linux only.

python benchmarks/nuscenes_index.py FOLDER [--scenes 850] [--workers 4]

Writes 2.4 GB of tables and the cache into FOLDER. Every measurement is of a new process, with its start-up.
"""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

CAMERAS = ("FRONT", "FRONT_LEFT", "FRONT_RIGHT", "BACK", "BACK_LEFT", "BACK_RIGHT")
PER_SAMPLE = {**{f"CAM_{name}": 6 for name in CAMERAS}, "LIDAR_TOP": 10, **{f"RADAR_{n}": 6 + n % 2 for n in range(5)}}
SAMPLES, INSTANCES = 40, 35
TURN = '"rotation": [\n0.5720063498929273,\n-0.0021434844534272707,\n0.011564094980151613,\n-0.8201648693182716\n]'
LARGE = ("sample_data", "ego_pose", "sample_annotation")


def token(*parts: object) -> str:
    return hashlib.md5(repr(parts).encode(), usedforsecurity=False).hexdigest()


def large_rows(scene: int, start_us: int):
    """The table's name and a record's text, with the fields and the layout of the real files."""
    samples = [token("sample", scene, sample) for sample in range(SAMPLES)]
    for channel, steps in PER_SAMPLE.items():
        mount, size = token("mount", scene, channel), (900, 1600) if "CAM" in channel else (0, 0)
        for tick in range(1 - steps, (SAMPLES - 1) * steps + 1):
            own, stamp, is_key = token(scene, channel, tick), start_us + tick * 500_000 // steps, tick % steps == 0
            name = f"{'samples' if is_key else 'sweeps'}/{channel}/n015-2018-07-18-11-07-57+0800__{channel}__{stamp}"
            yield (
                "sample_data",
                (
                    f'"token": "{own}",\n"sample_token": "{samples[-(-tick // steps)]}",\n"ego_pose_token": "{own}",\n'
                    f'"calibrated_sensor_token": "{mount}",\n"timestamp": {stamp},\n"fileformat": "jpg",\n'
                    f'"is_key_frame": {"true" if is_key else "false"},\n"height": {size[0]},\n"width": {size[1]},\n'
                    f'"filename": "{name}.jpg",\n"prev": "{own}",\n"next": "{own}"'
                ),
            )
            place = f"[\n{411.4199861830012 + 4 * tick / steps},\n1181.197175631848,\n0.0\n]"
            yield "ego_pose", f'"token": "{own}",\n"timestamp": {stamp},\n{TURN},\n"translation": {place}'
    for instance in range(INSTANCES):
        track = token("instance", scene, instance)
        for number, sample in enumerate(samples):
            own = token("box", scene, instance, number)
            yield (
                "sample_annotation",
                (
                    f'"token": "{own}",\n"sample_token": "{sample}",\n"instance_token": "{track}",\n'
                    f'"visibility_token": "4",\n"attribute_tokens": [\n"{token("moving")}"\n],\n'
                    f'"translation": [\n{400.125 + 3 * number},\n{1150.5 + 2 * instance},\n0.8\n],\n'
                    f'"size": [\n1.9,\n4.6,\n1.7\n],\n{TURN},\n"prev": "{own}",\n"next": "{own}",\n'
                    '"num_lidar_pts": 5,\n"num_radar_pts": 0'
                ),
            )


def generate(folder: Path, scenes: int) -> None:
    folder.mkdir(parents=True)
    small = {name: [] for name in ("scene", "sample", "calibrated_sensor", "instance")}
    small |= {
        "log": [{"token": "log", "location": "boston-seaport"}],
        "category": [{"token": "car", "name": "vehicle.car"}],
        "attribute": [{"token": token("moving"), "name": "vehicle.moving"}],
        "visibility": [{"token": "4", "level": "v80-100"}],
        "sensor": [
            {"token": c, "channel": c, "modality": "camera" if "CAM" in c else c[:5].lower()} for c in PER_SAMPLE
        ],
    }
    mount = {"translation": [1.7, 0, 1.5], "rotation": [0.5, -0.5, 0.5, -0.5]}
    mount["camera_intrinsic"] = [[1266, 0, 800], [0, 1266, 450], [0, 0, 1]]
    counts = dict.fromkeys(LARGE, 0)
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.json").open("w")) for name in LARGE}
        for scene in range(scenes):
            own, start_us = token("scene", scene), 1_531_883_530_000_000 + scene * 60_000_000
            small["scene"].append({"token": own, "name": f"scene-{scene:04}", "description": "", "log_token": "log"})
            small["sample"] += [
                {"token": token("sample", scene, n), "scene_token": own, "timestamp": start_us + n * 500_000}
                for n in range(SAMPLES)
            ]
            small["calibrated_sensor"] += [
                {"token": token("mount", scene, channel), "sensor_token": channel, **mount} for channel in PER_SAMPLE
            ]
            small["instance"] += [
                {"token": token("instance", scene, n), "category_token": "car"} for n in range(INSTANCES)
            ]
            for name, text in large_rows(scene, start_us):
                files[name].write(f"{',' if counts[name] else '['}\n{{\n{text}\n}}")
                counts[name] += 1
        for file in files.values():
            file.write("\n]")
    for name, rows in small.items():
        (folder / f"{name}.json").write_text(json.dumps(rows, indent=0))
    print("Rows:", counts)


def work(folder: Path, reads: int) -> None:
    """Opens the data set and reads a scene, then `reads` more. Waits until it is asked for its memory."""
    from bridge.sources.datasets import open_dataset

    dataset = open_dataset(folder)
    names = dataset.scenes()
    dataset.read(names[0])
    first_s = time.process_time()
    for name in names[:reads]:
        dataset.read(name)
    each_ms = (time.process_time() - first_s) / max(min(reads, len(names)), 1) * 1000
    print(f"first scene after {first_s:.1f} s of CPU" + f", then {each_ms:.0f} ms each" * bool(reads), flush=True)
    input()
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()[1:]
    memory = {line.split(":")[0]: int(line.split()[1]) >> 10 for line in lines}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"peak {peak} MiB; now {memory['Anonymous']} MiB its own and {memory['Shared_Clean']} MiB shared", flush=True)
    input()


def measure(title: str, folder: Path, workers: int, reads: int) -> None:
    command = [sys.executable, __file__, str(folder), "--work", str(reads)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    running = [subprocess.Popen(command, **pipes) for _ in range(workers)]
    starts = [process.stdout.readline().strip() for process in running]
    for process, start in zip(running, starts, strict=True):
        process.stdin.write("\n")
        print(f"{title}: {start}; {process.stdout.readline().strip()}")
    for process in running:
        process.communicate("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scenes", type=int, default=850)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--reads", type=int, default=100, help="scenes that each worker reads")
    parser.add_argument("--work", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    os.environ["SIMREAL_CACHE"] = str(cache := given.folder / "cache")
    if given.work is not None:
        work(given.folder, given.work)
        return
    if not (tables := given.folder / "v1.0-trainval").exists():
        generate(tables, given.scenes)
    (tables / "scene.json").touch()
    measure("Indexing", given.folder, 1, 0)
    sizes = [sum(file.stat().st_size for file in place.rglob("*.*")) >> 20 for place in (tables, cache)]
    print("Tables {} MiB, index {} MiB".format(*sizes))
    measure("Worker", given.folder, given.workers, given.reads)


if __name__ == "__main__":
    main()
