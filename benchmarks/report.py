"""How long a report and an index take to build and to open, and how soon a scrubbed frame is painted.

python -m benchmarks.report [--large]

It needs `chromium` on PATH. Building is timed in CPU seconds, and what the browser does in wall time.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

from bridge.exports.report import refresh_report, view, write_index
from bridge.exports.video import RigVideos
from bridge.jobs.output import output_folder
from bridge.projection.preview import Preview
from bridge.projection.projector import DEFAULT_SIZE
from bridge.scene import Boxes, MapElement, Poses, Scene, load_rig
from bridge.scene.poses import quaternion_from_euler

_PICTURES = 40
# Milliseconds from asking for each frame until it is painted, and those of painting alone.
_SCRUB = """async (frames) => {
  const seeks = [], paints = [];
  for (const frame of frames) {
    const start = performance.now();
    await report.player.seek(frame);
    const sought = performance.now();
    report.paint();
    seeks.push(sought - start);
    paints.push(performance.now() - sought);
  }
  return [seeks, paints];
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


def write_output(folder: Path, scene: Scene) -> None:
    """The pictures are a few of the preview's, forwards and back, with grain so that they decode like real ones."""
    preview, random = (
        Preview(replace(scene, boxes=scene.boxes[scene.boxes.frame < _PICTURES]), DEFAULT_SIZE),
        np.random.default_rng(0),
    )
    grain = random.integers(0, 8, (len(scene.rig.cameras), *DEFAULT_SIZE[::-1], 1), np.uint8)
    pictures = [np.minimum(preview.color(frame), 247) + np.roll(grain, 3 * frame, 1) for frame in range(_PICTURES)]
    with output_folder(folder, "convert", {"source": "motorway"}, False) as output:
        output.store(scene)
        output.label(scene, DEFAULT_SIZE)
        with RigVideos(output.folder, scene.rig, DEFAULT_SIZE, scene.fps, "benchmark") as videos:
            for frame in range(scene.frames):
                videos.append(pictures[abs(frame % (2 * _PICTURES - 2) - _PICTURES + 1)])


def cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure_report(browser: Browser, folder: Path, frames: int, objects: int) -> None:
    write_output(folder, motorway(frames, objects))
    built_s, export_s = cpu_s(partial(refresh_report, folder)), cpu_s(partial(view, folder, export=folder / "a.html"))
    megabytes = (folder / "report.html").stat().st_size / 1e6
    print(
        f"{frames / 10:g} s, {objects} objects: built in {built_s:.2f} s, {megabytes:.1f} MB; export {export_s:.2f} s"
    )
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        page.goto((folder / "report.html").as_uri() + "#show=3d,names,map")
        opened_ms = page.wait_for_function("() => byId('stage').dataset.frame && performance.now()").json_value()
        print(f"  first frame after {opened_ms:.0f} ms")
        orders = {"at random": np.random.default_rng(0).permutation(frames)[:60], "dragged": np.arange(159, 99, -1)}
        for name, order in orders.items():
            seeks, paints = page.evaluate(_SCRUB, order.tolist())
            median, slow = np.percentile(seeks, [50, 95])
            print(
                f"  {name}: median {median:.0f} ms, 95% {slow:.0f} ms; painting {np.median(paints):.1f} ms", flush=True
            )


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
    parser.add_argument("--large", action="store_true", help="also 200 s with 200 objects, which takes minutes to make")
    cases = [(200, 20), (200, 200), *([(2000, 200)] if parser.parse_args().large else [])]
    with (
        tempfile.TemporaryDirectory() as scratch,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        for number, case in enumerate(cases):
            measure_report(browser, Path(scratch) / str(number), *case)
        for count in (2_000, 20_000):
            measure_index(browser, Path(scratch) / f"batch-{count}", Path(scratch) / "0", count)


if __name__ == "__main__":
    main()
