"""Workers that are actors on a Ray cluster."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from bridge.batch.runner import Reply, Runner
from bridge.batch.schedule import Deliver
from generator.errors import InputError

_CONNECT_TIMEOUT_S = 10.0


class RayPool:
    def __init__(self, ray: Any) -> None:
        self._ray, self._actor = ray, ray.remote(Runner)

    def cpus(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0))

    def gpus(self) -> int:
        return int(self._ray.cluster_resources().get("GPU", 0))

    def start(self, slot: int, setup: dict[str, Any], gpu: bool, deliver: Deliver) -> "RayWorker":
        worker = RayWorker(self._ray, self._actor.options(num_cpus=1, num_gpus=int(gpu)).remote(), deliver)
        worker.send(setup | {"device": "cuda" if gpu else "cpu"})
        return worker


class RayWorker:
    """Ray ends an actor with the process that made it, so none outlives a killed batch."""

    def __init__(self, ray: Any, actor: Any, deliver: Deliver) -> None:
        self._ray, self._actor, self._deliver = ray, actor, deliver

    def send(self, request: dict[str, Any]) -> None:
        self._actor.handle.remote(request).future().add_done_callback(self._finished)

    def stop(self) -> None:
        self._ray.kill(self._actor)

    def _finished(self, future: Future[Reply]) -> None:
        if error := future.exception():
            # Ray's messages run to many lines, and the last begins with the cause.
            detail = str(error).strip().rpartition("\n")[2].partition(". ")[0]
            self._deliver({"fault": "crash", "cause": f"its Ray worker died ({detail})"})
        else:
            self._deliver(future.result())


@contextmanager
def connected(address: str) -> Iterator[RayPool]:
    """To a running cluster; none is ever started. A process that is connected already stays so."""
    if address != "auto" and _reachable_host(address) in ("localhost", "127.0.0.1", "::1"):
        # Ray otherwise swaps a loopback address for that of the interface which leads to the internet.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        ray = import_module("ray")
    except ModuleNotFoundError:
        raise InputError("needs Ray, in your cluster's version: pip install ray", place="--ray") from None
    if ray.is_initialized():
        yield RayPool(ray)
        return
    on_term = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError) as error:
        raise InputError(f"cannot join the cluster at {address}: {error}", place="--ray") from error
    try:
        if threading.current_thread() is threading.main_thread():
            # Ray puts in a handler of its own.
            signal.signal(signal.SIGTERM, on_term)
        yield RayPool(ray)
    finally:
        ray.shutdown()


def _reachable_host(address: str) -> str:
    """Ray itself tries a dead address for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port or parts.path:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), _CONNECT_TIMEOUT_S).close()
    except ValueError:
        raise InputError(f"{address!r} is neither auto nor HOST:PORT of a Ray cluster", place="--ray") from None
    except OSError as error:
        raise InputError(f"no Ray cluster answers at {address}: {error.strerror or error}", place="--ray") from error
    return parts.hostname
