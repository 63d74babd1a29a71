"""Lets one stage of the work run on a thread while the next stage takes its last result."""

import atexit
from collections.abc import Generator
from contextlib import closing
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from threading import Event, Thread, current_thread
from typing import TypeVar

import torch

T = TypeVar("T")

_WAITING: ContextVar[tuple[Thread, ...]] = ContextVar("waiting", default=())
"""The thread that is working ahead here, and those that it works for."""


class Abandoned(Exception):
    """Ends work whose result nobody waits for any more."""


def ahead(items: Generator[T, None, None], device: torch.device, abandoned: Event) -> Generator[T, None, None]:
    """The same items, each made while the caller uses the one before. An error comes in its item's place.

    When the caller stops, or Python does, `abandoned` is set, so that long work on the next item can give up.
    """
    wanted, made, errors = SimpleQueue[bool](), SimpleQueue[list[T]](), list[BaseException]()
    stream = torch.cuda.current_stream(device) if device.type == "cuda" else None

    def work() -> None:
        _WAITING.set((*_WAITING.get(), current_thread()))
        try:
            if stream is not None:
                # A new thread starts on the first GPU's default stream, whichever the caller uses.
                torch.cuda.set_device(device)
                torch.cuda.set_stream(stream)
            with closing(items):
                for item in items:
                    made.put([item])
                    if not wanted.get():
                        raise Abandoned
        except BaseException as error:
            errors.append(error)
        made.put([])

    def stop() -> None:
        abandoned.set()
        wanted.put(False)
        # The garbage collector can close an iterator from the very threads that work for it.
        if thread not in _WAITING.get():
            thread.join()

    # Python would wait for any other kind of thread to finish its item before it called `stop`.
    thread = Thread(target=copy_context().run, args=[work], name="simreal-ahead", daemon=True)
    thread.start()
    try:
        atexit.register(stop)
        while taken := made.get():
            wanted.put(True)
            yield taken.pop()
        if errors:
            raise errors.pop()
    finally:
        stop()
        atexit.unregister(stop)
