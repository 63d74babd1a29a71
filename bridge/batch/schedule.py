"""Hands jobs to workers, and replaces the workers that hang or die."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from bridge.batch.runner import Reply
from generator.errors import InputError

MAX_FAILED_STARTS = 3
"""In a row, of the workers of one slot."""
_TICK_S = 1.0

Deliver = Callable[[Reply], None]
"""Takes a worker's reply to each request, or word of its death, from any thread."""


class Worker(Protocol):
    def send(self, request: dict[str, Any]) -> None: ...

    def stop(self) -> None: ...


class Pool(Protocol):
    """Where workers come from."""

    def cpus(self) -> int: ...

    def gpus(self) -> int: ...

    def start(self, slot: int, setup: dict[str, Any], gpu: bool, deliver: Deliver) -> Worker:
        """A worker that has been sent its first request. No two workers have the same slot at once."""
        ...


@dataclass(eq=False)
class _Running:
    worker: Worker
    job: int | None = None
    """None while it starts, which may include downloading a model and is not timed."""
    deadline: float = math.inf


class Schedule:
    def __init__(
        self,
        start: Callable[[int, Deliver], Worker],
        slots: int,
        request: Callable[[int], dict[str, Any]],
        timeout_s: float,
    ) -> None:
        """`request` is called with a job's number for each attempt at it."""
        self._start, self._slots, self._request, self._timeout_s = start, slots, request, timeout_s
        self._running: dict[int, _Running] = {}
        self._replies: SimpleQueue[tuple[int, object, Reply]] = SimpleQueue()
        self._tokens: dict[int, object] = {}
        """Tell a slot's present worker from a stopped one, whose last words may come late."""
        self._waiting: deque[int] = deque()
        self._retried: set[int] = set()
        self._failed_starts = [0] * slots

    def run(self, jobs: Iterable[int]) -> Generator[tuple[int, Reply], None, None]:
        """Each job once, with its outcome. Closing the iterator stops the workers."""
        self._waiting.extend(jobs)
        try:
            while self._waiting or self._busy():
                self._fill_slots()
                slot, reply = self._next_reply()
                job = self._running[slot].job
                # After anything but bad input its state is unknown, and the next job's result must not depend on it.
                if reply.get("fault", "input") != "input" or (reply and job is None):
                    self._stop(slot)
                if job is None:
                    self._started(slot, reply)
                elif reply.get("fault") == "crash" and job not in self._retried:
                    # The job may be blameless: machines run out of memory and nodes are taken away.
                    self._retried.add(job)
                    self._waiting.appendleft(job)
                    continue
                if slot in self._running:
                    self._assign(slot)
                if job is not None:
                    yield job, reply
        finally:
            for slot in list(self._running):
                self._stop(slot)

    def _busy(self) -> int:
        return sum(running.job is not None for running in self._running.values())

    def _fill_slots(self) -> None:
        wanted = min(self._slots, len(self._waiting) + self._busy())
        while len(self._running) < wanted:
            self._launch(next(slot for slot in range(self._slots) if slot not in self._running))

    def _launch(self, slot: int) -> None:
        token = self._tokens[slot] = object()
        self._running[slot] = _Running(self._start(slot, lambda reply: self._replies.put((slot, token, reply))))

    def _next_reply(self) -> tuple[int, Reply]:
        while True:
            first = min(self._running, key=lambda slot: self._running[slot].deadline)
            left_s = self._running[first].deadline - time.monotonic()
            # Stale replies aside, there is at most one for each slot, so a time-out is not put off for long.
            try:
                slot, token, reply = self._replies.get(timeout=min(max(left_s, 0), _TICK_S))
            except Empty:
                if left_s <= 0:
                    cause = f"not finished after {self._timeout_s:g} s; --job-timeout sets the limit"
                    return first, {"fault": "timeout", "cause": cause}
            else:
                if self._tokens.get(slot) is token:
                    return slot, reply

    def _started(self, slot: int, reply: Reply) -> None:
        self._failed_starts[slot] = self._failed_starts[slot] + 1 if reply else 0
        if reply.get("fault") == "input":
            raise InputError(reply["cause"])
        if self._failed_starts[slot] >= MAX_FAILED_STARTS:
            raise ChildProcessError(f"a worker could not be started in {MAX_FAILED_STARTS} tries: {reply['cause']}")

    def _assign(self, slot: int) -> None:
        if not self._waiting:
            self._stop(slot)
            return
        running = self._running[slot]
        running.job, running.deadline = self._waiting.popleft(), time.monotonic() + self._timeout_s
        running.worker.send(self._request(running.job))

    def _stop(self, slot: int) -> None:
        del self._tokens[slot]
        self._running.pop(slot).worker.stop()
