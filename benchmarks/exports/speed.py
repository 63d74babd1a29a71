"""CPU time and peak memory of `simreal convert --to FORMAT`, for a short and a ten times longer clip.

python -m benchmarks.exports.speed [--seconds 2]

The sources are a scene of six cameras and 20 cars, and a folder with its preview as video.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bridge.jobs.formats import EXPORTS, WITH_PICTURES
from bridge.scene.folder import write_scene
from tests.bridge.builders import box, scene_of, straight_road


def cost(*arguments: object) -> str:
    job = subprocess.Popen(
        [sys.executable, "-m", "bridge", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(job.pid, 0)
    return "failed" if status else f"{usage.ru_utime + usage.ru_stime:5.1f} s {usage.ru_maxrss >> 10:4} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=2)
    short = parser.parse_args().seconds
    frames = round(short * 100)
    cars = [box(8 * n - 80 + 0.6 * f, 3.5, track=str(n), frame=f) for f in range(frames) for n in range(20)]
    with tempfile.TemporaryDirectory() as scratch:
        scene, video, out = (Path(scratch) / name for name in ("plain", "video", "out"))
        write_scene(scene_of(cars, straight_road(), frames=frames, speed=5, rig="nuscenes"), scene)
        cost("convert", scene, "--to", "preview", "-o", video)
        for source, formats in ((video, ("scene", *EXPORTS)), (scene, WITH_PICTURES)):
            for to in formats:
                given = ("convert", source, "--to", to, "-o", out, "--overwrite", "--seconds")
                print(
                    f"{source.name} to {to:10}", *(cost(*given, length) for length in (short, 10 * short)), flush=True
                )


if __name__ == "__main__":
    main()
