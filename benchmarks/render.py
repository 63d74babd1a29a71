"""Wall time and peak memory of whole jobs, through the command line and through Python.

python benchmarks/render.py SOURCE [--model draft]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

PYTHON_JOB = """
import sys, bridge, generator
scene = bridge.load(sys.argv[1], seconds=5)
generator.load(sys.argv[2]).generate(bridge.project(scene, size=(448, 256)), seed=0)
"""


def measure(name: str, *arguments: str) -> None:
    start = time.perf_counter()
    job = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    print(f"{name:34} {time.perf_counter() - start:6.1f} s {usage.ru_maxrss / 1024:6.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="one that lasts 20 s or more")
    parser.add_argument("--model", default="draft")
    arguments = parser.parse_args()
    source, model = arguments.source, arguments.model
    with tempfile.TemporaryDirectory() as out:
        jobs = [("convert", "5", "--to", kind) for kind in ("scene", "conditions", "preview")]
        jobs += [("render", seconds, "--model", model) for seconds in ("2", "5", "20")]
        for command, seconds, *options in jobs:
            line = ["-m", "bridge", command, source, "--seconds", seconds, *options, "-o", out, "--overwrite"]
            measure(f"{command} {' '.join(options)}, {seconds} s", *line)
    measure("Python: load, project, generate, 5 s", "-c", PYTHON_JOB, source, model)


if __name__ == "__main__":
    main()
