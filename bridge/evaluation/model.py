"""`simreal eval model`: a model continues real clips, and its frames are compared with the real ones."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from bridge.evaluation.protocols import PROTOCOLS, SIZE, Protocol
from bridge.evaluation.recordings import Recording, recorded, repeats_pictures, scenes_of
from bridge.evaluation.results import Result, add_scores, evaluation, warn
from bridge.jobs.counts import check_counts
from bridge.jobs.model import ModelRequest
from bridge.projection import Projector
from bridge.scene.timing import DEFAULT_FPS, check_timing
from bridge.sources.datasets import Dataset, open_dataset
from generator.errors import InputError
from generator.evaluation.backbones import INCEPTION, Backbone, Pictures, load_backbones
from generator.evaluation.realism import FeatureSet, compare

if TYPE_CHECKING:
    from generator.sampling.video import Generator

_CONDITIONS = ("boxes", "map", "calibration", "poses")


def evaluate_model(
    data: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    model: "str | Path | Generator" = "auto",
    preset: str | None = None,
    accelerate: Iterable[str] = (),
    protocol: str = "paper",
    split: str = "val",
    clips: int | None = None,
    frames: int | None = None,
    references: int | None = None,
    images: int | None = None,
    video_frames: int | None = None,
    fps: float = DEFAULT_FPS,
    seed: int = 0,
    backbone: str | Backbone = INCEPTION,
    video_backbone: str | Backbone | None = None,
    inception_weights: str | Path | None = None,
    i3d_weights: str | Path | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Result:
    """FID and FVD of a model on one or more data sets. The result is also written to the JSON file `out`, if given.

    `protocol` is `paper` or `reference`; `clips` to `video_frames` replace its numbers.
    """
    plan = _plan(protocol, clips=clips, frames=frames, references=references, images=images, video_frames=video_frames)
    check_timing(fps, None)
    check_counts(seed=(seed, 0))
    paths = [data] if isinstance(data, str | Path) else list(data)
    settings = {"data": paths, "split": split, "protocol": protocol, **asdict(plan), "fps": fps, "seed": seed}
    with evaluation("model", settings | {"size": SIZE}, out, overwrite) as result:
        request = ModelRequest(model, preset, accelerate)
        random = np.random.default_rng(seed)
        scenes = _scenes(paths, split)
        scenes = [scenes[index] for index in random.permutation(len(scenes))]
        backbones = load_backbones(backbone, video_backbone, inception_weights, i3d_weights)
        real, generated = (FeatureSet(*backbones, plan.video_frames) for _ in range(2))
        request.introduce()
        result |= {"model": request.config.name, "clips": [], "skipped": []}
        # The weights are loaded once there is a clip to give them.
        loaded = cache(request.load)

        with tqdm(total=min(plan.clips, len(scenes)), unit="clip", disable=not progress) as bar:
            for tried, (path, dataset, name) in enumerate(scenes):
                if (left := min(plan.clips - len(result["clips"]), len(scenes) - tried)) == 0:
                    break
                bar.total = bar.n + left
                try:
                    recording, truth = _real_clip(dataset, name, plan, fps)
                except InputError as error:
                    result["skipped"].append({"data": path, "scene": name, "cause": str(error)})
                    continue
                clip_seed = int(random.integers(2**63))
                made = _generate(loaded(), recording, truth, plan, clip_seed, result)
                quota = None if plan.images is None else -(-(plan.images - real.pictures.count) // left)
                chosen = np.zeros(made.shape[:2], bool)
                chosen.flat[random.permutation(chosen.size)[:quota]] = True
                for view, rows in enumerate(chosen.T):
                    real.add(truth[plan.references :, view], np.flatnonzero(rows).tolist())
                    generated.add(made[:, view], np.flatnonzero(rows).tolist())
                result["clips"].append({"data": path, "scene": name, "views": made.shape[1], "seed": clip_seed})
                bar.update()
        _report_shortfall(result, plan)
        result |= {"preset": loaded().preset, "accelerate": list(loaded().accelerate)}
        result["sampling"] = loaded().config.sampling.model_dump()
        add_scores(result, compare(real, generated))
    return result


def _plan(protocol: str, **changes: int | None) -> Protocol:
    if protocol.lower() not in PROTOCOLS:
        raise InputError(f"{protocol!r} is not one of {', '.join(PROTOCOLS)}", place="--protocol")
    least = {"references": 0, "clips": 1}
    check_counts(**{name: (value, least.get(name, 2)) for name, value in changes.items()})
    plan = replace(PROTOCOLS[protocol.lower()], **{name: value for name, value in changes.items() if value is not None})
    if plan.video_frames > plan.frames:
        raise InputError(f"{plan.frames} frames are fewer than --video-frames, {plan.video_frames}", place="--frames")
    return plan


def _scenes(paths: list[str | Path], split: str) -> list[tuple[str, Dataset, str]]:
    if not paths:
        raise InputError("give at least one data set", place="data")
    # A data set that is named twice counts once.
    datasets = [(path, open_dataset(path)) for path in {Path(p).expanduser().resolve(): p for p in paths}.values()]
    return list(chain(*([(str(path), one, name) for name in scenes_of(one, split, path)] for path, one in datasets)))


def _real_clip(dataset: Dataset, name: str, plan: Protocol, fps: float) -> tuple[Recording, Pictures]:
    length = plan.references + plan.frames
    recording = recorded(dataset, name, fps, (length - 0.5) / fps)
    if (whole := len(recording.whole_frames)) < length:
        raise InputError(f"only {whole} of the first {length} frames at {fps:g} fps have a picture from every camera")
    return recording, recording.read(range(length), SIZE)


def _generate(
    model: "Generator", recording: Recording, truth: Pictures, plan: Protocol, seed: int, result: Result
) -> Pictures:
    """The frames after the references, at `SIZE`."""
    from generator.sampling.resizing import resize_frames

    projector = Projector(recording.scene, model.size)
    for warning in model.warnings(projector.window(0, 1)):
        warn(result, warning)
    if absent := [part for part in _CONDITIONS if part in recording.scene.origin.absent]:
        warn(result, f"some clips have no {', '.join(absent)}: the model gets blanks or stand-ins for them")
    if repeats_pictures(recording.pictures):
        warn(result, "some real clips repeat pictures, since their cameras are slower than --fps")
    first = truth[: plan.references]
    if plan.references and model.size != SIZE:
        first = recording.read(range(plan.references), model.size)
    made = model.generate(projector, seed, reference=first if plan.references else None)
    return resize_frames(made[plan.references :], SIZE)


def _report_shortfall(result: Result, plan: Protocol) -> None:
    if skipped := result["skipped"]:
        first = "{scene} of {data}: {cause}".format(**skipped[0])
        if not result["clips"]:
            raise InputError(f"no scene of the {len(skipped):,} gives a clip. The first is {first}")
        warn(result, f"scenes left out: {len(skipped):,}. The first is {first}")
    if (count := len(result["clips"])) < plan.clips:
        warn(result, f"the data gives {count:,} of the {plan.clips:,} clips asked for")
