"""A run's folder: claiming it, and leaving a model in it."""

import json
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout
from torch import nn

from generator.checkpoints import write_weights
from generator.config import Config
from generator.draft.config import parts_config_file
from generator.errors import InputError
from generator.files import SCRATCH_PREFIX, atomic_file, atomic_folder, check_output_folder
from generator.settings import MODEL_FILE
from generator.training.monitor import CURVES, PREVIEWS
from generator.training.networks import Networks
from generator.training.reading import DENOISER_FILE, PARTS_FILE
from generator.training.recipe import Recipe
from generator.training.run_settings import RunSettings

CHECKPOINTS = "checkpoints"
_MARKER, _UNREADABLE = "recipe.json", "unreadable.json"
_PARTS_SIZES = parts_config_file(Path(PARTS_FILE)).name
_RUN_FILES = (CHECKPOINTS, CURVES, PREVIEWS, _UNREADABLE, MODEL_FILE, DENOISER_FILE, PARTS_FILE, _PARTS_SIZES)
_log = logging.getLogger("simreal")


def check_folder(folder: Path) -> None:
    check_output_folder(folder, _MARKER, overwrite=True)


@contextmanager
def claimed(folder: Path, recipe: RunSettings, overwrite: bool, owned: Collection[str] = ()) -> Iterator[None]:
    """Keeps other runs out of the folder, which is new, emptied of an earlier run, or ready to resume."""
    lock = FileLock(folder / f"{SCRATCH_PREFIX}lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError("another run is training in it", folder) from None
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", folder) from error
    try:
        if overwrite or not (folder / _MARKER).exists():
            with atomic_folder(folder, _MARKER, overwrite, (*_RUN_FILES, *owned)) as staged:
                (staged / _MARKER).touch()
        _write_text(folder / _MARKER, recipe.model_dump_json(indent=1))
        (folder / CHECKPOINTS).mkdir(exist_ok=True)
        # A run that was killed while saving has left a file as large as a checkpoint.
        for pattern in (f"{SCRATCH_PREFIX}partial-*", ".tmp??????"):
            for leftover in (folder / CHECKPOINTS).glob(pattern):
                leftover.unlink()
        yield
    finally:
        lock.release()


def export(recipe: Recipe, networks: Networks, folder: Path) -> None:
    """Half-precision weights and the files that describe them. `model.yaml` comes last."""
    files = {"checkpoint": Path(DENOISER_FILE)}
    _write_half(networks.denoiser, folder / DENOISER_FILE)
    if networks.draft_parts:
        files["draft_parts"] = Path(PARTS_FILE)
        _write_half(networks.draft_parts, folder / PARTS_FILE)
        write_yaml(networks.draft_parts.config, folder / _PARTS_SIZES)
    write_yaml(recipe.model.model_copy(update=files), folder / MODEL_FILE)


def report_unreadable(pictures: dict[str, str], folder: Path) -> None:
    if pictures:
        _write_text(folder / _UNREADABLE, json.dumps(pictures, indent=1, sort_keys=True))
        _log.warning("unreadable pictures skipped: %d, listed in %s", len(pictures), folder / _UNREADABLE)


def _write_half(module: nn.Module, path: Path) -> None:
    tensors = {key: x.half() if x.is_floating_point() else x for key, x in module.state_dict().items()}
    if overflowed := [key for key, x in tensors.items() if not x.isfinite().all()]:
        raise FloatingPointError(f"the trained weight {overflowed[0]} does not fit in float16")
    write_weights(path, tensors, durable=True)


def write_yaml(config: Config, path: Path) -> None:
    data = config.model_dump(mode="json", exclude_none=True)
    _write_text(path, yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=120))


def _write_text(path: Path, text: str) -> None:
    with atomic_file(path) as staged:
        staged.write_text(text, encoding="utf-8")
