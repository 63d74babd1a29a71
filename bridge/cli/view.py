"""`simreal view`."""

import logging
import os
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from bridge.cli.table import printable
from bridge.exports import report

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="An output, scene or batch folder.")]
Export = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write one file with the videos inside, to send to others.")
]
Recorded = Annotated[bool, typer.Option("--recorded", help="Add the real pictures of a data set's scene.")]
Open = Annotated[bool, typer.Option("--open/--no-open", help="Whether to start the browser. An export never does.")]


def view(folder: Folder, export: Export = None, recorded: Recorded = False, browse: Open = True) -> None:
    """Open an output's report, or a batch's index, in the browser. A page that is missing is written first."""
    page = report.view(folder, export=export, recorded=recorded, progress=True).absolute()
    print(printable(page))
    if not browse or export:
        return
    if not _has_display():
        logging.getLogger("simreal").info("There is no display to open it on; --export FILE.html makes a file to copy.")
    elif not webbrowser.open(page.as_uri()):
        logging.getLogger("simreal").info("No browser could be started; open the file by hand.")


def _has_display() -> bool:
    """Without one, Python would start a text browser, which cannot show the page."""
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
