"""Where what is worked out from a data set is kept, since the data set's own folder is often read-only."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("SIMREAL_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "simreal"
