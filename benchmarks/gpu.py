"""All measurements on a GPU, in one run with no network: simreal beside OpenDWM, at full size on random weights.

python benchmarks/gpu.py --peer OPENDWM [--peer-python PYTHON] [-o gpu-results] [--minutes 9.5] [--only PART...]
python benchmarks/gpu.py --dry-run [--peer OPENDWM]      # on a CPU with tiny networks, less graphs and FP8

Each part loads its model in a new process and makes a short video, which warms it up and is compared with OpenDWM's.
Only then is it timed, on other conditions; if the videos differ, no time is given. A window's time covers encoding its
prompts, denoising and decoding. If a whole window does not fit a part's share of the time, fewer steps are run, and
`steps_timed` says so. results.json is rewritten after each part. The weights take 23 GB of temporary disk space.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from generation import networks
from generation.clips import scenario_conditions, write_clip
from generation.workers import TOLERANCES, Timed, Worker, WorkerError, add_peer_options, distance

from generator.files import atomic_file
from generator.settings import ModelConfig, find_model

FEW_STEPS = 3
STREAMED_FRAMES = 24


@dataclass(frozen=True)
class Part:
    model: str
    share: float
    """Of the time that is left when it starts, against the shares of the parts that follow."""
    preset: str | None = "exact"
    """None for OpenDWM."""
    accelerate: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "+".join([f"{self.model}-{self.preset or 'opendwm'}", *self.accelerate])

    @property
    def approximates(self) -> bool:
        return self.preset == "fast" or "fp8" in self.accelerate


PARTS = (
    Part("unimlvg", 8, None),
    Part("unimlvg", 6),
    Part("unimlvg", 4, "fast"),
    Part("streaming", 3, None),
    Part("streaming", 3),
    Part("streaming", 2, "fast"),
    Part("streaming", 3, accelerate=("graphs",)),
    Part("unimlvg", 3, accelerate=("fp8",)),
    Part("unimlvg", 5, accelerate=("compile",)),
    Part("streaming", 5, accelerate=("compile", "graphs")),
)


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self._arguments, self._scratch = arguments, scratch
        self._device, self._dtype = "cpu" if arguments.dry_run else "cuda", arguments.dtype
        self._configs: dict[str, ModelConfig] = {}
        self._truth: dict[str, np.ndarray] = {}
        """OpenDWM's short video for each model."""
        self._agreed: set[str] = set()
        sizes = networks.TINY if arguments.dry_run else networks.FULL
        self._base = networks.write_base(scratch / "base", sizes, self._device, getattr(torch, self._dtype))

    def _prepared(self, model: str) -> ModelConfig:
        """Writes the model's weights and conditions, the first time."""
        if model not in self._configs:
            config = networks.tiny(model) if self._arguments.dry_run else find_model(model)
            folder, sampling = self._scratch / model, config.sampling
            networks.write_model(folder, config, self._base, self._device, getattr(torch, self._dtype))
            torch.cuda.empty_cache()
            views, short, timed = 6, 2 * sampling.window - sampling.carried_frames, sampling.window
            if sampling.sampler == "queue":
                views, short, timed = 3, sampling.window + 2, sampling.window + STREAMED_FRAMES
            write_clip(folder / "short.npz", scenario_conditions("child_behind_van", config.size, short, views))
            write_clip(folder / "timed.npz", scenario_conditions("cut_out", config.size, timed, views))
            self._configs[model] = config
        return self._configs[model]

    def measure(self, part: Part, share_s: float, limit_s: float) -> dict[str, Any]:
        """It aims to take `share_s`, and is stopped after `limit_s`."""
        start, folder = time.monotonic(), self._scratch / part.model
        sampling = self._prepared(part.model).sampling
        windowed = sampling.sampler == "windows"
        with self._worker(part, limit_s - (time.monotonic() - start)) as worker:
            result = {"load_s": worker.loaded["wall_s"], "versions": worker.loaded["versions"]}
            short = worker.run(folder / "short.npz", FEW_STEPS if windowed else None)
            result |= self._check(part, short.video)
            if result.get("agrees") is False:
                return result
            # The steps of `fast` differ from one another, so a few do not stand for all.
            steps = None
            if windowed and part.preset != "fast":
                fitting = int((share_s - (time.monotonic() - start)) / short.step_s())
                steps = min(sampling.steps, max(FEW_STEPS, fitting))
            timed = worker.run(folder / "timed.npz", steps)
        result |= {"warm_up_s": sum(short.seconds()), "laps_s": timed.seconds(), "peak_bytes": timed.peak_bytes}
        if windowed:
            return result | _window_times(timed, sampling.steps if steps else len(timed.laps) - 1)
        return result | {"frames_per_s": 1 / np.mean(timed.seconds()[sampling.window : -1])}

    def _worker(self, part: Part, limit_s: float) -> Worker:
        arguments, log = self._arguments, self._arguments.output / f"{part.name}.log"
        shared = {"model": self._scratch / part.model, "device": self._device, "dtype": self._dtype}
        if part.preset is None:
            return Worker(arguments.peer_python, "peer", log, limit_s, checkout=arguments.peer, **shared)
        return Worker(sys.executable, "ours", log, limit_s, preset=part.preset, accelerate=part.accelerate, **shared)

    def _check(self, part: Part, video: np.ndarray) -> dict[str, Any]:
        """`agrees` is None if there is nothing to compare with. An approximation agrees if `exact` did."""
        if part.preset is None:
            self._truth[part.model] = video
            return {}
        if part.model not in self._truth:
            return {"agrees": None}
        apart = distance(video, self._truth[part.model])
        if not part.approximates and apart <= TOLERANCES[self._dtype]:
            self._agreed.add(part.model)
        agrees = part.model in self._agreed if part.approximates else apart <= TOLERANCES[self._dtype]
        return {"distance": apart, "agrees": agrees}


