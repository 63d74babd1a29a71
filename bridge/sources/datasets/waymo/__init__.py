"""The Waymo Open Dataset."""

from pathlib import Path


def recognises(path: Path) -> bool:
    return False
