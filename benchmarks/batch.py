"""Time and memory of `simreal batch convert` and `simreal check`, run as a user runs them.

python -m benchmarks.batch [SAMPLES] [--jobs 2] [--sizes 200 2000] [--every 1]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from bridge.library import library_files
from tests.bridge.batch.support import one_of, variation
from tests.bridge.sources.builders import tag
from tests.bridge.sources.references import rows

SIMREAL = [sys.executable, "-m", "bridge"]


def convert(title: str, sources: list[Path], out: Path, jobs: int) -> float:
    """Prints one line about a batch, and returns its wall time."""
    command = [*SIMREAL, "batch", "convert", *sources, "-o", out, "--jobs", str(jobs)]
    start, before, batch_mb, worker_mb = time.perf_counter(), os.times(), 0, 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                batch_mb = max(batch_mb, process.memory_info().rss >> 20)
                worker_mb = max([worker_mb, *(child.memory_info().rss >> 20 for child in process.children())])
            time.sleep(0.1)
    wall_s, cpu_s = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    report = json.loads((out / "batch.json").read_text())
    print(
        f"{title}: {wall_s:.1f} s ({cpu_s:.1f} s of CPU), {batch_mb} MB and {worker_mb} MB a worker", report["counts"]
    )
    for job in report["jobs"]:
        if job["status"] != "done":
            print(f"  {job['folder']}: {job.get('cause', job['status'])}")
    return wall_s


def scaling(sizes: list[int], scratch: Path, jobs: int) -> None:
    times = []
    for size in sizes:
        speeds = tag("Deterministic", one_of("EgoSpeed_kph", *(50 + case / size for case in range(size))))
        source = variation(scratch / f"{size}.xosc", library_files()["cut_in"], speeds)
        times.append(convert(f"{size} cases of cut_in", [source], scratch / str(size), jobs))
        convert("  again, with nothing to do", [source], scratch / str(size), jobs)
    print(f"{sizes[-1] / sizes[0]:g} times the jobs take {times[-1] / times[0]:.1f} times as long")


def check(sources: list[Path]) -> None:
    times = {}
    for source in sources:
        start = time.perf_counter()
        subprocess.run([*SIMREAL, "check", source], capture_output=True, check=False)
        times[source.name] = time.perf_counter() - start
    slowest = max(times, key=times.__getitem__)
    print(
        f"check of {len(times)}: median {statistics.median(times.values()):.2f} s, {times[slowest]:.2f} s for {slowest}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="?", type=Path, default=os.environ.get("SIMREAL_SAMPLES", "../shared"))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--every", type=int, default=1, help="take every Nth shared scenario")
    arguments = parser.parse_args()
    folder = arguments.samples / "data/openscenario"
    shared = [folder / row["scenario"] for row in rows(folder / "index.csv")][:: arguments.every]
    with tempfile.TemporaryDirectory() as temporary:
        convert(f"{len(shared)} shared scenarios", shared, Path(temporary, "shared"), arguments.jobs)
        scaling(arguments.sizes, Path(temporary), arguments.jobs)
    check(shared[::10])
