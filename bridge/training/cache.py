"""Small JSON files in the user's cache, which several processes may share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bridge.scene import digests
from generator.config import Config, ModelT
from generator.errors import InputError
from generator.files import atomic_file


def digest(*values: object) -> str:
    return digests.digest(*values)[:24]


def load(kind: type[ModelT], file: Path) -> ModelT | None:
    """None for a file that is missing or damaged, which is then made again."""
    try:
        return kind.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        return None


def store(content: Config, file: Path) -> None:
    with _writing(file), atomic_file(file) as staged:
        staged.write_text(content.model_dump_json(indent=1), encoding="utf-8")


@contextmanager
def claimed(file: Path, wait: bool) -> Iterator[bool]:
    """Whether this process now holds the lock `file`. It is let go also if the process is killed."""
    lock = FileLock(file)
    with _writing(file):
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            held = False
        else:
            held = True
    try:
        yield held
    finally:
        lock.release()


@contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror}); set SIMREAL_CACHE to another folder", file) from error
