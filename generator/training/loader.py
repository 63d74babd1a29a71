"""Makes the items that a plan asks for, in this process or ahead of time in workers. Their order is the same."""

import math
import signal
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

from torch.utils.data import DataLoader, Dataset

from generator.errors import InputError
from generator.training.data import UnreadablePicture
from generator.training.streams import Lot, Stream

Requests = Callable[[int], list[list[int]]]
"""Gives a stream's number and an index for each item of a step."""


class _Lots(Dataset[Lot | InputError]):
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams = streams

    def __getitem__(self, job: Any) -> Lot | InputError:
        """Bad input is handed back, since the loader would wrap it in a worker's traceback."""
        stream, lot = job
        try:
            return self._streams[stream].make(lot)
        except InputError as error:
            return error


def load(
    streams: Sequence[Stream], requests: Requests, steps: range, workers: int, note: Callable[[UnreadablePicture], None]
) -> Generator[list[Any], None, None]:
    """The items of each of `steps`. Closing it ends the workers."""
    options: dict[str, Any] = {}
    if workers:
        # A whole step is made ahead, but only one pool by each worker: pools are large.
        ahead = 1 if any(stream.pool for stream in streams) else math.ceil(len(requests(steps[0])) / workers) + 1
        # A forked worker could inherit a lock that one of the image libraries' threads holds.
        options = {"prefetch_factor": ahead, "multiprocessing_context": "spawn", "worker_init_fn": _ignore_signals}
    jobs = _jobs(streams, requests, steps)
    lots = iter(DataLoader(_Lots(streams), None, sampler=jobs, num_workers=workers, collate_fn=_as_it_is, **options))
    numbers: dict[int, int] = {}
    held: dict[int, list[Any]] = {}
    for step in steps:
        items = []
        for number, index in requests(step):
            if _is_new(streams, numbers, number, index):
                held.pop(number, None)
                held[number] = _items(next(lots), note)
            items.append(held[number][streams[number].place_of(index, len(held[number]))])
        yield items


def _jobs(streams: Sequence[Stream], requests: Requests, steps: range) -> Iterator[tuple[int, int]]:
    """Each lot as its stream's number and its own, in the order of first use."""
    numbers: dict[int, int] = {}
    for step in steps:
        for number, index in requests(step):
            if _is_new(streams, numbers, number, index):
                yield number, numbers[number]


def _is_new(streams: Sequence[Stream], numbers: dict[int, int], number: int, index: int) -> bool:
    """Whether the item is in another lot than the last of its stream, which `numbers` keeps track of."""
    before, numbers[number] = numbers.get(number), streams[number].lot_of(index)
    return before != numbers[number]


def _items(lot: Lot | InputError, note: Callable[[UnreadablePicture], None]) -> list[Any]:
    if isinstance(lot, InputError):
        raise lot
    for fault in lot.unreadable:
        note(fault)
    return lot.items


def _as_it_is(lot: Any) -> Any:
    return lot


def _ignore_signals(worker: int) -> None:
    """Ctrl-C reaches the workers too, but the trainer needs them until it has saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
