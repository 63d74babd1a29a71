"""`simreal render`: a source becomes labelled surround video."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tqdm import tqdm

from bridge.exports.video import RigVideos
from bridge.jobs.model import ModelRequest, describe_model
from bridge.jobs.output import Output, output_folder
from bridge.jobs.shift import Conditioner, check_shift, conditions_for, load_shifted, pictures
from bridge.jobs.source import SourceOptions
from bridge.jobs.verify import Verification
from bridge.scene import Scene
from bridge.scene.timing import DEFAULT_FPS
from bridge.sources.footage import RecordedFootage, RigFootage, names_recorded, read_reference_frames
from generator.settings import ModelConfig

if TYPE_CHECKING:
    from bridge.evaluation.adherence import Judge
    from generator.sampling.video import Generator, Options


def render(
    source: str | Path,
    out: str | Path,
    *,
    model: "str | Path | Generator" = "auto",
    preset: str | None = None,
    accelerate: Iterable[str] = (),
    seed: int = 0,
    prompt: str | None = None,
    shift: float | None = None,
    reference: str | Path | None = None,
    video: str | Path | None = None,
    strength: float | None = None,
    verify: bool = False,
    detector: "str | Path | Judge | None" = None,
    min_adherence: float | None = None,
    retries: int = 0,
    verify_every: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **options: Unpack[SourceOptions],
) -> dict[str, Any]:
    """Fills the folder `out` and returns its `run.json`. `options` are those of `bridge.load`.

    `model` may be one that `generator.load` has loaded. `reference` is a folder of real first frames, and `video` one
    of videos to restyle to the degree `strength`; both hold files named after the cameras. Either may be
    `"recorded"`, for a data set's own pictures. With `verify`, `detector` judges the video. A clip that scores less
    than `min_adherence` is flagged, and made again with up to `retries` other seeds. `shift` moves the ego that
    many metres to its left.
    """
    if options.get("fps") is None:
        options["fps"] = DEFAULT_FPS
    settings = {"source": source, "prompt": prompt, "reference": reference, "video": video, "strength": strength}
    settings["shift"] = shift
    check_shift(shift, source, out, reference=reference, video=video)
    check = Verification(verify, detector, min_adherence, retries, verify_every)
    with output_folder(out, "render", settings | options, overwrite) as output, ExitStack() as stack:
        # Everything that can be wrong with the input is found before the weights are downloaded or loaded.
        request = ModelRequest(model, preset, accelerate)
        scene, world = load_shifted(output, request, source, options, shift)
        footage = partial(_footage, stack, output, scene, request.config, reference, video)
        opened = [footage()]
        request.introduce()
        with output.timed("model"):
            judge = check.loaded_judge() if check else None
            loaded = request.load()
        projector = conditions_for(output, scene, world, loaded, prompt)
        describe_model(output, loaded, seed, scene, projector.window(0, 1), prompt)
        output.label(scene, loaded.size)

        def film(seed: int) -> None:
            # Videos are read forwards only, so a further attempt opens them again.
            given = opened.pop() if opened else footage()
            write_videos(output, scene, loaded, projector, seed, given | {"strength": strength}, progress)

        if judge:
            check.run(output, judge, film, seed, progress)
        else:
            film(seed)
        output.record["prompts"] = prompt_changes(scene, projector)
    return output.record


def _footage(
    stack: ExitStack,
    output: Output,
    scene: Scene,
    config: ModelConfig,
    reference: str | Path | None,
    video: str | Path | None,
) -> "Options":
    """The real pictures that generation starts from."""
    given: Options = {}
    if reference is not None and names_recorded(reference):
        recorded = RecordedFootage(scene, config.size, 1, "--reference")
        given["reference"] = recorded.read(0, max(1, min(config.sampling.carried_frames, 3, scene.frames - 1)))
    elif reference is not None:
        given["reference"], files = read_reference_frames(Path(reference).expanduser(), scene.rig, config.size)
        output.add_inputs(files)
    if video is not None and names_recorded(video):
        given["video"] = RecordedFootage(scene, config.size, scene.frames, "--video").read
    elif video is not None:
        footage = stack.enter_context(RigFootage(Path(video).expanduser(), scene, config.size))
        output.add_inputs(footage.files)
        given["video"] = footage.read
    return given


def write_videos(
    output: Output, scene: Scene, model: "Generator", source: Conditioner, seed: int, given: "Options", progress: bool
) -> None:
    with (
        output.timed("video"),
        RigVideos(output.folder, scene.rig, model.size, scene.fps, model.config.caption) as videos,
        tqdm(desc=f"{scene.frames} frames", unit="step", disable=not progress) as bar,
    ):

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        with closing(pictures(output, scene, model, source, seed, **given | {"progress": advance})) as made:
            for views in made:
                videos.append(views)


def prompt_changes(scene: Scene, projector: Conditioner) -> dict[str, list[dict[str, Any]]]:
    """For each camera, every prompt with the frame at which it takes over."""
    changes: dict[str, list[dict[str, Any]]] = {camera.name: [] for camera in scene.rig.cameras}
    for frame in range(scene.frames):
        for listed, text in zip(changes.values(), projector.prompts(frame), strict=True):
            if not listed or listed[-1]["text"] != text:
                listed.append({"frame": frame, "text": text})
    return changes
