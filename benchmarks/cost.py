"""Operations per window and an estimate of peak GPU memory, for `unimlvg` at full size. It needs no GPU.

python benchmarks/cost.py [--peer OPENDWM] [--peer-python PYTHON] [--steps 3]

Each side loads the model and makes two windows of 19 frames and six views on the meta device. `fast` runs its whole
schedule; `exact` and OpenDWM, whose steps are all alike, run `--steps` of the 40. Memory is that of live tensors.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from generation.counting import overlapped_peak, window_operations, write_inputs
from generation.workers import Worker, WorkerError, add_peer_options

from generator.settings import Preset

PHASES = ("text", "denoising", "decoding")


def print_operations(name: str, windows: list[Counter[str]], peer: list[Counter[str]] | None) -> None:
    for index, (window, title) in enumerate(zip(windows, ("first", "later"), strict=True)):
        line = f"{name:8} {title} window: " + ", ".join(f"{phase} {window[phase] / 1e12:.1f}" for phase in PHASES)
        line += f", in all {window.total() / 1e12:.1f} TFLOP"
        if peer:
            denoising = peer[index]["denoising"] / window["denoising"]
            line += f"; {peer[index].total() / window.total():.3f} times fewer, {denoising:.3f} in denoising alone"
        print(line, flush=True)


def measure(arguments: argparse.Namespace, scratch: Path) -> None:
    inputs, peer = write_inputs(scratch), None
    shared = {"model": inputs.model, "device": "meta", "dtype": "float16"}
    if arguments.peer:
        with Worker(arguments.peer_python, "peer", scratch / "peer.log", checkout=arguments.peer, **shared) as worker:
            peer = window_operations(worker.run(inputs.clip, arguments.steps), inputs.steps)
        print_operations("OpenDWM", peer, None)
    for preset in Preset:
        alike = preset is Preset.EXACT
        with Worker(sys.executable, "ours", scratch / "ours.log", preset=preset, accelerate=[], **shared) as worker:
            run = worker.run(inputs.clip, arguments.steps if alike else None)
        print_operations(preset, window_operations(run, inputs.steps if alike else None), peer)
        peaks = ", ".join(f"{phase} {run.peak_bytes[phase] / 1e9:.1f}" for phase in ("weights", *PHASES))
        together = overlapped_peak(run.peak_bytes) / 1e9
        print(f"{preset:8} peak memory:  {peaks}, overlapped {together:.1f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_peer_options(parser, required=False)
    parser.add_argument("--steps", type=int, choices=range(2, 41), default=3, metavar="2..40")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            measure(arguments, Path(scratch))
        except WorkerError as error:
            sys.exit(f"A worker {error}")


if __name__ == "__main__":
    main()
