"""The files that reports put in output and batch folders."""

from pathlib import Path

REPORT_FILE, INDEX_FILE = "report.html", "index.html"
THUMBNAIL_FILE, RECORDED_FILE = "report-thumbnail.jpg", "report-recorded.mp4"
OWNED = (REPORT_FILE, THUMBNAIL_FILE, RECORDED_FILE)
OPENING = b'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="simreal">\n'


def is_foreign(page: Path) -> bool:
    """Whether something is there that simreal did not write, or that cannot be read."""
    try:
        with page.open("rb") as stream:
            return stream.read(len(OPENING)) != OPENING
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
