"""`simreal record` and `bridge.attach`: a live CARLA world becomes a scene folder."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bridge.jobs.output import SCENE_FOLDER, Output, added_to, log, output_folder
from bridge.scene import Rig, load_rig
from bridge.scene.folder import read_scene
from bridge.scene.frames import check_size
from bridge.scene.timing import DEFAULT_FPS, check_timing, frame_count
from bridge.sources.carla.autopilot import Autopilot, ManagerSettings
from bridge.sources.carla.connection import (
    HOST,
    MANAGER_PORT,
    PORT,
    TIMEOUT_S,
    SimulatorError,
    check_port,
    connect,
    simulator_calls,
)
from bridge.sources.carla.hook import Hook
from bridge.sources.carla.images import Images, image_file, saved_views
from bridge.sources.carla.owner import Owner, step_for
from bridge.sources.carla.signals import held_signals
from bridge.sources.carla.take import IMAGE_FOLDER, MAP_FILE, TAKE_PREFIX, Take, unfinished_takes, write_take
from bridge.sources.carla.traffic import MAX_TRAFFIC, as_carla_makes_it, spawn_cameras, spawn_traffic
from generator.errors import InputError

REFERENCE_FOLDER = "reference"


@contextmanager
def attach(
    client: Any,
    out: str | Path | None = None,
    *,
    ego: str | int | None = None,
    rig: str | Path | Rig | None = None,
    map: str | Path | None = None,
    fps: float = DEFAULT_FPS,
    timeout: float = TIMEOUT_S,
    overwrite: bool = False,
) -> Iterator[Hook]:
    """Hooks into the world of a `carla.Client`, without ticking it or changing it.

        with bridge.attach(client, "out/drive") as hook:
            tick = hook.read(world.tick())

    With `out`, the ticks are also stored there as a scene at `fps`, however the block ends.
    """
    check_timing(fps, None)
    name = None if ego is None else str(ego)
    hook = Hook(client, ego=name, rig=_rig(rig), map_file=_path(map), timeout_s=timeout)
    if out is None:
        with hook:
            yield hook
        return
    settings = {"ego": ego, "rig": rig, "map": map, "fps": fps}
    with _stored(out, settings, overwrite, partial(Take, fps=fps, seconds=None)) as (take, _), hook:
        hook.listener = partial(take.add, hook)
        try:
            yield hook
        finally:
            hook.catch_up()


def record(
    out: str | Path,
    *,
    host: str = HOST,
    port: int = PORT,
    timeout: float = TIMEOUT_S,
    tick: bool = False,
    traffic: int = 0,
    seed: int = 0,
    tm_port: int = MANAGER_PORT,
    save_images: bool = False,
    rig: str | Path | Rig | None = None,
    seconds: float | None = None,
    fps: float | None = None,
    map: str | Path | None = None,
    ego: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """Records until `seconds` have passed, the ego or the world is gone, or a signal comes; returns `run.json`.

    With `tick` it owns the world and puts it back afterwards. Whatever goes wrong, the frames so far are stored.
    """
    settings = {"host": host, "port": port, "timeout": timeout, "tick": tick, "traffic": traffic, "tm_port": tm_port}
    settings |= {"save_images": save_images, "rig": rig, "seconds": seconds, "fps": fps, "map": map, "ego": ego}
    check_timing(fps, seconds)
    _check_options(tick, traffic, tm_port, seed, save_images and rig is not None)
    fps, chosen_rig = fps or DEFAULT_FPS, _rig(rig)
    check_size((seconds or 0) * fps, 0)
    if save_images and chosen_rig:
        chosen_rig = as_carla_makes_it(chosen_rig)
    new_take = partial(Take, fps=fps, seconds=seconds, whole_ticks=save_images)
    # The scene is finished before the simulator is cleaned up, since that may be slow or fail.
    with (
        held_signals() as stopped,
        ExitStack() as cleanup,
        _stored(out, settings, overwrite, new_take) as (take, output),
    ):
        client = connect(host, port, timeout, stopped)
        if save_images:
            _check_rendering(client)
        owner = cleanup.enter_context(Owner(client, step_for(fps))) if tick else None
        advance = owner.tick if owner else None
        if owner and traffic:
            vehicles, left_over = spawn_traffic(owner, traffic, seed, ego)
            if left_over:
                output.warn(f"the town had no free spawn point for {left_over} of the vehicles")
            autopilot = Autopilot(ManagerSettings(host, port, timeout, tm_port, seed), vehicles)
            owner.at_exit("stop the traffic manager", autopilot.stop)
            advance, output.record["seed"] = autopilot.tick, seed
        hook = Hook(
            client, ego=ego, rig=chosen_rig, map_file=_path(map), timeout_s=timeout, advance=advance, stopped=stopped
        )
        with hook, ExitStack() as stack:
            log.info(f"Attached to {hook.observer.town} at {host}:{port}; waiting for the ego.")
            images = stack.enter_context(Images(take.folder / IMAGE_FOLDER)) if save_images else None
            sensors = _sensor_finder(hook, owner, chosen_rig)
            total = frame_count(seconds, fps) if seconds else None
            bar = stack.enter_context(tqdm(total=total, unit="frame", leave=False, disable=None if progress else True))
            for labelled in images.joined(hook, sensors) if images else hook:
                frame = take.add(hook, labelled)
                if images:
                    images.decide(labelled.source_frame, frame)
                if frame == 0:
                    bar.clear()
                    log.info(f"Recording {hook.origin.ego} from frame {labelled.source_frame}; Ctrl-C ends it.")
                bar.update(take.journal.frames - bar.n)
                if take.sampler.is_done:
                    break
    if save_images:
        _film_images(Path(out).expanduser(), output.record, progress)
    return output.record


def _rig(rig: str | Path | Rig | None) -> Rig | None:
    return load_rig(rig) if isinstance(rig, str | Path) else rig


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _check_options(tick: bool, traffic: int, tm_port: int, seed: int, needs_cameras: bool) -> None:
    check_port(tm_port, "tm-port")
    if not 0 <= traffic <= MAX_TRAFFIC:
        raise InputError(f"traffic must be from 0 to {MAX_TRAFFIC} vehicles, not {traffic}")
    if not 0 <= seed < 2**64:
        raise InputError(f"seed must be from 0 to 2**64 - 1, not {seed}")
    if traffic and not tick:
        raise InputError("--traffic needs --tick: a passive recording spawns nothing")
    if needs_cameras and not tick:
        raise InputError(
            "--save-images with --rig needs --tick to mount its cameras; without --rig the ego's are saved"
        )


def _check_rendering(client: Any) -> None:
    with simulator_calls("reporting its settings"):
        if client.get_world().get_settings().no_rendering_mode:
            raise InputError("CARLA's rendering is off (no_rendering_mode), so --save-images would get no images")


def _sensor_finder(hook: Hook, owner: Owner | None, rig: Rig | None) -> Callable[[], dict[str, Any]]:
    """Gives the ego's own cameras. An owner mounts the rig's if one was chosen or the ego has none."""
    mounted: dict[str, Any] = {}

    def sensors() -> dict[str, Any]:
        observer = hook.observer
        if owner and observer.ego and not mounted and not observer.cameras.sensors:
            mounted.update(spawn_cameras(owner, rig or load_rig(), observer.cast.bodies[observer.ego.id]))
        return mounted or observer.cameras.sensors

    return sensors


@contextmanager
def _stored(
    out: str | Path, settings: dict[str, Any], overwrite: bool, new_take: Callable[[Path], Take]
) -> Iterator[tuple[Take, Output]]:
    """Stores the take's frames as the result even if the block fails, and then lets the failure through."""
    target, failure = Path(out).expanduser(), None
    is_new = not target.exists()
    with output_folder(target, "record", settings, overwrite, (IMAGE_FOLDER, REFERENCE_FOLDER, MAP_FILE)) as output:
        output.add_inputs(file for key in ("rig", "map") if (file := Path(str(settings[key])).expanduser()).is_file())
        for unfinished in unfinished_takes(target):
            output.warn(f"an unfinished recording is left as it is; `simreal convert {unfinished} -o DIR` recovers it")
        # Outside the staged result, which a failure deletes.
        target.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=TAKE_PREFIX, dir=target))
        try:
            with new_take(folder) as take:
                yield take, output
        except BaseException as error:
            failure = error
        if take.hook is None:
            shutil.rmtree(folder)
            if is_new:
                with suppress(OSError):
                    target.rmdir()
            raise failure or SimulatorError("nothing was recorded: it ended before a tick with the ego in it")
        _finish(take, take.hook, output, failure)
    shutil.rmtree(folder)
    if isinstance(failure, SimulatorError):
        kept = f"the {output.record['frames']} frames so far are a valid scene in {target}"
        raise type(failure)(f"{failure}; {kept}") from failure
    if failure:
        log.warning(f"the {output.record['frames']} frames so far are a valid scene in {target}")
        raise failure


