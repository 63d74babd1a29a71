"""From a recipe's files and the command line's changes to the plain data that `Recipe` validates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from generator.config import find_config, overlay, read_yaml, shipped_names
from generator.errors import InputError
from generator.settings import DRAFT_MODELS, find_model

DENOISER_FILE, PARTS_FILE = "denoiser.safetensors", "parts.safetensors"
CHECKPOINT_STARTS = ("checkpoint", "layout_only")
Data = dict[str, Any]


def recipe_data(path: Path, changes: Sequence[str], kind: str = "training") -> Data:
    """Each change is KEY=VALUE, with dots between nested keys and the value in YAML."""
    data = _read(path, (), kind)
    for change in changes:
        data = _changed(data, _anchored(_parse(change), Path.cwd()), "--set")
    if isinstance(data.get("data"), dict):
        _drop_unwanted_data(data)
        for name, config in data["data"].items():
            if isinstance(config, dict) and config.get("path", "") is None:
                advice = f"pass --set data.{name}.path=FOLDER, or --set data.{name}=null to go without it"
                raise InputError(f"is not set; {advice}", path, f"data.{name}.path")
    if isinstance(data.get("model"), dict):
        _complete_model(data, path)
    return data


def _read(path: Path, extended_by: tuple[Path, ...], kind: str) -> Data:
    if path.resolve() in extended_by:
        raise InputError("the files extend each other in a circle", path, "extends")
    if not isinstance(data := read_yaml(path), dict):
        raise InputError("expected keys with values", path)
    folder = path.absolute().parent
    data = _anchored(data, folder)
    if "extends" not in data:
        return data
    name = str(data.pop("extends") or "")
    try:
        parent = find_config(kind, name if name.lower() in shipped_names(kind) else folder / Path(name).expanduser())
    except InputError:
        raise InputError(
            f"{name!r} is neither a file nor one of {', '.join(shipped_names(kind))}", path, "extends"
        ) from None
    base = _read(parent, (*extended_by, path.resolve()), kind)
    if isinstance(base.get("model"), dict):
        base["model"].pop("name", None)
    return _changed(base, data, path)


def _parse(change: str) -> Data:
    key, equals, text = change.partition("=")
    if not (equals and all(parts := key.strip().split("."))):
        raise InputError(f"{change!r} is not KEY=VALUE", "--set")
    try:
        # A folder's name is taken as typed, even if it is a number or has a colon or # in it.
        is_path = parts[-1] in ("path", "cache", "base", "checkpoint", "extends") and text != "null" and text[:1] != "{"
        value: Any = text if is_path else yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        raise InputError(f"{text!r} is not valid YAML", "--set", key) from None
    for part in reversed(parts):
        value = {part: value}
    return value


def _changed(base: Any, changes: Any, origin: str | Path, key: str = "") -> Any:
    """Like `overlay`, but a mapping laid over a list changes the items of those names or numbers; null removes one."""
    if isinstance(changes, dict) and isinstance(base, dict):
        return base | {k: _changed(base.get(k), value, origin, f"{key}{k}.") for k, value in changes.items()}
    if not (isinstance(changes, dict) and isinstance(base, list) and all(isinstance(item, dict) for item in base)):
        return changes
    names, items = [str(item.get("name", number)) for number, item in enumerate(base)], list(base)
    for name, value in changes.items():
        if str(name) not in names:
            raise InputError(f"has no {name!r}, only {', '.join(names)}", origin, key.rstrip("."))
        number = names.index(str(name))
        items[number] = _changed(items[number], value, origin, f"{key}{name}.")
    return [item for item in items if item is not None]


def _anchored(data: Data, folder: Path) -> Data:
    """With its relative paths starting from `folder`."""
    model, sets = data.get("model"), data["data"].values() if isinstance(data.get("data"), dict) else ()
    places = [(data, "cache"), *((model, key) for key in ("checkpoint", "base", "draft_parts"))]
    places += [(config, "path") for config in sets]
    for config, key in places:
        if isinstance(config, dict) and isinstance(config.get(key), str):
            config[key] = folder / Path(config[key]).expanduser()
    for config in sets:
        # Otherwise it is a name on the hub.
        if (
            isinstance(config, dict)
            and (name := config.get("captioner"))
            and (local := folder / Path(str(name)).expanduser()).is_dir()
        ):
            config["captioner"] = str(local)
    if isinstance(model, dict) and "extends" in model:
        name = str(model["extends"])
        if name.lower() not in ("auto", *DRAFT_MODELS, *shipped_names("models")):
            model["extends"] = folder / Path(name).expanduser()
    return data


def _drop_unwanted_data(data: Data) -> None:
    """A data set that is null leaves the stages' mixes too."""
    unwanted = [name for name, config in data["data"].items() if config is None]
    data["data"] = {name: config for name, config in data["data"].items() if name not in unwanted}
    for stage in data["stages"] if isinstance(data.get("stages"), list) else ():
        if isinstance(stage, dict) and isinstance(mix := stage.get("data"), list | dict):
            kept = [name for name in mix if name not in unwanted]
            if mix and not kept:
                advice = f"remove it too with --set stages.{stage.get('name')}=null"
                raise InputError(f"none of its data sets is left; {advice}", place=f"stages.{stage.get('name')}")
            stage["data"] = kept if isinstance(mix, list) else {name: mix[name] for name in kept}


def _complete_model(data: Data, path: Path) -> None:
    """Lays `model` over the one that it extends, and names the files of whatever starts without one."""
    model = {"name": path.stem} | data["model"]
    if "extends" in model:
        try:
            model = overlay(find_model(str(model.pop("extends"))).model_dump(), model)
        except InputError as error:
            raise InputError(str(error), path, "model.extends") from None
    if data.setdefault("start", "checkpoint" if "checkpoint" in model else "scratch") not in CHECKPOINT_STARTS:
        model["checkpoint"] = DENOISER_FILE
    if data.get("parts"):
        model["draft_parts"] = PARTS_FILE
    data["model"] = model
