"""nuScenes' JSON tables, written a record at a time, and the tokens that link them."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bridge.scene.digests import digest

VERSION = "v1.0-trainval"
"""Detectors' converters know only nuScenes' own versions."""
START_US = 1_600_000_000_000_000
"""The time stamp of a scene's time 0."""

Record = dict[str, Any]
token = digest


def stamp(time_s: float) -> int:
    return START_US + round(time_s * 1e6)


def links(tokens: Sequence[str], place: int) -> Record:
    """Of the record at that place in a chain."""
    following = tokens[place + 1] if place + 1 < len(tokens) else ""
    return {"token": tokens[place], "prev": tokens[place - 1] if place else "", "next": following}


def write_table(folder: Path, name: str, records: Iterable[Record]) -> None:
    with (folder / f"{name}.json").open("w", encoding="utf-8") as file:
        file.write("[")
        for number, record in enumerate(records):
            file.write(("," if number else "") + "\n" + json.dumps(record))
        file.write("\n]\n")
