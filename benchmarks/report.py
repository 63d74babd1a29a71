"""How long a report and an index take to build and to open, and how soon a scrubbed frame is painted.

python -m benchmarks.report [--large]

It needs `chromium` on PATH. Building is timed in CPU seconds. The browser's waits are wall time, so the machine
should be idle.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from playwright.sync_api import Browser, sync_playwright

from bridge.exports.report import refresh_report, view, write_index
from bridge.exports.video import RigVideos
from bridge.jobs.output import output_folder
from bridge.jobs.ownership import SURROUND_FILE
from bridge.projection.preview import Preview
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Boxes, MapElement, Poses, Scene, load_rig
from bridge.scene.poses import quaternion_from_euler

_PICTURES = 40
_OPENED = "() => document.getElementById('stage').dataset.frame && performance.now()"
# Milliseconds from asking for each frame until it is painted.
_SCRUB = """async (frames) => {
  const waits = [];
  for (const frame of frames) {
    const start = performance.now();
    await report.player.seek(frame);
    waits.push(performance.now() - start);
    await new Promise(requestAnimationFrame);
  }
  return waits;
}"""


def motorway(frames: int, objects: int) -> Scene:
    """Traffic on eight lanes, all of it within 200 m of the ego."""
    random, time_s = np.random.default_rng(0), np.arange(frames) / 10
    ego = Poses(np.outer(20 * time_s, [1, 0, 0]), quaternion_from_euler(np.zeros(frames)))
    frame, number = np.repeat(np.arange(frames), objects), np.tile(np.arange(objects), frames)
    ahead = random.uniform(-180, 180, objects)[number] + 15 * np.sin(0.1 * time_s[frame] + number)
    left = 3.5 * random.choice([-4, -3, -2, -1, 1, 2, 3], objects)[number]
    places = ego.position[frame] + np.column_stack([ahead, left, np.full(len(frame), 0.75)])
    names, cars = np.array([f"car {n}" for n in range(objects)], object)[number], np.full(len(frame), "car", object)
    poses, sizes = Poses(places, quaternion_from_euler(0.02 * np.sin(ahead))), np.tile([4.5, 1.9, 1.5], (len(frame), 1))
    along = np.arange(-200, 20 * time_s[-1] + 200)
    lines = [np.column_stack([along, along * 0 + 3.5 * (lane - 4.5), along * 0]) for lane in range(9)]
    roads = [MapElement("marking", "solid", line) for line in lines]
    roads += [MapElement("lane", "driving", np.concatenate([lines[0], lines[-1][::-1], lines[0][:1]]))]
    boxes = Boxes(frame, names, names, cars, poses, sizes, np.zeros(len(frame), bool))
    return Scene(10.0, time_s, ego, boxes, load_rig(), tuple(roads))


def film(folder: Path) -> Path:
    """A few of the preview's pictures, with grain that makes them as hard to decode as real footage."""
    scene = motorway(_PICTURES, 20)
    preview, random = Preview(scene, DEFAULT_SIZE), np.random.default_rng(0)
    grain = random.integers(0, 8, (len(scene.rig.cameras), *DEFAULT_SIZE[::-1], 1), np.uint8)
    pictures = [np.minimum(preview.color(frame), 247) + np.roll(grain, 3 * frame, 1) for frame in range(_PICTURES)]
    with RigVideos(folder, scene.rig, DEFAULT_SIZE, scene.fps, "benchmark") as videos:
        for picture in pictures:
            videos.append(picture)
    return folder / SURROUND_FILE


def write_output(folder: Path, scene: Scene, clip: Path) -> None:
    """Its video is `clip` again and again."""
    with output_folder(folder, "convert", {"source": "motorway"}, False) as output:
        output.store(scene)
        output.label(scene, DEFAULT_SIZE)
        ffmpeg = [get_ffmpeg_exe(), "-loglevel", "error", "-stream_loop", str(scene.frames // _PICTURES - 1)]
        copy = ["-c", "copy", "-movflags", "+faststart", str(output.folder / SURROUND_FILE)]
        subprocess.run([*ffmpeg, "-i", str(clip), *copy], check=True)


def cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def browser_cpu_s(browser: Browser) -> float:
    """Of all its processes so far."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    return sum(process["cpuTime"] for process in processes)


def measure_report(browser: Browser, folder: Path, clip: Path, frames: int, objects: int) -> None:
    write_output(folder, motorway(frames, objects), clip)
    built_s, export_s = cpu_s(partial(refresh_report, folder)), cpu_s(partial(view, folder, export=folder / "a.html"))
    megabytes = (folder / "report.html").stat().st_size / 1e6
    print(
        f"{frames / 10:g} s, {objects} objects: built in {built_s:.2f} s, {megabytes:.1f} MB; export {export_s:.2f} s"
    )
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        before_s = browser_cpu_s(browser)
        page.goto((folder / "report.html").as_uri() + "#show=3d,names,map")
        opened_ms = page.wait_for_function(_OPENED, timeout=0).json_value()
        print(f"  first frame after {opened_ms:.0f} ms, {browser_cpu_s(browser) - before_s:.1f} s of CPU")
        at_random = np.random.default_rng(0).permutation(frames)[:50]
        orders = {"new frames": at_random, "frames seen before": at_random[::-1]}
        for name, order in orders.items():
            before_s = browser_cpu_s(browser)
            median, slow = np.percentile(page.evaluate(_SCRUB, order.tolist()), [50, 95])
            each_ms = 1000 * (browser_cpu_s(browser) - before_s) / len(order)
            print(f"  {name}: median {median:.0f} ms, 95% {slow:.0f} ms; {each_ms:.0f} ms of CPU a frame", flush=True)


def measure_index(browser: Browser, folder: Path, example: Path, count: int) -> None:
    jobs = [
        {"folder": f"job-{n}", "status": "done", "source": f"/scenarios/case {n}.xosc", "seed": n, "frames": 200}
        | {"adherence": {"score": n % 97 / 97}, "score": {"driving_score": n % 101}}
        for n in range(count)
    ]
    folder.mkdir()
    for job in jobs:
        (folder / str(job["folder"])).symlink_to(example)
    built_s = cpu_s(partial(write_index, folder, {"command": "render", "jobs": jobs}))
    with browser.new_page() as page:
        page.goto((folder / "index.html").as_uri())
        opened_ms = page.evaluate("performance.now()")
        sort_ms = page.evaluate("{ const t = performance.now(); table.sort('Job', true); performance.now() - t }")
    print(
        f"index of {count:,} jobs: built in {built_s:.2f} s, open after {opened_ms:.0f} ms, sorted in {sort_ms:.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="also 200 s with 200 objects, whose labels take a while")
    cases = [(200, 20), (200, 200), *([(2000, 200)] if parser.parse_args().large else [])]
    with (
        tempfile.TemporaryDirectory() as scratch,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        clip = film(Path(scratch))
        for number, case in enumerate(cases):
            measure_report(browser, Path(scratch) / str(number), clip, *case)
        for count in (2_000, 20_000):
            measure_index(browser, Path(scratch) / f"batch-{count}", Path(scratch) / "0", count)


if __name__ == "__main__":
    main()
