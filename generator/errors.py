"""The one error type for faults that the user can put right."""

from pathlib import Path


class InputError(Exception):
    """Bad input. The command line prints it as one line and exits with status 2."""

    def __init__(self, cause: str, file: str | Path | None = None, place: str | int | None = None) -> None:
        """`place` is a line number, or words such as a key or a row."""
        self.cause, self.file, self.place = cause, file, place
        where = f"line {place}" if isinstance(place, int) else place
        parts = [str(part) for part in (file, where, cause) if part]
        super().__init__(" ".join(line.strip() for line in ": ".join(parts).splitlines()))
