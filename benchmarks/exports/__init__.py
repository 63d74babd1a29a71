"""Checks of the exports by the tools that they are for, each of which runs in an environment of its own."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def ask(python: str, module: str, *arguments: object) -> Any:
    """Runs a module of this package under another Python, and gives the JSON of its last line."""
    command = [python, "-m", f"{__name__}.{module}", "--ask", *map(str, arguments)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2])
    return json.loads(done.stdout.splitlines()[-1])


def check_with_checkout(usage: str, answer: Callable, compare: Callable) -> None:
    """The command line of a check that takes a Python, a project's checkout and output folders."""
    if sys.argv[1:2] == ["--ask"]:
        print(json.dumps(answer(*sys.argv[2:])))
        return
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("checkout", type=Path)
    parser.add_argument("folders", nargs="+", type=Path)
    given = parser.parse_args()
    results = [compare(given.python, given.checkout.resolve(), folder.resolve()) for folder in given.folders]
    sys.exit(not all(results))
