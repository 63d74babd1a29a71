"""Plain text tables."""

from collections.abc import Sequence
from unicodedata import combining, east_asian_width


def printable(text: object) -> str:
    """With any control characters from the user's files spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(_width(printable(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(map(printable, row), widths, strict=True)
        print("  ".join(cell + " " * (width - _width(cell)) for cell, width in cells).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _width(text: str) -> int:
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if not combining(char))
