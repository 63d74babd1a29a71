"""`simreal ask`: an answer about a recorded scene, or the view that a request names."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.jobs.output import RUN_FILE, log, output_folder
from bridge.loading import load
from bridge.points.shifting import MAX_SHIFT_M
from bridge.scene import Poses, Scene
from bridge.scene.poses import Floats
from bridge.sources.datasets.base import listed
from bridge.understanding.questions import DESCRIBE
from bridge.understanding.recorded import Recorded
from bridge.understanding.records import MAX_TEXT, without_markers
from bridge.understanding.requests import EXAMPLES, Request, read_request
from bridge.understanding.target import target_scene
from bridge.understanding.trajectories import FUTURE_S, PAST_S, ego_path, from_written, seen_from, trajectory_question
from generator.errors import InputError, check_seed
from generator.files import check_output_folder
from generator.understanding import DEFAULT_FOLDER
from generator.understanding.config import read_assistant_config
from generator.understanding.poses import read_poses

if TYPE_CHECKING:
    from generator.sampling.video import Generator
    from generator.understanding.assistant import Assistant


def ask(
    source: str | Path,
    question: str,
    out: str | Path | None = None,
    *,
    assistant: "str | Path | Assistant" = DEFAULT_FOLDER,
    at: float | None = None,
    camera: str | None = None,
    model: "str | Path | Generator | None" = None,
    seed: int = 0,
    scene: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """The `answer` and its `confidence`, and the `time_s` and `views` that were read. `at` defaults to the end.

    For a request, the answer describes the scene and `target` is the ego's new pose; with `out`, `model` generates
    the view from there. `assistant` may be one that `load_assistant` has loaded.
    """
    check_seed(seed)
    request = _request(question := without_markers(question), out, model, camera)
    recorded = _recorded(source, scene, assistant)
    frame, views = _frame(recorded, at), _views(recorded.scene, question, camera)
    questions = [DESCRIBE if request else question]
    if request and request.later_s:
        questions.append(trajectory_question(_past(recorded.scene, frame, source)))
    if out is not None:
        _check_output(Path(out).expanduser(), recorded.scene, overwrite)
    # Imported here because transformers takes seconds to load, and bad input should not wait for that.
    from bridge.understanding.imagining import imagine
    from generator.understanding.assistant import Example, load_assistant

    loaded = load_assistant(assistant) if isinstance(assistant, str | Path) else assistant
    log.info(": ".join(filter(None, [f"Assistant on {loaded.config.language_model}", loaded.config.note])))
    gaussians = recorded.gaussians(frame, views, loaded.config)
    answer, *predicted = loaded.answer([Example(gaussians, text) for text in questions])
    if not answer.finished:
        log.warning("the answer did not end by itself, and is cut off")
    reply: dict[str, Any] = {"question": question, "answer": answer.text, "confidence": round(answer.confidence, 3)}
    reply |= {"time_s": float(recorded.scene.time_s[frame]), "views": views, "gaussians": recorded.kind}
    if request:
        target = target_scene(recorded.scene, frame, request, _path(predicted[0].text) if predicted else None)
        reply["target"] = asdict(request) | _pose(seen_from(recorded.scene.ego[frame : frame + 1], target.ego[-1:]))
    if request and out is not None:
        settings = {"source": source, "at": at, "scene": scene, "shift": request.left_m}
        with output_folder(out, "ask", settings, overwrite) as output:
            output.record["ask"], told = reply, Example(gaussians, DESCRIBE, answer.text)
            imagine(output, target, partial(recorded.world, frame), loaded, told, model, seed, progress)
    return reply


def _request(question: str, out: object, model: object, camera: str | None) -> Request | None:
    if not 0 < len(question) <= MAX_TEXT:
        raise InputError(f"must have 1 to {MAX_TEXT:,} characters", place="question")
    request = read_request(question)
    if request is None and out is not None:
        raise InputError(f"this is a question, and only a request makes a view: {EXAMPLES}", place="--out")
    if model is not None and out is None:
        raise InputError("is the generator, which needs --out; the one that answers is --assistant", place="--model")
    if request and camera:
        raise InputError("a request is for all cameras", place="--camera")
    if request and request.later_s > FUTURE_S[-1]:
        raise InputError(f"a trajectory reaches {FUTURE_S[-1]:g} s ahead, not {request.later_s:g}", place="question")
    if request and abs(request.left_m) > MAX_SHIFT_M:
        raise InputError(f"a shift reaches {MAX_SHIFT_M:g} m, not {abs(request.left_m):g}", place="question")
    return request


def _recorded(source: str | Path, name: str | None, assistant: object) -> Recorded:
    """If the assistant is missing too, one error says both."""
    scene, faults = load(source, scene=name), []
    try:
        recorded = Recorded(scene, source)
    except InputError as error:
        faults.append(error)
    try:
        if isinstance(assistant, str | Path):
            read_assistant_config(Path(assistant).expanduser())
    except InputError as error:
        faults.append(error)
    if faults:
        raise faults[0] if len(faults) == 1 else type(faults[0])(". Also, ".join(map(str, faults)))
    return recorded


def _check_output(out: Path, scene: Scene, overwrite: bool) -> None:
    if any(file.resolve().is_relative_to(out.resolve()) for file in scene.origin.files):
        raise InputError("holds the source, which the result would replace; choose another folder", out)
    check_output_folder(out, RUN_FILE, overwrite)


def _frame(recorded: Recorded, at: float | None) -> int:
    """The nearest that was recorded."""
    time_s = recorded.scene.time_s
    if at is not None and not 0 <= at <= time_s[-1] + 1 / recorded.scene.fps:
        raise InputError(f"must be from 0 to {time_s[-1]:g} seconds, not {at:g}", place="--at")
    return int(recorded.frames[-1 if at is None else np.abs(time_s[recorded.frames] - at).argmin()])


def _views(scene: Scene, question: str, camera: str | None) -> list[str]:
    """That camera, or those that the question names as <NAME>, or all."""
    names = [one.name for one in scene.rig.cameras]
    if camera is None:
        return [name for name in names if f"<{name}>".casefold() in question.casefold()] or names
    if chosen := [name for name in names if name.casefold() == camera.casefold()]:
        return chosen
    raise InputError(f"{camera!r} is not one of {listed(names)}", place="--camera")


def _past(scene: Scene, frame: int, source: str | Path) -> Floats:
    if (past := ego_path(scene, frame, PAST_S)) is None:
        cause = f"a prediction needs the ego's last {-PAST_S[0]:g} s, but there are {scene.time_s[frame]:g} s"
        raise InputError(f"{cause} before this frame", source)
    return past


def _path(text: str) -> Poses:
    rows = read_poses(text)
    if len(rows) != len(FUTURE_S) or not np.allclose(np.linalg.norm(rows[:, 3:], axis=1), 1, atol=0.1):
        cause = f"answered {text[:200]!r} instead of {len(FUTURE_S)} poses; train it longer on the task `trajectory`"
        raise InputError(cause, place="assistant")
    rows[0] = 0, 0, 0, 0, 0, 0, 1
    return from_written(rows)


def _pose(pose: Poses) -> dict[str, list[float]]:
    return {
        "position": (pose.position[0].round(3) + 0.0).tolist(),
        "rotation": (pose.rotation[0].round(5) + 0.0).tolist(),
    }
