"""Keeps Ctrl-C and its like from cutting short the writing of a scene or the clean-up of a simulator."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ENDING = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")]


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """Inside the block, a signal that would end the process at once raises KeyboardInterrupt instead."""
    numbers = _ENDING if threading.current_thread() is threading.main_thread() else []
    abrupt = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in abrupt:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in abrupt:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def held_signals() -> Iterator[Callable[[], bool]]:
    """Yields a function that tells whether a signal to end has come. Inside the block such signals do nothing else."""
    received: list[int] = []
    # Only the main thread may handle signals, and a hang-up that `nohup` has turned off stays off.
    numbers = _ENDING if threading.current_thread() is threading.main_thread() else []
    held = [number for number in numbers if (number.name, signal.getsignal(number)) != ("SIGHUP", signal.SIG_IGN)]
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in held}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
