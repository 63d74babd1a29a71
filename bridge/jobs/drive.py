"""`simreal drive`: an agent drives through a source, seeing generated frames."""

from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tqdm import tqdm

from bridge.jobs.model import ModelRequest, describe_model
from bridge.jobs.output import SCENE_FOLDER, Output, log, output_folder
from bridge.jobs.source import SourceOptions
from bridge.loop.agents.files import config_file
from bridge.loop.agents.pilot import AGENT_TIMEOUT_S, Pilot
from bridge.loop.agents.protocol import Needs
from bridge.loop.control import AgentError
from bridge.loop.episode import Episode, Observer, briefing_for, is_preview
from bridge.loop.live import LiveView
from bridge.loop.opening import open_simulator
from bridge.loop.pictures import PREVIEW, ModelImager
from bridge.loop.rates import steps_per_frame
from bridge.loop.recording import Recorder
from bridge.loop.simulator import Simulator
from bridge.loop.stored import StoredRun, lasting
from bridge.scene.folder import read_scene
from bridge.scene.timing import DEFAULT_FPS, frame_count
from bridge.sources.carla.connection import SimulatorError
from generator.errors import InputError, check_seed

if TYPE_CHECKING:
    from generator.sampling.video import Generator

_PREVIEW_CAPTION = "shaded preview, made by no model"
_FILE_OPTIONS = ("rig", "weather")
_MODEL_OPTIONS = ("model", "preset", "accelerate", "seed", "prompt")
_RUN_OPTIONS = (*_MODEL_OPTIONS, "source", "fps", "control_hz", "stop_on_collision", "agent_config")


def drive(
    source: str | Path,
    out: str | Path,
    *,
    agent: Any = None,
    replay: bool = False,
    live: bool = False,
    live_port: int = 0,
    model: "str | Path | Generator | None" = None,
    preset: str | None = None,
    accelerate: Iterable[str] = (),
    seed: int | None = None,
    prompt: str | None = None,
    control_hz: float | None = None,
    agent_config: str | Path | None = None,
    agent_timeout: float = AGENT_TIMEOUT_S,
    stop_on_collision: bool = False,
    observers: Iterable[Observer] = (),
    overwrite: bool = False,
    progress: bool = False,
    **options: Unpack[SourceOptions],
) -> dict[str, Any]:
    """Fills the folder `out` and returns its `run.json`, with `score.json` as `score`. `options` are `bridge.load`'s.

    `agent` is a file, an example's name, a function or an object. If it fails, the run so far is stored and AgentError
    raised. With `replay`, `source` is an earlier result, whose controls drive and whose settings are the defaults.
    `model` is `preview`, what `generator.load` takes or what it gives; it defaults to `auto`, and `seed` to 0.
    `live` serves a page on loopback, whose address is printed; with no agent and no replay, its keyboard drives.
    """
    by_keyboard = live and agent is None and not replay
    if (agent is None) != replay and not by_keyboard:
        cause = "give either an agent (--agent FILE.py, or route_follower or pixel_brake) or --replay"
        raise InputError(f"{cause}, with a stored run; with neither, --live lets the keyboard drive")
    if live_port and not live:
        raise InputError("applies only with --live", place="--live-port")
    given: dict[str, Any] = {"model": model, "preset": preset, "accelerate": accelerate or None, "seed": seed}
    given |= {"prompt": prompt, "control_hz": control_hz, **options}
    given = {name: value for name, value in given.items() if value is not None}
    given |= {"stop_on_collision": True} if stop_on_collision else {}
    stored = StoredRun(Path(source).expanduser()) if replay else None
    settings: dict[str, Any] = {"source": source, "model": "auto", "seed": 0, "fps": DEFAULT_FPS}
    settings |= stored.settings if stored else {}
    settings |= given | ({"agent_config": agent_config} if agent_config is not None else {})
    _check(settings)
    request = _model_request(settings)
    agent, observers = (stored.agent, [*observers, stored.agent.observe]) if stored else (agent, observers)

    view = LiveView(Path(settings["source"]).name, by_keyboard=by_keyboard, port=live_port) if live else None
    if view:
        agent, observers = view.keyboard or agent, [*observers, view]
    pilot = Pilot(agent, agent_timeout)
    with (
        view or nullcontext(),
        output_folder(out, "drive", lasting(settings), overwrite) as output,
        pilot,
    ):
        played = {name: value for name, value in settings.items() if name not in _RUN_OPTIONS}
        with output.timed("scene"):
            simulator = open_simulator(settings["source"], **({"rig": stored.rig} if stored else {}) | played)
        with closing(simulator):
            if stored:
                stored.check_inputs(simulator.origin.files)
            failure = _drive(output, simulator, pilot, request, settings, observers, progress)
        name = str(pilot.file) if pilot.file else getattr(agent, "__qualname__", type(agent).__qualname__)
        output.record |= {"agent": name, "agent_error": str(failure) if isinstance(failure, AgentError) else None}
        named = [Path(settings[key]).expanduser() for key in _FILE_OPTIONS if isinstance(settings.get(key), str | Path)]
        named += [config_file(settings["agent_config"])] if "agent_config" in settings else []
        output.add_inputs([*pilot.files, *(path for path in named if path.is_file())])
        if stored:
            output.record |= {"agent": str(stored.agent.file), "same_score": stored.agrees(output.record["score"])}
    if failure:
        raise type(failure)(f"{failure}; the run so far is in {out}") from failure.__cause__
    return output.record


