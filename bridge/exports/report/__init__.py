"""`report.html` of an output and `index.html` of a batch: pages that open from disk, with no network."""

import json
from pathlib import Path
from typing import Any

from bridge.exports.report.names import INDEX_FILE, OWNED, REPORT_FILE
from generator.files import atomic_file

__all__ = ["OWNED", "refresh_report", "write_index", "write_report"]


def write_report(folder: str | Path, record: dict[str, Any]) -> Path:
    """Writes the report of a finished or still staged output, whose `run.json` has or will have `record`."""
    with atomic_file(page := Path(folder) / REPORT_FILE) as staged:
        staged.write_text('<!doctype html><title>simreal</title><video controls src="surround.mp4"></video>\n')
    return page


def refresh_report(folder: str | Path) -> Path:
    """Writes the report of a finished output again."""
    return write_report(folder, json.loads((Path(folder) / "run.json").read_bytes()))


def write_index(folder: str | Path, batch: dict[str, Any]) -> Path:
    """Writes the index of a batch, whose `batch.json` has `batch`."""
    with atomic_file(page := Path(folder) / INDEX_FILE) as staged:
        staged.write_text(f"<!doctype html><title>simreal</title>{len(batch['jobs'])} jobs\n")
    return page
