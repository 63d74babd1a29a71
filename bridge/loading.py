"""From a SOURCE to a `Scene`: tells the kinds of input apart and applies the options that they share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from bridge.library import library_files
from bridge.scene import Rig, Scene, load_rig
from bridge.scene.folder import EGO_FILE, HEADER, read_scene
from bridge.scene.timing import DEFAULT_FPS, check_timing
from bridge.sources.carla.connection import HOST, PORT, TIMEOUT_S
from bridge.sources.carla.log import read_log
from bridge.sources.carla.log_format import is_log_file
from bridge.sources.carla.playback import play_in_carla
from bridge.sources.carla.take import recover, unfinished_takes
from bridge.sources.datasets import dataset_kind, open_dataset
from bridge.sources.datasets.base import choose_scene, retimed
from bridge.sources.datasets.folders import walk
from bridge.sources.datasets.nuscenes import is_version
from bridge.sources.datasets.videos import MAX_DEPTH
from bridge.sources.opendrive import read_road_network, vector_map
from bridge.sources.openscenario import EgoDriver, read_scenario
from bridge.sources.openscenario.variations import Parameters, only_case
from generator.errors import InputError

SCENARIO_SUFFIXES, LOG_SUFFIXES = (".xosc", ".xml"), (".log", ".rec")


def load(
    source: str | Path,
    *,
    scene: str | None = None,
    rig: str | Path | Rig | None = None,
    seconds: float | None = None,
    fps: float | None = None,
    map: str | Path | None = None,
    ego: str | None = None,
    weather: str | Path | None = None,
    parameters: Parameters | None = None,
    ego_driver: EgoDriver = "none",
    sim: str = "builtin",
    host: str = HOST,
    port: int = PORT,
    timeout: float = TIMEOUT_S,
) -> Scene:
    """The scene of a scenario file, a library scenario's name, a CARLA log, a scene or output folder, or a data set.

    `scene` names one of a data set's scenes, and is needed only if it has several.
    `rig` is a name or a YAML file, `map` an OpenDRIVE file, `ego` an entity's name, and `weather` a YAML file or
    presets such as `night,rain`. A stored scene keeps its own rig and frame rate unless others are given; a scenario
    gets the `nuscenes` rig and 10 frames a second. With `sim="carla"` it is played in the CARLA at `host` and `port`.
    `parameters` override a scenario's own, and `ego_driver="follow"` drives an ego that it leaves to a driver.
    """
    check_timing(fps, seconds)
    chosen_rig = load_rig(rig) if isinstance(rig, str | Path) else rig
    path, map_file = find_source(source), None if map is None else Path(map).expanduser()
    is_scenario = is_scenario_file(path)
    if sim not in ("builtin", "carla"):
        raise InputError(f"{sim!r} is not one of builtin, carla", place="sim")
    if sim == "carla" and not is_scenario:
        raise InputError("is not a scenario, and --sim carla plays only those", path)
    if (parameters or ego_driver != "none") and not is_scenario:
        raise InputError("is not a scenario, and --set and --ego-driver apply only to those", path)
    is_recorded = is_dataset_source(path)
    if scene is not None and not is_recorded:
        raise InputError("is not a data set, and --scene applies only to those", path)
    if is_recorded:
        dataset = open_dataset(path)
        name = choose_scene(dataset, scene, path)
        found = dataset.read(name, seconds=seconds) if fps is None else dataset.read(name, fps, seconds)
        found = _refitted(found, path, chosen_rig, map_file, ego)
    elif path.is_dir():
        found = _refitted(_stored_scene(path, seconds, fps), path, chosen_rig, map_file, ego)
    elif is_scenario or path.suffix.lower() in LOG_SUFFIXES:
        read: Callable[..., Scene] = read_scenario if is_scenario else read_log
        if sim == "carla":
            read = partial(play_in_carla, host=host, port=port, timeout_s=timeout)
        if is_scenario:
            read = partial(_play_case, partial(read, ego_driver=ego_driver), parameters)
        rate = fps or DEFAULT_FPS
        found = read(path, rig=chosen_rig or load_rig(), fps=rate, seconds=seconds, map_file=map_file, ego=ego)
    else:
        raise InputError(
            "is not a kind of source that can be read: give a .xosc file, a CARLA .log, a scene folder or a data set",
            path,
        )
    if weather is not None:
        found = replace(found, weather=tuple((start, sky.edited(weather)) for start, sky in found.weather))
    return found


def is_scene_folder(path: Path) -> bool:
    return (path / HEADER).is_file() and not is_version(path)


def is_dataset_source(path: Path) -> bool:
    """Whether what `find_source` found is a data set's folder or file."""
    if path.is_dir():
        return not is_scene_folder(path) and not unfinished_takes(path)
    return path.suffix.lower() not in (*SCENARIO_SUFFIXES, *LOG_SUFFIXES) and bool(dataset_kind(path))


