"""Makes the items that a plan asks for."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from generator.training.streams import Lot, Plan, Stream

_log = logging.getLogger(__name__)


def load(streams: Sequence[Stream], plan: Plan, steps: range) -> Iterator[list[Any]]:
    """The items of each of `steps`."""
    held: dict[int, tuple[int, Lot]] = {}
    for step in steps:
        items = []
        for number, index in plan.requests(step):
            stream = streams[number]
            if number not in held or held[number][0] != stream.lot_of(index):
                held.pop(number, None)
                held[number] = stream.lot_of(index), stream.make(stream.lot_of(index))
                for fault in held[number][1].unreadable:
                    _log.warning("Skipped a clip: %s", fault)
            made = held[number][1].items
            items.append(made[stream.place_of(index, len(made))])
        yield items
