"""Validated YAML and JSON settings, shipped or the user's own."""

import difflib
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

import sim_configs
from generator.errors import InputError

MAX_CONFIG_BYTES = 1 << 20
_SHIPPED = Path(sim_configs.__file__).parent

ModelT = TypeVar("ModelT", bound=pydantic.BaseModel)


class Config(pydantic.BaseModel):
    """Base of every settings class: immutable, with no unknown keys and no NaN."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"key {key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def shipped_names(kind: str) -> list[str]:
    """Names of the files in `sim_configs/<kind>/`."""
    return sorted(path.stem for path in (_SHIPPED / kind).glob("*.yaml"))


def find_config(kind: str, name_or_path: str | Path) -> Path:
    """The shipped file of that name in `sim_configs/<kind>/` (in any letter case), else the user's file."""
    names = shipped_names(kind)
    if str(name_or_path).lower() in names:
        return _SHIPPED / kind / f"{str(name_or_path).lower()}.yaml"
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return path
    raise InputError(f"{str(name_or_path)!r} is neither a file nor a name in sim_configs/{kind} ({', '.join(names)})")


def read_yaml(path: Path) -> Any:
    """The plain data in a YAML file."""
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"larger than the limit of {MAX_CONFIG_BYTES >> 20} MiB for a settings file", path)
        return yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"not valid YAML: {error.problem}", path, line) from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"not UTF-8 or UTF-16 text ({error.reason})", path, f"byte {error.position}") from error
    except RecursionError as error:
        raise InputError("nested too deeply", path) from error


def validate(model: type[ModelT], data: Any, file: str | Path | None) -> ModelT:
    """`data` as a `model`, or an error that names the first bad key."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        faults = error.errors(include_input=False)
        # A misspelt key is also reported as a missing one; the misspelling is the cause.
        fault = next((f for f in faults if f["type"] == "extra_forbidden"), faults[0])
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            known = [str(f["loc"][-1]) for f in faults if f["type"] == "missing"] + list(model.model_fields)
            close = difflib.get_close_matches(str(fault["loc"][-1]), known, n=1)
            cause = "unknown key" + (f" (did you mean {close[0]!r}?)" if close else "")
        elif fault["type"] == "model_type":
            cause = "expected keys with values"
        raise InputError(cause, file, ".".join(map(str, fault["loc"]))) from None


def read_config(model: type[ModelT], path: Path) -> ModelT:
    """A YAML file as a `model`."""
    return validate(model, read_yaml(path), path)


def overlay(base: Any, changes: Any) -> Any:
    """`changes` laid over `base`: mappings are merged key by key, and anything else is replaced."""
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: overlay(base.get(key), value) for key, value in changes.items()}
    return changes
