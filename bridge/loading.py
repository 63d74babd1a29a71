"""From a SOURCE to a `Scene`: tells the kinds of input apart and applies the options that they share."""

from dataclasses import replace
from pathlib import Path

import scenarios
from bridge.scene import Rig, Scene, load_rig, resample, trim
from bridge.scene.folder import HEADER, read_scene
from bridge.scene.timing import DEFAULT_FPS, check_timing
from bridge.sources.opendrive import read_road_network, vector_map
from bridge.sources.openscenario import read_scenario
from generator.errors import InputError

_LIBRARY = Path(scenarios.__file__).parent


def load(
    source: str | Path,
    *,
    rig: str | Path | Rig | None = None,
    seconds: float | None = None,
    fps: float | None = None,
    map: str | Path | None = None,
    ego: str | None = None,
    weather: str | Path | None = None,
) -> Scene:
    """The scene of a scenario file, a library scenario's name, or a scene or output folder.

    `rig` is a name or a YAML file, `map` an OpenDRIVE file, `ego` an entity's name, and `weather` a YAML file or
    presets such as `night,rain`. A stored scene keeps its own rig and frame rate unless others are given; a scenario
    gets the `nuscenes` rig and 10 frames a second.
    """
    check_timing(fps, seconds)
    chosen_rig = load_rig(rig) if isinstance(rig, str | Path) else rig
    path, map_file = _find(source), None if map is None else Path(map).expanduser()
    if path.is_dir():
        scene = _stored_scene(path, chosen_rig, seconds, fps, map_file, ego)
    elif path.suffix.lower() in (".xosc", ".xml"):
        rate = fps or DEFAULT_FPS
        scene = read_scenario(path, rig=chosen_rig or load_rig(), fps=rate, seconds=seconds, map_file=map_file, ego=ego)
    else:
        raise InputError("is not a kind of source that can be read: give a .xosc file or a scene folder", path)
    if weather is not None:
        scene = replace(scene, weather=tuple((start, sky.edited(weather)) for start, sky in scene.weather))
    return scene


def _find(source: str | Path) -> Path:
    path = Path(source).expanduser()
    library = {file.stem: file for file in sorted(_LIBRARY.glob("*.xosc"))}
    named = library.get(str(source).lower())
    try:
        # The folder is tried first: an output folder may well be called after the scenario that it shows.
        folder = next((place for place in (path, path / "scene") if (place / HEADER).is_file()), None)
        if found := folder or (path if path.is_file() else named):
            return found
        if path.is_dir():
            raise InputError(f"holds neither {HEADER} nor scene/{HEADER}, so it is not a scene", path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from error
    raise InputError(f"no such file or folder, and not a library scenario ({', '.join(library)})", path)


def _stored_scene(
    folder: Path, rig: Rig | None, seconds: float | None, fps: float | None, map_file: Path | None, ego: str | None
) -> Scene:
    scene = read_scene(folder)
    origin = scene.origin
    if ego is not None and ego.casefold() != (origin.ego or "").casefold():
        raise InputError(f"a stored scene keeps its ego ({origin.ego or 'unnamed'}), so it cannot be {ego!r}", folder)
    if fps is not None and fps != scene.fps:
        origin = replace(origin, notes=(f"Resampled from {scene.fps:g} to {fps:g} frames a second.",))
        scene = resample(scene, fps)
    if seconds is not None:
        scene = trim(scene, seconds)
    if map_file is not None:
        origin = replace(origin, files=(*origin.files, map_file))
        scene = replace(scene, map=vector_map(read_road_network(map_file), scene.ego.position))
    return replace(scene, rig=rig or scene.rig, origin=origin)
