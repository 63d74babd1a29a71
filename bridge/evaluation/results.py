"""The JSON file of an evaluation."""

import json
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from bridge.jobs.output import log
from generator.errors import InputError
from generator.evaluation.realism import SAMPLES_PER_FEATURE, Score
from generator.files import atomic_file

Result = dict[str, Any]


@contextmanager
def evaluation(kind: str, settings: dict[str, Any], out: str | Path | None, overwrite: bool) -> Iterator[Result]:
    """Yields the result to fill in. The file `out` is checked before the work, and written whole after it."""
    file = None if out is None else Path(out).expanduser()
    if file:
        _check(file, overwrite)
    start = time.perf_counter()
    result: Result = {"command": f"eval {kind}", "settings": json.loads(json.dumps(settings, default=str))}
    result["warnings"] = []
    yield result
    result["versions"] = {"python": platform.python_version(), "simreal": version("simreal")}
    result["timings_s"] = {"total": round(time.perf_counter() - start, 3)}
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(file) as staged:
            staged.write_text(json.dumps(result, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def warn(result: Result, message: str) -> None:
    """Each message is given once."""
    if message not in result["warnings"]:
        log.warning(message)
        result["warnings"].append(message)


def add_scores(result: Result, scores: tuple[Score, Score]) -> None:
    result["scores"] = dict(zip(("image", "video"), map(asdict, scores), strict=True))
    for score in scores:
        counts = f"{score.real:,} real and {score.generated:,} generated samples"
        if score.features is None:
            warn(result, f"there is no {score.metric} of {counts}: it needs two of each")
        elif score.too_few:
            enough = f"{SAMPLES_PER_FEATURE * score.features:,} of each"
            warn(
                result, f"{score.metric} is inflated: it has {counts}, and its {score.features} features need {enough}"
            )


def _check(file: Path, overwrite: bool) -> None:
    try:
        if file.is_dir():
            raise InputError("is a folder; give the name of a JSON file", file)
        if file.exists() and not _is_result(file):
            raise InputError("exists and is not the result of an evaluation; choose another file", file)
        if file.exists() and not overwrite:
            raise InputError("holds an earlier result; pass --overwrite to replace it", file)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", file) from error
    check_writable(file)


def check_writable(file: Path) -> None:
    try:
        with TemporaryFile(dir=next(parent for parent in file.absolute().parents if parent.exists())):
            pass
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", file) from error


def _is_result(file: Path) -> bool:
    try:
        return (
            file.is_file() and file.stat().st_size < 1 << 28 and json.loads(file.read_bytes())["command"][:5] == "eval "
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
