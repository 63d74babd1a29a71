"""The first step of every job: its scene."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from bridge.jobs.output import Output
from bridge.loading import load
from bridge.scene import Rig, Scene
from bridge.sources.openscenario import EgoDriver
from bridge.sources.openscenario.variations import Parameters


class SourceOptions(TypedDict, total=False):
    """The keywords of `bridge.load`."""

    scene: str | None
    rig: str | Path | Rig | None
    seconds: float | None
    fps: float | None
    map: str | Path | None
    ego: str | None
    weather: str | Path | None
    parameters: Parameters | None
    ego_driver: EgoDriver
    sim: str
    host: str
    port: int
    timeout: float


def load_into(output: Output, source: str | Path, options: SourceOptions) -> Scene:
    """Loads the scene and stores it in the output."""
    with output.timed("scene"):
        store_scene(output, scene := load(source, **options), options)
    return scene


def store_scene(output: Output, scene: Scene, options: SourceOptions) -> None:
    """With the files that `options` name among its inputs."""
    given = [Path(option) for option in (options.get("rig"), options.get("weather")) if isinstance(option, str | Path)]
    files = (*scene.origin.files, *(path for path in given if path.is_file()))
    output.store(replace(scene, origin=replace(scene.origin, files=files)))
