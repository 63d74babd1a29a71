"""What a step of the closed loop costs apart from the model, and whether memory stays flat over a long run.

python -m benchmarks.drive [--steps 5000] [--model draft] [--cars 5] [--size 224 128] [--rig nuscenes]

With no model, frames come from a stand-in that costs nothing: it hands out shaded previews made beforehand, so that
the video encoders have real work. Times are CPU times, apart from the steps a second.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

import bridge
import generator
from bridge.projection.preview import Preview
from generator.settings import find_model
from tests.bridge.sources.builders import road, start, write_scenario

AGENT = """
from bridge.loop import Trajectory

def reset(briefing):
    global route
    route = briefing.route

def act(seen):
    return Trajectory(seen.ego.from_world(route.at([seen.route_m + 5 * n for n in (1, 2, 3)])), 0.5)
"""
WARM_STEPS = 20


class FreeModel:
    """Has what `bridge.drive` uses of a loaded model."""

    config, denoiser, lag = find_model("draft"), SimpleNamespace(device="none"), 0
    preset, accelerate = "exact", ()

    def __init__(self, size: tuple[int, int], rig: str) -> None:
        preview = Preview(bridge.load("cut_in", rig=rig, seconds=3), size)
        there = [preview.color(frame) for frame in range(30)]
        self.size, self._pictures, self._steps = size, there + there[::-1], 0

    def warnings(self, conditions: object) -> list[str]:
        return []

    def stepper(self, seed: int) -> "FreeModel":
        return self

    def step(self, conditions: object) -> SimpleNamespace:
        self._steps += 1
        return SimpleNamespace(index=self._steps - 1, images=self._pictures[self._steps % len(self._pictures)])

    def drain(self) -> list[object]:
        return []


def used() -> np.ndarray:
    """CPU seconds and megabytes [2, 2] of the loop's process, which also encodes the videos, and of the agent's."""
    table = np.zeros((2, 2))
    table[:, 0] = time.process_time(), psutil.Process().memory_info().rss / 1e6
    for child in psutil.Process().children():
        table[:, 1] += sum(child.cpu_times()[:2]), child.memory_info().rss / 1e6
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--model")
    parser.add_argument("--cars", type=int, default=5)
    parser.add_argument("--size", type=int, nargs=2, default=(224, 128))
    parser.add_argument("--rig", default="nuscenes")
    given = parser.parse_args()
    model = generator.load(given.model) if given.model else FreeModel(tuple(given.size), given.rig)
    marks = {}

    def mark(episode: object, step: object) -> None:
        number = step.observation.step
        if number == WARM_STEPS or (number + 1) % (given.steps // 5) == 0:
            marks.setdefault(number, (time.perf_counter(), used()))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "agent.py").write_text(AGENT)
        init = {"Ego": start(100)} | {f"car{n}": start(60 + 8 * n, lane=-2) for n in range(given.cars)}
        roads = road(length=given.steps + 1000, shape='<arc curvature="0.0002"/>')
        source = write_scenario(folder, init=init, roads=roads)
        options = {"model": model, "rig": given.rig, "seconds": given.steps / 10, "observers": [mark]}
        run = bridge.drive(source, folder / "out", agent=folder / "agent.py", **options)
    print(f"{run['frames']} frames of {given.rig} at {model.size}, with {given.cars} other cars")
    for number, (_, table) in marks.items():
        print("step {:5}: loop {:.0f} MB, agent {:.0f} MB".format(number + 1, *table[1]))
    (start_s, first), (end_s, last), steps = marks[WARM_STEPS], marks[max(marks)], max(marks) - WARM_STEPS
    loop, agent = 1000 * (last - first)[0] / steps
    print(f"a step: loop and videos {loop:.2f} ms, agent {agent:.2f} ms, together {loop + agent:.2f} ms")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{steps / (end_s - start_s):.1f} steps a second by the clock; the loop's peak memory is {peak:.0f} MB")


if __name__ == "__main__":
    main()
