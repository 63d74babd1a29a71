"""A batch's options: checked before any job starts, and in a form that tells whether they have changed."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any, get_args

from bridge.batch.sources import absolute
from bridge.jobs.convert import check_format
from bridge.jobs.formats import Format
from bridge.jobs.output import file_hash
from bridge.jobs.verify import Verification
from bridge.loading import load
from bridge.loop.agents.files import config_file, find_agent
from bridge.loop.agents.pilot import AGENT_TIMEOUT_S, check_timeout
from bridge.loop.rates import steps_per_frame
from bridge.scene import Weather, load_rig
from bridge.scene.timing import DEFAULT_FPS, check_timing
from bridge.sources.footage import names_recorded
from bridge.sources.openscenario import EgoDriver
from generator.config import find_config, shipped_names
from generator.draft.config import parts_config_file
from generator.errors import InputError, check_seed
from generator.settings import ModelConfig, Preset, read_accelerations, read_preset

MAX_JOBS = 100_000

_SOURCE_DEFAULTS = {
    name: parameter.default
    for name, parameter in signature(load).parameters.items()
    if name not in ("source", "scene", "rig", "weather", "parameters")
}
_SPEED_DEFAULTS = {"preset": None, "accelerate": ()}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "convert": {"to": Format.SCENE, "skip_flagged": False, **_SOURCE_DEFAULTS},
    "render": {
        **dict.fromkeys(("prompt", "reference", "video", "strength", "shift")),
        **_SPEED_DEFAULTS,
        **asdict(Verification()),
        **_SOURCE_DEFAULTS,
    },
    "drive": {
        **_SPEED_DEFAULTS,
        **dict.fromkeys(("agent", "agent_config", "prompt", "control_hz")),
        **{"agent_timeout": AGENT_TIMEOUT_S, "stop_on_collision": False},
        **{name: default for name, default in _SOURCE_DEFAULTS.items() if name != "ego_driver"},
    },
}
_CHOICES = {"ego_driver": get_args(EgoDriver), "sim": ("builtin", "carla")}
_FOOTAGE = ("reference", "video")
_NO_EFFECT_ON_RESULTS = ("host", "port", "timeout", "agent_timeout")


@dataclass(frozen=True, slots=True)
class Variant:
    """One combination of the lists that every source is crossed with."""

    weather: str | None
    seed: int | None
    rig: str | None
    label: str
    """What it adds to a folder's name."""
    contents: tuple[str, ...]
    """Hashes of its weather and rig files."""

    def options(self) -> dict[str, Any]:
        chosen = {"weather": self.weather, "seed": self.seed, "rig": self.rig}
        return {name: value for name, value in chosen.items() if value is not None}


