"""What `render` does for `--shift`, and for a model that takes points."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from bridge.exports.pictures import write_depth
from bridge.jobs.model import ModelRequest
from bridge.jobs.output import Output
from bridge.jobs.ownership import SCENE_FOLDER, VIDEO_FOLDER
from bridge.jobs.source import SourceOptions, store_scene
from bridge.loading import find_source, load
from bridge.points import Accumulator, NoPoints, PointProjector, World, shifted
from bridge.points.accumulation import REACH_S
from bridge.points.conditions import stored_files, world_for
from bridge.points.recordings import MADE_BY_MODEL, MODEL_DEPTH, NOT_MEASURED
from bridge.points.shifting import run_into
from bridge.projection import Projector
from bridge.scene import Scene
from bridge.sources.datasets.base import listed
from bridge.sources.footage import names_recorded
from generator.conditions import ConditionSource
from generator.errors import InputError

if TYPE_CHECKING:
    from generator.sampling.video import Generator, Options, Stream

Conditioner = Projector | PointProjector

_DRAFT, _DRAFT_SHIFT = "draft", "draft-shift"
_OWN_PICTURES = ".", VIDEO_FOLDER, "reference"


def check_shift(shift: float | None, source: str | Path, out: str | Path, **footage: str | Path | None) -> None:
    """`footage` has the values of the options that may name the source's own pictures."""
    if not shift:
        return
    scene = find_source(source).resolve()
    if scene == Path(out).expanduser().resolve() / SCENE_FOLDER:
        raise InputError("holds the source, which the shifted drive would replace; choose another folder", out)
    own = [scene.parent / name for name in _OWN_PICTURES] if scene.name == SCENE_FOLDER else []
    for option, value in footage.items():
        if value is not None and (names_recorded(value) or Path(value).expanduser().resolve() in own):
            raise InputError("the recorded pictures were not taken from the shifted path", place=f"--{option}")


def load_shifted(
    output: Output, request: ModelRequest, source: str | Path, options: SourceOptions, shift: float | None
) -> tuple[Scene, World | None]:
    """The scene to film, which is stored in the output, and what the source recorded if the model takes that."""
    with output.timed("scene"):
        recorded = load(source, **options)
        scene, world = shifted(recorded, shift or 0), _world(request, source, options, recorded, shift)
        store_scene(output, scene, options)
        output.add_inputs(stored_files(recorded) if world else ())
    return scene, world


def _world(
    request: ModelRequest, source: str | Path, options: SourceOptions, scene: Scene, shift: float | None
) -> World | None:
    """For a shift of a source with points, `request` changes from the draft that `auto` picked to the one for them."""
    is_open = shift is not None and request.reason is not None and request.model == _DRAFT
    if not (is_open or request.config.denoiser.takes_points):
        return None
    # Other cameras part a scene from its recordings.
    if options.get("rig") is not None and "lidar" in scene.origin.absent:
        scene = load(source, **options | {"rig": None})
    try:
        world = world_for(request.config, scene, source)
    except NoPoints:
        if is_open:
            return None
        raise
    if is_open:
        request.choose(_DRAFT_SHIFT, f"{request.reason}, and the source has {world.kind} to shift")
    return world


def conditions_for(
    output: Output, scene: Scene, world: World | None, model: "Generator", prompt: str | None
) -> Conditioner:
    """Also says in `run.json` what the model is given of the shifted `scene`, and warns of what will look wrong."""
    settings = output.record["settings"]
    shift = settings.get("shift") or 0.0
    output.record |= {"shift_m": shift, "points": world and world.kind}
    if shift and len(hit := run_into(scene)):
        names = listed(list(dict.fromkeys(hit.name)))
        output.warn(f"the shifted ego runs into {names}, first at {scene.time_s[hit.frame[0]]:g} s")
    if world is None:
        if shift:
            output.warn(f"{model.name} takes no points, so only the layout is shifted and the look is made up anew")
        return Projector(scene, model.size, prompt)
    if world.kind == MODEL_DEPTH:
        output.warn(NOT_MEASURED)
    if prompt or settings.get("weather"):
        output.warn("the points keep the recorded light and weather, which the model follows more than its prompt")
    if isinstance(world, Accumulator) and (far := sum(world.gap_s(time_s) > REACH_S for time_s in scene.time_s)):
        output.warn(
            f"{far} of {scene.frames} frames have no points within {REACH_S:g} s, and show the nearest there are"
        )
    return PointProjector(scene, world, model.size, prompt)


def pictures(
    output: Output, scene: Scene, model: "Generator", source: ConditionSource, seed: int, **options: Unpack["Options"]
) -> "Stream[NDArray[np.uint8]]":
    """Each frame's views. If the model makes depth, that is written to the output meanwhile."""
    from generator.sampling.depth import makes_depth, stream_rgbd

    if not makes_depth(model.config):
        with closing(model.stream(source, seed=seed, **options)) as stream:
            yield from (views for frames in stream for views in frames)
        return
    output.record["depth"] = MADE_BY_MODEL
    with closing(stream_rgbd(model, source, seed=seed, **options)) as runs:
        for frame, (views, depth) in enumerate(pair for run in runs for pair in zip(*run, strict=True)):
            write_depth(output.folder / "depth", scene.rig, frame, depth)
            yield views