def _window_times(timed: Timed, steps: int) -> dict[str, Any]:
    counts = {"steps": steps, "steps_timed": len(timed.laps) - 1}
    return counts | {"step_s": timed.step_s(), "window_s": timed.window_s(steps)}


def speed_up(result: dict[str, Any], peer: dict[str, Any]) -> dict[str, float]:
    if result.get("agrees") and "window_s" in peer:
        return {"speed_up": peer["window_s"] / result["window_s"]}
    if result.get("agrees") and "frames_per_s" in peer:
        return {"speed_up": result["frames_per_s"] / peer["frames_per_s"]}
    return {}


def summary(result: dict[str, Any]) -> str:
    if "error" in result:
        return result["error"]
    if result.get("agrees") is False:
        return f"no time, since simreal's video differs from OpenDWM's (distance {result['distance']:.2g})"
    if "window_s" in result:
        said = ["{step_s:.3f} s a step, {window_s:.1f} s a window ({steps_timed} of {steps} steps run)"]
    else:
        said = ["{frames_per_s:.2f} frames a second"]
    if "reserved" in result["peak_bytes"]:
        said.append(f"peak {result['peak_bytes']['reserved'] / 1e9:.1f} GB")
    if "speed_up" in result:
        said.append("{speed_up:.2f} times as fast as OpenDWM, distance {distance:.2g}")
    elif "agrees" in result:
        said.append("not compared with OpenDWM")
    return ", ".join(said).format(**result)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_peer_options(parser, required=False)
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-results"), help="for results.json and logs")
    parser.add_argument("--minutes", type=float, default=9.5)
    parser.add_argument("--only", nargs="+", choices=[part.name for part in PARTS], metavar="PART", help="%(choices)s")
    parser.add_argument("--dtype", choices=TOLERANCES, default="float16")
    parser.add_argument("--dry-run", action="store_true")
    arguments = parser.parse_args()
    if not arguments.dry_run and not (arguments.peer and torch.cuda.is_available()):
        parser.error("without --dry-run, a CUDA GPU and --peer are needed")
    return arguments


def chosen_parts(arguments: argparse.Namespace) -> list[Part]:
    parts = [part for part in PARTS if part.preset or arguments.peer]
    if arguments.only:
        return [part for part in parts if part.name in arguments.only]
    return [part for part in parts if not (arguments.dry_run and {"graphs", "fp8"} & set(part.accelerate))]


def main() -> None:
    arguments = parse_arguments()
    deadline = time.monotonic() + 60 * arguments.minutes
    waiting = chosen_parts(arguments)
    device = "CPU, dry run: the times mean nothing" if arguments.dry_run else torch.cuda.get_device_name()
    print(device, flush=True)
    results: dict[str, Any] = {}
    arguments.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        for index, part in enumerate(waiting):
            left_s = deadline - time.monotonic()
            share_s = left_s * part.share / sum(later.share for later in waiting[index:])
            try:
                result = bench.measure(part, share_s, min(left_s, 2 * share_s))
            except WorkerError as error:
                result = {"error": f"{error} (see {part.name}.log)"}
            results[part.name] = result | speed_up(result, results.get(f"{part.model}-opendwm", {}))
            with atomic_file(arguments.output / "results.json") as staged:
                staged.write_text(json.dumps({"device": device, "dtype": arguments.dtype, "parts": results}, indent=1))
            print(f"{part.name:32} {summary(results[part.name])}", flush=True)
    sys.exit(any("error" in result or result.get("agrees") is False for result in results.values()))


if __name__ == "__main__":
    main()
