"""`exact` beside OpenDWM on a CPU: the full width and picture size in float32, with fewer layers, frames and views.

python benchmarks/cpu.py --peer OPENDWM [--peer-python PYTHON] [--layers 4] [--frames 2] [--views 2] [--steps 4]

Both read the same files of random weights and denoise the same first window, taking turns step by step. No time is
given unless their videos agree. A window's time is that of the run, plus the median step for each of the 40 that was
not run. The text encoders and the VAE are too shallow to count, so this compares the denoisers and sampling loops.
"""

import argparse
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path

import torch
from generation import networks
from generation.clips import scenario_conditions, write_clip
from generation.workers import TOLERANCES, Timed, Worker, WorkerError, add_peer_options, distance

from generator.settings import find_model


def race(arguments: argparse.Namespace, scratch: Path) -> tuple[Timed, Timed]:
    """OpenDWM's run, then ours."""
    config = networks.shortened("unimlvg", arguments.layers, arguments.frames)
    base = networks.write_base(scratch / "base", networks.SHALLOW, "cpu", torch.float32)
    model = networks.write_model(scratch / "model", config, base, "cpu", torch.float32)
    conditions = scenario_conditions("child_behind_van", config.size, arguments.frames, arguments.views)
    clip, runs = write_clip(scratch / "clip.npz", conditions), (Timed(), Timed())
    shared = {"model": model, "device": "cpu", "dtype": "float32"}
    with (
        Worker(arguments.peer_python, "peer", scratch / "peer.log", checkout=arguments.peer, **shared) as peer,
        Worker(sys.executable, "ours", scratch / "ours.log", preset="exact", accelerate=[], **shared) as ours,
    ):
        print(f"OpenDWM with {peer.loaded['versions']}\nsimreal with {ours.loaded['versions']}", flush=True)
        turns = zip_longest(peer.start(clip, arguments.steps, runs[0]), ours.start(clip, arguments.steps, runs[1]))
        for step, _ in enumerate(turns, 1):
            print(f"step {step} of {arguments.steps}", file=sys.stderr, flush=True)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_peer_options(parser, required=True)
    parser.add_argument("--layers", type=int, choices=range(4, 25, 4), default=4, help="of 24")
    parser.add_argument("--frames", type=int, choices=range(2, 20), default=2, metavar="2..19")
    parser.add_argument("--views", type=int, choices=range(1, 7), default=2)
    parser.add_argument("--steps", type=int, choices=range(2, 41), default=4, metavar="2..40")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            peer, ours = race(arguments, Path(scratch))
        except WorkerError as error:
            sys.exit(f"A worker {error}")
    apart, steps = distance(ours.video, peer.video), find_model("unimlvg").sampling.steps
    if apart > TOLERANCES["float32"]:
        sys.exit(f"The videos differ (distance {apart:.2g}), so no time is given.")
    print(f"The videos agree (distance {apart:.2g}).")
    for clock, title in (("wall_s", "Wall time"), ("cpu_s", "CPU time")):
        print(f"{title}: {peer.window_s(steps, clock) / ours.window_s(steps, clock):.3f} times as fast for a window")
        for name, run in (("OpenDWM", peer), ("simreal", ours)):
            laps = " ".join(f"{seconds:.2f}" for seconds in run.seconds(clock))
            print(f"  {name}: {run.window_s(steps, clock):.0f} s a window; each step, then decoding: {laps} s")


if __name__ == "__main__":
    main()