def checked_options(command: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Only those that differ from their defaults, so that an option of a later release changes no job's settings."""
    if command not in _DEFAULTS:
        raise InputError(f"{command!r} is not one of {', '.join(_DEFAULTS)}", place="command")
    defaults = _DEFAULTS[command]
    if unknown := options.keys() - defaults.keys():
        raise InputError(f"is not an option of batch {command}", place=min(unknown))
    chosen = {name: value for name, value in options.items() if value != defaults[name]}
    if (preset := read_preset(chosen.pop("preset", Preset.EXACT))) != Preset.EXACT:
        chosen["preset"] = preset
    if accelerate := read_accelerations(chosen.pop("accelerate", ())):
        chosen["accelerate"] = list(accelerate)
    if Verification.among(chosen).detector is not None:
        if not isinstance(chosen["detector"], str | Path):
            raise InputError("a batch needs a name or a file, which each worker can load", place="detector")
        chosen["detector"] = _choices("detectors", [[chosen["detector"]]])[0][0]
    check_timing(chosen.get("fps"), chosen.get("seconds"))
    check_format(chosen.get("to", Format.SCENE), chosen.get("skip_flagged", False))
    for name in _CHOICES.keys() & chosen.keys():
        if chosen[name] not in _CHOICES[name]:
            raise InputError(f"{chosen[name]!r} is not one of {', '.join(_CHOICES[name])}", place=name)
    for name in _paths(chosen):
        if not (path := absolute(chosen[name])).exists():
            raise InputError("no such file or folder", chosen[name])
        chosen[name] = str(path)
    if command == "drive":
        if not isinstance(chosen.get("agent"), str | Path):
            raise InputError("a batch needs a file or an example's name, which each worker can load", place="agent")
        chosen["agent"] = str(absolute(find_agent(chosen["agent"])))
        if "agent_config" in chosen:
            file = config_file(chosen["agent_config"])
            more = str(chosen["agent_config"]).split("+")[str(file).count("+") + 1 :]
            chosen["agent_config"] = "+".join([str(absolute(file)), *more])
        check_timeout(chosen.get("agent_timeout", AGENT_TIMEOUT_S))
        steps_per_frame(chosen.get("fps", DEFAULT_FPS), chosen.get("control_hz"))
    return chosen


def _paths(options: Mapping[str, Any]) -> list[str]:
    """Those of the options that name a file or folder."""
    footage = [name for name in _FOOTAGE if name in options and not names_recorded(options[name])]
    return footage + ["map"] * ("map" in options)


def shared_settings(options: Mapping[str, Any], model: ModelConfig | None) -> dict[str, Any]:
    """What decides every job's result, apart from the files that the job itself lists as its inputs."""
    settings = {name: value for name, value in options.items() if name not in _NO_EFFECT_ON_RESULTS}
    settings |= {f"{name}_files": _contents(Path(options[name])) for name in _paths(options) if name != "map"}
    if "agent_config" in options:
        settings["agent_config_files"] = _contents(config_file(options["agent_config"]))
    if "detector" in options:
        settings["detector_file"] = file_hash(find_config("detectors", options["detector"]))
    if model is not None:
        unused = {"note", "trained"} | (set() if "preset" in options else {"fast"})
        fields = model.model_dump(exclude_defaults=True, exclude=unused)
        if model.draft_parts:
            fields["draft_parts_config"] = parts_config_file(model.draft_parts)
        fields |= {key: _contents(value) for key, value in fields.items() if isinstance(value, Path)}
        settings["model"] = _hash_of(fields)
    return settings


def cross(weathers: Sequence[str | Path], seeds: Sequence[int], rigs: Sequence[str | Path]) -> list[Variant]:
    """An empty list leaves that setting to the source."""
    if max(len(weathers), 1) * max(len(seeds), 1) * max(len(rigs), 1) > MAX_JOBS:
        raise too_many_jobs()
    for seed in seeds:
        check_seed(seed)
    for weather in weathers:
        Weather().edited(weather)
    for rig in rigs:
        load_rig(rig)
    skies = [[sky] if Path(sky).is_file() else [name.strip() for name in str(sky).split(",")] for sky in weathers]
    lists = (
        _choices("weather", skies),
        list[int | None](dict.fromkeys(seeds)) or [None],
        _choices("rigs", ([rig] for rig in rigs)),
    )
    return [
        Variant(sky[0], seed, rig[0], sky[1] + rig[1] + ("" if seed is None else f"_seed-{seed}"), sky[2] + rig[2])
        for sky, seed, rig in product(*lists)
    ]


def too_many_jobs() -> InputError:
    return InputError(f"the sources, weathers, seeds and rigs make more jobs than the limit of {MAX_JOBS}")


def file_name(text: str, most_bytes: int) -> str:
    """The user's text as part of a name that is safe on any file system and in any shell."""
    return re.sub(r"[^\w.+-]", "_", text).encode()[:most_bytes].decode(errors="ignore").strip(".-") or "_"


def _choices(kind: str, values: Iterable[Sequence[str | Path]]) -> list[tuple[str | None, str, tuple[str, ...]]]:
    """Each distinct value as a worker in any folder can use it, with its label and the hashes of its files."""
    shipped, choices = shipped_names(kind), []
    for names in values:
        files = [find_config(kind, name) for name in names]
        value = ",".join(str(name).lower() if str(name).lower() in shipped else str(absolute(name)) for name in names)
        label = "_" + file_name("+".join(file.stem for file in files), 40)
        choices.append((value, label, tuple(map(file_hash, files))))
    return [*dict.fromkeys(choices)] or [(None, "", ())]


def _contents(path: Path) -> str:
    """A folder may hold many gigabytes, so it goes by its files' names and sizes."""
    if path.is_dir():
        return _hash_of({str(p.relative_to(path)): p.stat().st_size for p in path.rglob("*") if p.is_file()})
    if not path.is_file():
        raise InputError("does not exist, but the model needs it", path)
    return file_hash(path)


def _hash_of(data: object) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