def _check(settings: dict[str, Any]) -> None:
    """All that can be found wrong before an agent or a model is loaded."""
    steps_per_frame(settings["fps"], settings.get("control_hz"))
    check_seed(settings["seed"])
    if settings.get("ego_driver", "none") != "none":
        raise InputError("does not apply, since the agent drives the ego", place="ego_driver")
    if "agent_config" in settings:
        config_file(settings["agent_config"])
        settings["agent_config"] = Path(settings["agent_config"]).expanduser().absolute()


def _model_request(settings: dict[str, Any]) -> ModelRequest | None:
    """None for the preview. Settles `auto` in `settings`, so that a replay has the same model."""
    if is_preview(settings["model"]):
        for name in ("prompt", "preset", "accelerate"):
            if settings.get(name):
                raise InputError(f"the preview reads no {name}", place=name)
        return None
    request = ModelRequest(settings["model"], settings.get("preset"), settings.get("accelerate", ()))
    request.introduce()
    settings["model"] = request.model
    return request


def _drive(
    output: Output,
    simulator: Simulator,
    pilot: Pilot,
    request: ModelRequest | None,
    settings: dict[str, Any],
    observers: Iterable[Observer],
    progress: bool,
) -> AgentError | SimulatorError | None:
    """Runs and stores the episode, and returns how the agent or CARLA failed, if one did."""
    failure: AgentError | SimulatorError | None
    needs, failure = _briefed(pilot, simulator, settings), None
    with output.timed("model"):
        episode = Episode(
            simulator,
            request.load() if request else PREVIEW,
            rig=needs.rig,
            fps=settings["fps"],
            control_hz=settings.get("control_hz", needs.control_hz),
            **{name: settings[name] for name in ("seconds", "prompt", "stop_on_collision") if name in settings},
        )
    loaded = None if isinstance(episode.model, str | Path) else episode.model
    caption = loaded.config.caption if loaded else _PREVIEW_CAPTION
    expected = frame_count(float(simulator.course.rehearsal.time_s[-1]) + 1 / episode.fps, episode.control_hz)
    with output.timed("loop"), Recorder(output.folder, episode, caption) as recorder:
        episode.observers += [recorder, *observers]
        step = episode.reset(settings["seed"])
        _describe(output, episode, settings)
        with tqdm(total=expected, desc="driving", unit="step", disable=not progress) as bar:
            while episode.ending is None:
                try:
                    action = pilot.act(step.observation)
                except (AgentError, InputError) as error:
                    failure = _failed(error, f"at {step.observation.time_s:g} s")
                    episode.end(str(failure))
                    break
                try:
                    step = episode.step(action)
                except SimulatorError as error:
                    episode.end(str(failure := error))
                bar.update()
    try:
        pilot.close()
    except (AgentError, InputError) as error:
        failure = failure or _failed(error, "in close()")
    output.report(simulator.origin)
    output.label(read_scene(output.folder / SCENE_FOLDER), episode.imager.size, scenery=loaded is None)
    for remark in (*needs.warnings, *_remarks(episode)):
        output.warn(remark)
    output.timings |= {"agent": round(pilot.busy_s, 3), "pictures": round(episode.imaging_s, 3)}
    output.record |= {"fps": episode.fps, "control_hz": episode.control_hz, "frames": recorder.journal.frames}
    output.record |= {"prompts": recorder.prompts if loaded else None, "score": episode.score()}
    return failure


def _briefed(pilot: Pilot, simulator: Simulator, settings: dict[str, Any]) -> Needs:
    config = settings.get("agent_config")
    try:
        pilot.load(settings["seed"])
        needs = pilot.reset(briefing_for(simulator.course, settings["fps"], settings["seed"], config))
    except AgentError as error:
        raise _failed(error, "before the run") from error.__cause__
    if needs.rig and "rig" in settings:
        raise InputError("the agent brings its own cameras, so --rig cannot be given", pilot.file)
    return needs


def _failed(error: Exception, when: str) -> AgentError:
    """Logs the agent's traceback, if it came from another process."""
    for line in "".join(getattr(error, "__notes__", ())).splitlines():
        log.info(line)
    failure = AgentError(f"the agent failed {when}: {error}")
    failure.__cause__ = error.__cause__
    return failure


def _describe(output: Output, episode: Episode, settings: dict[str, Any]) -> None:
    if isinstance(episode.model, str | Path):
        output.record |= {"model": PREVIEW, "seed": settings["seed"], "size": episode.imager.size}
        return
    assert isinstance(episode.imager, ModelImager)
    output.record["points"] = episode.world and episode.world.kind
    if episode.world:
        from bridge.points.conditions import stored_files
        from bridge.points.recordings import MODEL_DEPTH, NOT_MEASURED

        output.add_inputs(stored_files(episode.course.rehearsal))
        if episode.world.kind == MODEL_DEPTH:
            output.warn(NOT_MEASURED)
    scene, first = episode.course.rehearsal, episode.imager.conditions
    describe_model(output, episode.model, settings["seed"], scene, first, settings.get("prompt"))


def _remarks(episode: Episode) -> Iterator[str]:
    score = episode.score()
    if episode.was_clipped:
        yield "the agent gave a throttle or brake outside 0 to 1, or a steer outside -1 to 1, which was clipped"
    if score["red_lights"] is None:
        yield "red lights are not scored, since no road network gives their stop lines; --map names one"
    if score["off_road"] is None:
        yield "leaving the road is not scored, since the source has no map"
