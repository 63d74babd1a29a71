"""CPU time and memory of the Waymo, Argoverse 2 and video readers, on inputs of real size. Needs 2 GB of disk.

python -m benchmarks.waymo_av2_video SAMPLES
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from functools import cache
from pathlib import Path
from unittest import mock

import imageio_ffmpeg
import numpy as np

import bridge
from bridge.sources.datasets.waymo import read_points
from bridge.sources.datasets.waymo.messages import parse
from bridge.sources.footage import read_pictures
from tests.bridge.sources.datasets.waymo.drive import Drive, message, pose

CLIP, SIZE = 19, (448, 256)


def write_segment(samples: Path, folder: Path) -> None:
    """199 frames of the real JPEGs, 100 boxes, a real map and a top LiDAR; v2 in one row group, without LiDAR."""
    real = parse("Frame", next(samples.glob("data/waymo/v1/*")).read_bytes()[12:-4])
    jpegs = {image.name: image.image for image in real.images}
    scenario = parse("Scenario", next(samples.glob("data/waymo/motion/*")).read_bytes()[12:-4])
    features = tuple(feature.SerializeToString() for feature in scenario.map_features)
    ranges = np.random.default_rng(0).uniform(1, 75, (64, 2650, 4))
    lasers = {1: ((-0.3, 0.04), pose((1.4, 0, 2.2), 148), lambda _: (ranges, None))}

    def picture(frame: int, camera: int) -> bytes:
        return jpegs[camera] + message((1, frame))

    with mock.patch("zlib.compress", cache(zlib.compress)):
        Drive(199, 100, True, features, picture=picture, lasers=lasers).write_v1(folder / "one" / "v1")
    Drive(199, 100, True, picture=picture).write_v2(folder / "two" / "v2", group_rows=10**6)


def write_long_video(samples: Path, file: Path) -> None:
    """Two hours: one sample over and over."""
    source = samples / "data/video/udacity/project_video_cut.mp4"
    ffmpeg, short = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error"], file.with_name("short.mp4")
    subprocess.run([*ffmpeg, "-i", source, "-an", "-preset", "veryfast", "-b:v", "600k", short], check=True)
    subprocess.run([*ffmpeg, "-stream_loop", "-1", "-i", short, "-c", "copy", "-t", "7200", file], check=True)


def measure(label: str, path: Path) -> None:
    def timed(work):
        start = time.process_time()
        return work(), time.process_time() - start

    (_, first_s), (scene, again_s) = timed(lambda: bridge.load(path)), timed(lambda: bridge.load(path))
    line = f"{label}: {scene.frames} frames, read in {first_s:.2f} s, again {again_s:.2f} s"
    if scene.captures.has_picture.all():
        for start in (scene.frames - CLIP, 0):
            clip = list(scene.captures.pictures[start : start + CLIP].flat)
            line += f", clip at {start} {timed(lambda clip=clip: read_pictures(clip, SIZE))[1]:.2f} s"
    if (sweep := scene.captures.sweeps[-1]) and sweep.format == "waymo_v1":
        line += f", sweep {timed(lambda: read_points(sweep))[1]:.2f} s"
    print(f"{line}, peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB", flush=True)


def apart(work, *arguments) -> None:
    """In a process of its own, whose peak memory is its own."""
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()


def main(samples: Path, scratch: Path) -> None:
    os.environ["SIMREAL_CACHE"] = str(scratch / "cache")
    apart(write_segment, samples, scratch)
    write_long_video(samples, scratch / "long.mp4")
    for label, path in {
        "Waymo v1": scratch / "one/v1",
        "Waymo v2": scratch / "two/v2",
        "Argoverse 2": samples / "data/av2/sensor",
        "video": scratch / "long.mp4",
        "layout videos": samples / "data/cosmos",
    }.items():
        size = sum(file.stat().st_size for file in (path, *path.rglob("*")))
        apart(measure, f"{label} ({size / 1e6:.0f} MB)", path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
