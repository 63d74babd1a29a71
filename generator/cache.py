"""Where results that can be worked out again are kept: what was read from a data set, and compiled code."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("SIMREAL_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "simreal"
