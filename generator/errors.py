"""The one error type for faults that the user can put right, and checks that several commands share."""

import math
from pathlib import Path


class InputError(Exception):
    """Bad input. The command line prints it as one line and exits with status 2."""

    def __init__(self, cause: str, file: str | Path | None = None, place: str | int | None = None) -> None:
        """`place` is a line number, or words such as a key or a row."""
        self.cause, self.file, self.place = cause, file, place
        where = f"line {place}" if isinstance(place, int) else place
        parts = [str(part) for part in (file, where, cause) if part]
        super().__init__(" ".join(line.strip() for line in ": ".join(parts).splitlines()))


def check_seed(seed: object, whole: type = int) -> None:
    """`whole` is the type that counts as a whole number."""
    if not isinstance(seed, whole) or not 0 <= seed < 2**64:  # type: ignore[operator]
        raise InputError(f"must be a whole number from 0 to 2^64 - 1, not {seed!r}", place="seed")


def check_time_limit(seconds: float, option: str) -> None:
    if not 0 < seconds < math.inf:
        raise InputError(f"must be a finite number of seconds above 0, not {seconds:g}", place=option)
