"""Workers that are processes on this machine."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from threading import Thread
from typing import Any

from bridge.batch.schedule import Deliver

_GRACE_S = 3.0
"""For a worker that is told to stop, to put a CARLA world back."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class LocalPool:
    def cpus(self) -> int:
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

    def gpus(self) -> int:
        import torch

        return torch.cuda.device_count()

    def start(self, slot: int, setup: dict[str, Any], gpu: bool, deliver: Deliver) -> "LocalWorker":
        worker = LocalWorker(deliver)
        worker.send(setup | {"device": f"cuda:{slot}" if gpu else "cpu"})
        return worker


class LocalWorker:
    """Not a `multiprocessing` child, which would run the caller's script again."""

    def __init__(self, deliver: Deliver) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "bridge.batch.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C is for the batch, which would otherwise take it for crashes.
            start_new_session=True,
        )
        assert self._process.stdin
        self._requests = self._process.stdin
        Thread(target=self._listen, args=(deliver,), daemon=True).start()

    def send(self, request: dict[str, Any]) -> None:
        # If it has died, `_listen` says so.
        with suppress(OSError):
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        with suppress(OSError):
            self._requests.close()

    def _listen(self, deliver: Deliver) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            for line in replies:
                if line.endswith(b"\n"):
                    deliver(json.loads(line))
        status = self._process.wait()
        ending = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        deliver({"fault": "crash", "cause": f"its worker died ({ending})"})
