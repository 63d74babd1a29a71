"""`simreal check`: what a source holds and what rendering it would take, with no model and nothing written."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from bridge.jobs.source import SourceOptions
from bridge.loading import find_source, is_scenario_file, load
from bridge.projection.popping import Pop, pops_in_view
from bridge.projection.styles import undrawn_objects
from bridge.scene import Scene
from bridge.scene.timing import DEFAULT_FPS
from bridge.sources.openscenario import unsupported_elements
from bridge.sources.openscenario.variations import first_case
from generator.errors import InputError
from generator.sampling.windows import denoising_steps, plan_windows
from generator.settings import ModelConfig, find_model, read_preset

_AUTO_MODELS = ("unimlvg", "draft")
"""Telling which of them `auto` means would take longer than all the rest."""


@dataclass(frozen=True)
class Entity:
    name: str
    category: str
    size: tuple[float, ...]
    """Length, width and height, when it first appears."""
    first_s: float
    last_s: float
    is_ego: bool


@dataclass(frozen=True)
class Work:
    """Of rendering with one model."""

    model: str
    size: tuple[int, int]
    windows: int
    """0 for a model that works frame by frame."""
    steps: int
    """Of denoising, over all windows: the total of `render`'s progress bar."""


@dataclass(frozen=True)
class Findings:
    """If there are `unsupported` elements, the source cannot be played and all after them is empty."""

    source: Path
    cases: int
    """Of a variation file. The rest is about the first."""
    unsupported: tuple[InputError, ...] = ()
    frames: int = 0
    fps: float = DEFAULT_FPS
    cameras: int = 0
    entities: tuple[Entity, ...] = ()
    repairs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    no_class: tuple[str, ...] = ()
    """Objects that are labelled, but that no model can be told of."""
    lights: int = 0
    """Traffic lights with a state, which no model can be told either."""
    pops: tuple[Pop, ...] = ()
    work: tuple[Work, ...] = ()

    @property
    def seconds(self) -> float:
        return self.frames / self.fps


def check(
    source: str | Path, *, model: str | Path = "auto", preset: str = "exact", **options: Unpack[SourceOptions]
) -> Findings:
    """`options` are those of `bridge.load`. Of `model`, only the settings file is read."""
    models = _AUTO_MODELS if str(model).lower() == "auto" else [model]
    configs = [find_model(name).with_preset(read_preset(preset)) for name in models]
    path = played = find_source(source)
    case = first_case(path, options.get("parameters")) if is_scenario_file(path) else None
    cases = case.cases if case else 1
    if options.get("fps") is None:
        options["fps"] = DEFAULT_FPS
    if case:
        played, options["parameters"] = case.scenario, case.parameters
    try:
        scene = load(played, **options)
    except InputError as error:
        # Loading stops at the first fault, and only then is the file read again for them all.
        if case:
            given = options.get("map")
            map_file = None if given is None else Path(given).expanduser()
            faults = unsupported_elements(played, map_file=map_file, parameters=case.parameters)
            if str(error) in map(str, faults):
                return Findings(path, cases, tuple(faults))
        raise
    return Findings(
        path,
        cases,
        frames=scene.frames,
        fps=scene.fps,
        cameras=len(scene.rig.cameras),
        entities=_entities(scene),
        repairs=scene.origin.repairs,
        notes=scene.origin.notes,
        no_class=tuple(undrawn_objects(scene)),
        lights=len(set(scene.lights.track)),
        # In a recorded drive, boxes come and go as objects are hidden and seen again.
        pops=() if scene.captures else tuple(pops_in_view(scene)),
        work=tuple(_work(scene.frames, config) for config in configs),
    )


def _entities(scene: Scene) -> tuple[Entity, ...]:
    boxes, first, last = scene.boxes, dict[str, int](), dict[str, int]()
    for row, track in enumerate(boxes.track):
        first.setdefault(track, row)
        last[track] = row
    return tuple(
        Entity(
            boxes.name[row] or track,
            boxes.category[row],
            tuple(boxes.size[row].tolist()),
            float(scene.time_s[boxes.frame[row]]),
            float(scene.time_s[boxes.frame[last[track]]]),
            bool(boxes.is_ego[row]),
        )
        for track, row in first.items()
    )


def _work(frames: int, config: ModelConfig) -> Work:
    windows = 0 if config.sampling.sampler == "queue" else len(plan_windows(frames, 0, config.sampling))
    return Work(config.name, config.size, windows, denoising_steps(frames, config.sampling))
