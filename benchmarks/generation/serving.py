"""A worker's end of `workers.Worker`: it loads one side's model, then makes and times videos on request."""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch

from .tracing import Trace

Clip = dict[str, np.ndarray]
"""What `clips.write_clip` stored."""


class Side(Protocol):
    def generate(self, clip: Clip, steps: int | None, lap: Callable[[], None]) -> np.ndarray:
        """Bytes [T, V, H, W, 3]. `steps` replaces the model's own number.

        `lap` is called after each step of a window, or after each frame that is put into a queue.
        """
        ...


class _Stopwatch:
    """Reports the time since it last did, then waits to be told to go on, so that two workers can take turns."""

    def __init__(self, device: str) -> None:
        self._on_gpu = torch.device(device).type == "cuda"
        self._trace = Trace().__enter__() if device == "meta" else None
        # What the libraries print goes to the log.
        self._replies = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)
        self.restart()

    def restart(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def report(self, **facts: Any) -> None:
        if self._on_gpu:
            torch.cuda.synchronize()
        lap = {"wall_s": time.perf_counter() - self._wall, "cpu_s": time.process_time() - self._cpu}
        if self._trace:
            facts["operations"] = self._trace.lap()
        print(json.dumps(lap | facts), file=self._replies)

    def lap(self) -> None:
        self.report()
        if not sys.stdin.readline():
            sys.exit()
        self.restart()

    def loaded(self) -> None:
        if self._trace:
            self._trace.loaded()
        self.report(versions={name: sys.modules[name].__version__ for name in ("torch", "diffusers", "transformers")})

    def peaks(self) -> dict[str, int]:
        """Bytes since the process started, loading included."""
        if self._trace:
            return self._trace.peak_bytes
        peaks = {"host": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}
        if self._on_gpu:
            peaks |= {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
        return peaks


def serve(load: Callable[..., Side]) -> None:
    """The first line of the standard input holds the keywords of `load`, and the later ones requests."""
    options = json.loads(sys.stdin.readline())
    watch = _Stopwatch(options["device"])
    side = load(**options)
    watch.loaded()
    while line := sys.stdin.readline():
        request = json.loads(line)
        clip = dict(np.load(request["clip"]))
        watch.restart()
        video = side.generate(clip, request["steps"], watch.lap)
        watch.report(peak_bytes=watch.peaks())
        np.save(request["video"], video)
        watch.report()