def is_scenario_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in SCENARIO_SUFFIXES


def _play_case(read: Callable[..., Scene], parameters: Parameters | None, path: Path, **options: object) -> Scene:
    """`path` is a scenario, or a variation file with one case."""
    case = only_case(path, parameters)
    scene = read(case.scenario, parameters=case.parameters, **options)
    return replace(scene, origin=replace(scene.origin, files=tuple(dict.fromkeys((path, *scene.origin.files)))))


def find_source(source: str | Path) -> Path:
    """The file, the scene folder or the data set that a SOURCE names."""
    path = Path(source).expanduser()
    library = library_files()
    named = library.get(str(source).lower())
    try:
        # The folder is tried first: an output folder may well be called after the scenario that it shows.
        folder = next((place for place in (path, path / "scene") if is_scene_folder(place)), None)
        if found := folder or (path if path.is_file() or unfinished_takes(path) else named):
            return found
        if (kind := dataset_kind(path)) and not (kind in ("videos", "opendwm") and holds_other_sources(path)):
            return path
        if path.is_dir():
            cause = f"holds neither {HEADER} nor scene/{HEADER}, so it is not a scene; nor is it laid out as a data set"
            raise InputError(cause, path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from error
    raise InputError(f"no such file or folder, and not a library scenario ({', '.join(library)})", path)


def holds_other_sources(folder: Path) -> bool:
    """Scenarios, CARLA logs or stored scenes. Videos or packages beside them were made from those: no data set."""
    # The scenes below nuScenes' tables are part of that data set.
    places = walk(folder, MAX_DEPTH, is_leaf=lambda names: "sample_data.json" in names)
    files = (place / name for place, names in places for name in names)
    return any(
        file.name == EGO_FILE
        or file.suffix.lower() == ".xosc"
        or (file.suffix.lower() in LOG_SUFFIXES and is_log_file(file))
        for file in files
    )


def _stored_scene(folder: Path, seconds: float | None, fps: float | None) -> Scene:
    scene = read_scene(folder) if (folder / HEADER).is_file() else recover(unfinished_takes(folder))
    return retimed(scene, fps, seconds)


def _refitted(scene: Scene, path: Path, rig: Rig | None, map_file: Path | None, ego: str | None) -> Scene:
    """A scene that was stored or recorded, with the user's map and cameras, and a note of what it lacks."""
    origin = scene.origin
    if ego is not None and ego.casefold() != (origin.ego or "").casefold():
        raise InputError(f"a stored scene keeps its ego ({origin.ego or 'unnamed'}), so it cannot be {ego!r}", path)
    if map_file is not None:
        absent = tuple(part for part in origin.absent if part != "map")
        origin = replace(origin, files=(*origin.files, map_file), absent=absent)
        scene = replace(scene, map=vector_map(read_road_network(map_file), scene.ego.position), origin=origin)
    lacking = [part for part in origin.absent if not (rig and part == "calibration")]
    notes = [f"Absent from the source: {', '.join(lacking)}."] if lacking else []
    if "calibration" in lacking:
        notes.append("Stand-in cameras take the place of the calibration; --rig gives your own.")
    if rig:
        return scene.noted(*notes).with_rig(rig)
    if scene.captures and 0 < (count := scene.captures.has_picture.sum()) < (total := scene.captures.pictures.size):
        notes.append(f"There is a real picture for {count:,} of the {total:,} views of all frames.")
    return scene.noted(*notes)
