"""`batch.json`: every job with its result."""

import json
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

from generator.errors import InputError
from generator.files import atomic_file

FORMAT_VERSION = 1
BATCH_FILE = "batch.json"
DONE, FAILED, PENDING = "done", "failed", "pending"
_LEAST_PAUSE_S, _PAUSE_PER_WRITING_TIME = 1.0, 50


class Report:
    def __init__(self, folder: Path, head: dict[str, Any], jobs: list[dict[str, Any]]) -> None:
        """Each of `jobs` has a `status`, and is changed in place as the batch goes on."""
        self._file, self._jobs, self._due = folder / BATCH_FILE, jobs, 0.0
        self.head = {"format_version": FORMAT_VERSION, "simreal": version("simreal"), **head}

    def refresh(self) -> None:
        """A longer file is written less often, so that writing takes a fixed share of the time at any size."""
        if monotonic() >= self._due:
            self.write()

    def write(self) -> dict[str, Any]:
        start, counts = monotonic(), Counter(job["status"] for job in self._jobs)
        head = self.head | {"counts": {status: counts[status] for status in (DONE, FAILED, PENDING)}}
        with atomic_file(self._file) as staged, staged.open("w", encoding="utf-8") as file:
            # A job to a line, which grep can use and which needs no second copy in memory.
            file.write(json.dumps(head, indent=1).removesuffix("\n}") + ',\n "jobs": [')
            file.writelines(f"{',' if index else ''}\n  {json.dumps(job)}" for index, job in enumerate(self._jobs))
            file.write("\n ]\n}\n")
        end = monotonic()
        self._due = end + max(_LEAST_PAUSE_S, _PAUSE_PER_WRITING_TIME * (end - start))
        return head | {"jobs": self._jobs}


def holds_report(folder: Path) -> bool:
    """Whether simreal wrote the folder's `batch.json`. One of a later format is refused."""
    try:
        stored = json.loads((folder / BATCH_FILE).read_bytes())
        release, is_later = stored["simreal"], stored["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False
    if is_later:
        cause = f"simreal {release} wrote it in format {stored['format_version']}; this release reads {FORMAT_VERSION}"
        raise InputError(cause, folder / BATCH_FILE)
    return True
