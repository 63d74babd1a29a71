"""Time and peak memory of every command and Python entry point, on a small and a large input.

python -m benchmarks.commands SAMPLES [--size small|large] [--only PATTERN...] [--repeats 1] [--profile DIR]

The small input is 2 s of a library scenario. The large one is random traffic all over Town06: 30 s for what only
reads or converts, 10 s for what makes video. `render 5 s` and `render 20 s` always take the ALKS cut-in. Each job is a
new process, and the best of its repeats is shown. A Python entry point is timed on its first call, imports included,
and on its second. `eval` needs the models that it downloads. Left out are `record`, which carla_hook.py covers, and
`train`, `query`, `ask` and `eval answers`, which are or need a training run.
"""

import argparse
import compileall
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.town_traffic import traffic_scenario

_CUT_IN = "openscenario/alks/alks_scenario_4_4_1_cut_in_no_collision_template.xosc"
_SCORED = "--backbone facebook/dinov2-small --frames 2 --video-frames 2"
COMMANDS = {
    "help": "--help",
    "scenarios": "scenarios",
    "check": "check {long}",
    "convert": "convert {long} -o {out}",
    "convert a scene": "convert {scene} -o {out}",
    "convert a log": "convert {log} --map {maps}/Town01.xodr -o {out}",
    "convert a data set": "convert {dataset} -o {out}",
    **{
        f"convert --to {to}": f"convert {{short}} --to {to} -o {{out}}"
        for to in ("conditions", "preview", "nuscenes", "clipgt", "opendwm", "rerun")
    },
    "render": "render {short} --model draft -o {out}",
    "render --preset fast": "render {short} --model draft --preset fast -o {out}",
    **{f"render {n} s": f"render {{alks}} --seconds {n} --model draft -o {{out}}" for n in (5, 20)},
    "drive": "drive {short} --model draft --agent route_follower -o {out}",
    "batch convert": "batch convert {batch} -o {out}",
    "view": "view {video}",
    "eval adherence": "eval adherence {video} --every 10 --overwrite",
    "eval presets": "eval presets {short} --model draft",
    "eval consistency": "eval consistency {video}",
    "eval drift": "eval drift {video} --span 1",
    "eval videos": f"eval videos {{video}} {{video}} {_SCORED}",
    "eval model": f"eval model {{video}} --model draft --clips 1 --references 0 {_SCORED}",
    "reconstruct": "reconstruct {video} --size 224x128 --steps 20 --max-frames 2 --min-psnr 0 --no-language -o {out}",
}
CALLS = {
    "load": ("", "bridge.load(source, **long)"),
    "project": ("scene = bridge.load(source, **short)", "bridge.project(scene)"),
    "camera_labels": (
        "from bridge.labels import camera_labels; scene = bridge.load(source, **short)",
        "camera_labels(scene, (448, 256))",
    ),
    "generator.load": ("", "generator.load('draft')"),
    "generate": (
        "model = generator.load('draft'); clip = bridge.project(bridge.load(source, **short), model.size)",
        "model.generate(clip)",
    ),
}
_CALLER = """
import time, bridge, generator
source, long, short = {source!r}, {long!r}, {short!r}
{setup}
for _ in range(2):
    start = time.perf_counter(), time.process_time()
    {call}
    print(time.perf_counter() - start[0], time.process_time() - start[1])
"""


@dataclass(frozen=True, order=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_mib: float
    printed: str

    def __str__(self) -> str:
        return f"{self.wall_s:7.2f} s {self.cpu_s:7.2f} s CPU {self.peak_mib:6.0f} MiB"


def run_python(*arguments: str) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        job = subprocess.Popen([sys.executable, *arguments], stdout=output, stderr=errors)
        _, status, usage = os.wait4(job.pid, 0)
        wall_s = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            raise RuntimeError(errors.read().strip().rpartition("\n")[2])
        return Usage(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


class Inputs(dict[str, str]):
    """What the commands' placeholders stand for. Stored scenes and videos are made when they are first needed."""

    def __init__(self, samples: Path, size: str, scratch: Path) -> None:
        data, large = samples.resolve() / "data", size == "large"
        maps, logs = data / "opendrive" / "maps", data / "carla_logs" / "scenario_runner"
        self.scratch, self.source, self.long, self.short = scratch, "red_light_runner", {"seconds": 2}, {"seconds": 2}
        if large:
            self.source, town = str(scratch / "traffic.xosc"), maps / "Town06.xodr"
            Path(self.source).write_text(traffic_scenario(town, np.random.default_rng(0)), encoding="utf-8")
            self.long, self.short = ({"map": str(town), "seconds": seconds} for seconds in (30, 10))
        words = {
            "long": [self.source, *(f"--{key}={value}" for key, value in self.long.items())],
            "short": [self.source, *(f"--{key}={value}" for key, value in self.short.items())],
            "maps": [maps],
            "alks": [data / _CUT_IN],
            "log": [logs / ("2021/DistanceBetweenVehicles.log" if large else "2020/DistanceToLaneCenter.log")],
            "dataset": [data / ("av2/sensor" if large else "nuscenes_lidar")],
            "batch": [data / "openscenario" / "alks", "--seconds=30"] if large else ["cut_in", "cut_out"],
            "out": [scratch / "out"],
        }
        super().__init__({key: shlex.join(map(str, values)) for key, values in words.items()})

    def __missing__(self, key: str) -> str:
        line = {"scene": "convert {long}", "video": "convert {short} --to preview"}[key]
        run_python("-m", "bridge", *shlex.split(line.format_map(self)), "-o", str(self.scratch / key))
        return self.setdefault(key, shlex.quote(str(self.scratch / key)))


def time_command(name: str, inputs: Inputs, repeats: int, profile: Path | None) -> str:
    profiler = ["-m", "cProfile", "-o", str(profile / f"{name.replace(' ', '_')}.prof")] if profile else []
    line = [*profiler, "-m", "bridge", *shlex.split(COMMANDS[name].format_map(inputs))]
    usages = []
    for _ in range(repeats):
        shutil.rmtree(inputs.scratch / "out", ignore_errors=True)
        usages.append(run_python(*line))
    return str(min(usages))


def time_call(name: str, inputs: Inputs) -> str:
    setup, call = CALLS[name]
    usage = run_python("-c", _CALLER.format(setup=setup, call=call, **vars(inputs)))
    first, second = (Usage(*map(float, line.split()), usage.peak_mib, "") for line in usage.printed.splitlines())
    return f"{first}; again {second.wall_s:.2f} s, {second.cpu_s:.2f} s CPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--size", choices=("small", "large"), default="small")
    parser.add_argument("--only", nargs="+", metavar="PATTERN", help="such as help, 'convert*' or '*()'")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--profile", type=Path, metavar="DIR", help="a folder for each command's cProfile file")
    arguments = parser.parse_args()
    # pip does so on installing, whereas a checkout may be run with bytecode turned off.
    for package in ("bridge", "generator"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(arguments.samples, arguments.size, Path(scratch))
        jobs = {name: partial(time_command, name, inputs, arguments.repeats, arguments.profile) for name in COMMANDS}
        jobs |= {f"{name}()": partial(time_call, name, inputs) for name in CALLS}
        for name, job in jobs.items():
            if any(fnmatch(name, pattern) for pattern in arguments.only or ["*"]):
                try:
                    print(f"{name:24} {job()}", flush=True)
                except RuntimeError as error:
                    print(f"{name:24} failed: {error}", flush=True)


if __name__ == "__main__":
    main()
