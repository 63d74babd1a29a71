"""`report.html` of an output and `index.html` of a batch: pages that open from disk, with no network."""

from pathlib import Path
from typing import Any

from bridge.exports.report.names import OWNED

__all__ = ["OWNED", "refresh_report", "view", "write_index", "write_report"]

# Each function imports what it needs, since every job imports this package and most of them draw nothing.


def write_report(folder: str | Path, record: dict[str, Any]) -> Path:
    """Writes the report of a finished or still staged output, whose `run.json` has or will have `record`."""
    from bridge.exports.report.output_page import OutputPage

    return OutputPage(Path(folder), record).write()


def refresh_report(folder: str | Path) -> Path:
    """Writes the report of a finished output again."""
    from bridge.exports.report.output_page import OutputPage

    return OutputPage(Path(folder)).write()


def write_index(folder: str | Path, batch: dict[str, Any]) -> Path:
    """Writes the index of a batch, whose `batch.json` has `batch`."""
    from bridge.exports.report.batch_page import BatchPage

    return BatchPage(Path(folder), batch).write()


def view(
    folder: str | Path, *, export: str | Path | None = None, recorded: bool = False, progress: bool = False
) -> Path:
    """The page of an output, scene or batch folder, which is written first if it is missing or out of date.

    With `export` it is that file instead, which holds the videos too. `recorded` adds a data set's own pictures.
    """
    from bridge.exports.report.viewing import page_of

    return page_of(Path(folder).expanduser(), None if export is None else Path(export).expanduser(), recorded, progress)
