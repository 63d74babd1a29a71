"""Each side runs in a process of its own: it may need other libraries, and its failure or delay stays its own."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

TOLERANCES = {"float32": 0.001, "float16": 0.02}
"""The largest `distance` that counts as agreement. Half precision alone gives about 0.002, a lost view mask 0.07."""


class WorkerError(Exception):
    """A worker failed or ran out of time."""


@dataclass
class Timed:
    """A video and how long it took."""

    laps: list[dict[str, Any]] = field(default_factory=list)
    """`wall_s` and `cpu_s` of each step (the first with the preparation), then of what follows the last."""
    peak_bytes: dict[str, int] = field(default_factory=dict)
    video: np.ndarray = field(default_factory=lambda: np.empty(0))

    def seconds(self, clock: str = "wall_s") -> list[float]:
        return [lap[clock] for lap in self.laps]

    def step_s(self, clock: str = "wall_s") -> float:
        return statistics.median(self.seconds(clock)[1:-1])

    def window_s(self, steps: int, clock: str = "wall_s") -> float:
        """The time taken, with the median step added for each of a window's `steps` that was not run."""
        return sum(self.seconds(clock)) + (steps + 1 - len(self.laps)) * self.step_s(clock)


class Worker:
    """A process that holds a loaded model. It is ended `limit_s` after its start. `log` is kept for what it prints."""

    def __init__(self, python: str, module: str, log: Path, limit_s: float = 86400, **options: Any) -> None:
        self._log, self._late = log, False
        with log.open("w") as file:
            self._process = subprocess.Popen(
                [python, "-m", f"{Path(__file__).parent.name}.{module}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=file,
                text=True,
                bufsize=1,
                env=os.environ | {"PYTHONPATH": _module_path(), "HF_HUB_OFFLINE": "1"},
            )
        self._timer = threading.Timer(limit_s, self._give_up)
        self._timer.daemon = True
        self._timer.start()
        self.loaded = self._ask(options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._process.kill()
        self._process.wait()

    def start(self, clip: Path, steps: int | None, timed: Timed) -> Iterator[None]:
        """Works for one lap each time that it is advanced, and fills `timed`."""
        video = clip.with_name(f"{self._log.stem}.npy")
        lap = self._ask({"clip": clip, "steps": steps, "video": video})
        while "peak_bytes" not in lap:
            timed.laps.append(lap)
            yield
            lap = self._ask(None)
        timed.peak_bytes = lap.pop("peak_bytes")
        timed.laps.append(lap)
        self._reply()
        timed.video = np.load(video)

    def run(self, clip: Path, steps: int | None = None) -> Timed:
        timed = Timed()
        list(self.start(clip, steps, timed))
        return timed

    def _ask(self, request: Any) -> dict[str, Any]:
        try:
            print(json.dumps(request, default=str), file=self._process.stdin)
        except BrokenPipeError:
            raise self._failure() from None
        return self._reply()

    def _reply(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            raise self._failure()
        return json.loads(line)

    def _give_up(self) -> None:
        self._late = True
        self._process.kill()

    def _failure(self) -> WorkerError:
        self._timer.cancel()
        status, printed = self._process.wait(), self._log.read_text(errors="replace").strip()
        last = printed.rpartition("\n")[2]
        return WorkerError("ran out of time" if self._late else f"ended with status {status}: {last}")


def _module_path() -> str:
    return os.pathsep.join(filter(None, [str(Path(__file__).resolve().parents[1]), os.environ.get("PYTHONPATH")]))


def add_peer_options(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument("--peer", type=checkout, required=required, help="a checkout of OpenDWM")
    parser.add_argument("--peer-python", default=sys.executable, help="an interpreter that has OpenDWM's libraries")


def checkout(path: str) -> Path:
    if not (Path(path) / "src" / "dwm").is_dir():
        raise argparse.ArgumentTypeError(f"{path} has no src/dwm, so it is not a checkout of OpenDWM")
    return Path(path).resolve()


def distance(video: np.ndarray, truth: np.ndarray) -> float:
    """The mean absolute difference of two videos, over the standard deviation of `truth`."""
    return float(np.abs(video.astype(np.int16) - truth).mean() / truth.std(dtype=np.float32))