def _finish(take: Take, hook: Hook, output: Output, failure: BaseException | None) -> None:
    with output.timed("scene"):
        header = write_take(take.folder, output.folder / SCENE_FOLDER, hook.observer.network)
    ending = "complete" if take.sampler.is_done else hook.ending or "complete"
    ending = (str(failure) or type(failure).__name__) if failure else ending
    output.record |= {"fps": header["fps"], "frames": header["frames"], "town": hook.observer.town, "ended": ending}
    output.report(hook.origin)
    shutil.copy(take.folder / MAP_FILE, output.folder)
    if output.record["settings"].get("save_images"):
        _keep_images(
            take.folder / IMAGE_FOLDER, [camera["name"] for camera in header["cameras"]], header["frames"], output
        )


def _keep_images(folder: Path, cameras: list[str], frames: int, output: Output) -> None:
    """Moves the images into the result, with those of frame 0 again as reference frames, and lists the gaps."""
    missing = {name: [i for i in range(frames) if not image_file(folder, name, i).is_file()] for name in cameras}
    output.record["missing_images"] = {name: gaps for name, gaps in missing.items() if gaps}
    if not folder.is_dir():
        output.warn("no images were saved: the ego had no RGB camera; with --tick the rig's are mounted")
        return
    if count := sum(map(len, missing.values())):
        output.warn(
            f"{count} of {frames * len(cameras)} images never came; run.json lists them, and all labels are kept"
        )
    if all(gaps[:1] != [0] for gaps in missing.values()):
        (output.folder / REFERENCE_FOLDER).mkdir()
        for name in cameras:
            shutil.copy(image_file(folder, name, 0), output.folder / REFERENCE_FOLDER / f"{name}.png")
    else:
        output.warn("there are no reference frames: not every camera sent an image of frame 0")
    folder.rename(output.folder / IMAGE_FOLDER)


def _film_images(out: Path, record: dict[str, Any], progress: bool) -> None:
    """Adds the images to a finished result as videos, which play side by side with a render's or a preview's."""
    # Imported here because the drawing code is slow to load.
    from bridge.exports.video import RigVideos
    from bridge.labels import write_labels
    from bridge.projection.projector import DEFAULT_SIZE

    if not (out / IMAGE_FOLDER).is_dir():
        return
    scene = read_scene(out / SCENE_FOLDER)
    log.info(f"The recording is stored in {out}; making videos of its images.")
    with added_to(out) as output:
        with RigVideos(output.folder, scene.rig, DEFAULT_SIZE, scene.fps, "CARLA's own frames") as videos:
            for frame in tqdm(range(scene.frames), unit="frame", leave=False, disable=None if progress else True):
                videos.append(saved_views(out / IMAGE_FOLDER, scene.rig, frame, DEFAULT_SIZE))
        write_labels(scene, output.folder, DEFAULT_SIZE)
        output.record["size"] = DEFAULT_SIZE
    record |= output.record
