"""Which entries of an output folder are simreal's to replace, and which the user keeps there."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from os.path import lexists
from pathlib import Path

from bridge.exports.report import OWNED as REPORT_FILES
from bridge.exports.report.names import REPORT_FILE, is_foreign

RUN_FILE = "run.json"
SCENE_FOLDER = "scene"
VIDEO_FOLDER, SURROUND_FILE = "video", "surround.mp4"
RESERVED = frozenset(
    {RUN_FILE, SCENE_FOLDER, VIDEO_FOLDER, SURROUND_FILE, "depth", "instance", "instances.json", "conditions"}
    | {"score.json", "adherence.json", *REPORT_FILES}
)
"""Names that are simreal's in every result, but for a page that it did not write.

Others are so only where `run.json` lists them under `files`.
"""


def owned_entries(folder: Path) -> frozenset[str]:
    names = RESERVED
    with suppress(OSError, ValueError, KeyError, TypeError):
        names |= frozenset(json.loads((folder / RUN_FILE).read_bytes())["files"])
    return names - {REPORT_FILE} if is_foreign(folder / REPORT_FILE) else names


def make_way(made: Path, target: Path, owned: frozenset[str], coming: Iterable[str] = ()) -> list[str]:
    """Renames what the user keeps in `target` under a name that the new result needs, and says so for each.

    The result is what is in `made`, and the names `coming`.
    """
    told = []
    for name in sorted({*coming, *(entry.name for entry in made.iterdir())} - owned):
        if lexists(target / name):
            free = next(path for number in count(1) if not lexists(path := target / f"kept-{number}-{name}"))
            (target / name).rename(free)
            told.append(f"{target / name} was not simreal's, so it has been renamed to {free.name}")
    return told
