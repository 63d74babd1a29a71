"""`simreal view`."""

from pathlib import Path
from typing import Annotated

import typer


def view(folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output or batch folder.")]) -> None:
    """Open the report of an output, or the index of a batch, in the browser."""
    from bridge.exports.report import refresh_report

    print(refresh_report(folder))
