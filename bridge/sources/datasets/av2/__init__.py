"""Argoverse 2 sensor logs."""

from pathlib import Path


def recognises(path: Path) -> bool:
    return False
