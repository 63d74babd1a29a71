"""Lets one stage of the work run on a thread while the next stage takes its last result."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from threading import Event
from typing import TypeVar

T = TypeVar("T")


class Abandoned(Exception):
    """Ends work whose result nobody waits for any more."""


def ahead(items: Generator[T, None, None], abandoned: Event | None = None) -> Generator[T, None, None]:
    """The same items, each made while the caller uses the one before. An error comes in its item's place.

    If the caller stops early, `abandoned` is set, so that long work on the next item can give up.
    """
    thread = ThreadPoolExecutor(1, "simreal-ahead")

    def make() -> list[T]:
        return list(islice(items, 1))

    try:
        coming = thread.submit(make)
        while made := coming.result():
            coming = thread.submit(make)
            yield made.pop()
    finally:
        if abandoned:
            abandoned.set()
        thread.shutdown()
        items.close()
