"""The `simreal` command: argument parsing and printing only."""

from bridge.cli.app import main

__all__ = ["main"]
