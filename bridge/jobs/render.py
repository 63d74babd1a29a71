"""`simreal render`: a source becomes labelled surround video."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tqdm import tqdm

import generator
from bridge.exports.video import RigVideos
from bridge.jobs.output import Output, log, output_folder
from bridge.jobs.source import SourceOptions, load_into
from bridge.projection import Projector
from bridge.projection.styles import undrawn_objects
from bridge.scene import Scene
from bridge.scene.timing import DEFAULT_FPS
from bridge.sources.footage import RecordedFootage, RigFootage, names_recorded, read_reference_frames
from generator.draft.config import read_parts_config
from generator.settings import ModelConfig, choose_model, find_model, introduction

if TYPE_CHECKING:
    from generator.sampling.video import Generator


def render(
    source: str | Path,
    out: str | Path,
    *,
    model: "str | Path | Generator" = "auto",
    seed: int = 0,
    prompt: str | None = None,
    reference: str | Path | None = None,
    video: str | Path | None = None,
    strength: float | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **options: Unpack[SourceOptions],
) -> dict[str, Any]:
    """Fills the folder `out` and returns its `run.json`. `options` are those of `bridge.load`.

    `model` may be one that `generator.load` has loaded. `reference` is a folder of real first frames, and `video` one
    of videos to restyle to the degree `strength`; both hold files named after the cameras. Either may be
    `"recorded"`, for a data set's own pictures.
    """
    if options.get("fps") is None:
        options["fps"] = DEFAULT_FPS
    settings = {"source": source, "prompt": prompt, "reference": reference, "video": video, "strength": strength}
    with output_folder(out, "render", settings | options, overwrite) as output, ExitStack() as stack:
        # Everything that can be wrong with the input is found before the weights are downloaded or loaded.
        if isinstance(model, str | Path):
            choice = choose_model(model)
            config, reason = find_model(choice.model), choice.reason
        else:
            config, reason = model.config, None
        scene = load_into(output, source, options)
        first_frames, read = None, None
        if reference is not None and names_recorded(reference):
            recorded = RecordedFootage(scene, config.size, 1, "--reference")
            first_frames = recorded.read(0, max(1, min(config.sampling.carried_frames, 3, scene.frames - 1)))
        elif reference is not None:
            first_frames, files = read_reference_frames(Path(reference).expanduser(), scene.rig, config.size)
            output.add_inputs(files)
        if video is not None and names_recorded(video):
            read = RecordedFootage(scene, config.size, scene.frames, "--video").read
        elif video is not None:
            footage = stack.enter_context(RigFootage(Path(video).expanduser(), scene, config.size))
            output.add_inputs(footage.files)
            read = footage.read

        log.info(introduction(config, reason))
        with output.timed("model"):
            loaded = generator.load(choice.model) if isinstance(model, str | Path) else model
        projector = Projector(scene, loaded.size, prompt)
        describe_model(output, loaded, seed)
        for warning in [*loaded.warnings(projector.window(0, 1)), *untold(scene, config, prompt)]:
            output.warn(warning)

        with (
            output.timed("video"),
            RigVideos(output.folder, scene.rig, loaded.size, scene.fps, config.caption) as videos,
            tqdm(desc=f"{scene.frames} frames", unit="step", disable=not progress) as bar,
        ):

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            for frames in loaded.stream(
                projector, seed=seed, reference=first_frames, video=read, strength=strength, progress=advance
            ):
                for views in frames:
                    videos.append(views)
        output.record["prompts"] = _prompt_changes(scene, projector)
    return output.record


def untold(scene: Scene, config: ModelConfig, prompt: str | None) -> Iterator[str]:
    """What the user asked for that this model cannot be told."""
    if names := undrawn_objects(scene):
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        yield f"the model has no class for {listed}: labelled in the scene, but missing from the video"
    if prompt and config.draft_parts:
        stems = read_parts_config(config.draft_parts).text.stems
        yield f"{config.name} reads only the words of a prompt that start with: {', '.join(stems)}"


def describe_model(output: Output, model: "Generator", seed: int) -> None:
    config = model.config
    output.record |= {"model": config.name, "model_note": config.note, "seed": seed, "size": config.size}
    weights = config.model_dump(mode="json", include={"checkpoint", "base", "draft_parts"}, exclude_none=True)
    output.record |= {
        "weights": weights,
        "sampling": config.sampling.model_dump(),
        "device": str(model.denoiser.device),
    }


def _prompt_changes(scene: Scene, projector: Projector) -> dict[str, list[dict[str, Any]]]:
    """For each camera, every prompt with the frame at which it takes over."""
    changes: dict[str, list[dict[str, Any]]] = {camera.name: [] for camera in scene.rig.cameras}
    for frame in range(scene.frames):
        for listed, text in zip(changes.values(), projector.prompts(frame), strict=True):
            if not listed or listed[-1]["text"] != text:
                listed.append({"frame": frame, "text": text})
    return changes
