"""`simreal eval presets`: what `fast` saves and changes against `exact`, on one scene with one seed."""

import gc
import math
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import cv2
import numpy as np
from tqdm import tqdm

from bridge.evaluation.adherence import Judge, judge_folder, load_judge
from bridge.evaluation.results import Result, evaluation, warn
from bridge.exports.video import RigVideos
from bridge.jobs.counts import check_counts
from bridge.jobs.model import ModelRequest
from bridge.jobs.output import SCENE_FOLDER
from bridge.jobs.source import SourceOptions
from bridge.loading import load
from bridge.projection import Projector
from bridge.scene import Scene
from bridge.scene.folder import write_scene
from bridge.scene.timing import DEFAULT_FPS
from generator.errors import InputError, check_seed
from generator.settings import Preset

_RAW_FILE = "frames.raw"
"""The frames as they were generated: the videos' own loss would hide a small difference."""


def evaluate_presets(
    source: str | Path,
    out: str | Path | None = None,
    *,
    model: str | Path = "auto",
    accelerate: Iterable[str] = (),
    seed: int = 0,
    verify: bool = False,
    detector: str | Path | Judge | None = None,
    every: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **options: Unpack[SourceOptions],
) -> Result:
    """The time of each preset and the PSNR between them; with `verify` or a `detector`, the adherence of each.

    `accelerate` applies to `fast` alone, and `options` are those of `bridge.load`. The result is also written to the
    JSON file `out`, if given.
    """
    check_seed(seed)
    check_counts(every=(every, 1))
    if not isinstance(model, str | Path):
        raise InputError("give its name or path, since it is loaded once for each preset", place="model")
    if options.get("fps") is None:
        options["fps"] = DEFAULT_FPS
    # `fast` goes first, so that what a process pays once counts against it.
    requests = {Preset.FAST: ModelRequest(model, Preset.FAST, accelerate), Preset.EXACT: ModelRequest(model)}
    settings = {"source": source, "seed": seed, **options}
    with evaluation("presets", settings, out, overwrite) as result, TemporaryDirectory(prefix="simreal-") as scratch:
        scene, config = load(source, **options), requests[Preset.EXACT].config
        requests[Preset.EXACT].introduce()
        judge = load_judge(detector, every) if verify or detector is not None or every else None
        runs = {}
        for preset, request in requests.items():
            (folder := Path(scratch, preset)).mkdir()
            runs[preset.value] = run = _film(request, scene, seed, folder, judge is not None, progress)
            # The next model needs the memory of this one.
            gc.collect()
            if judge:
                judged = judge_folder(folder, judge, progress=progress)
                run["adherence"] = {"score": judged["score"], **judged["overall"]}
        exact, fast = runs[Preset.EXACT], runs[Preset.FAST]
        errors = list(_squared_errors(Path(scratch), scene, config.size))
        result |= {"model": config.name, "frames": scene.frames, "views": len(scene.rig.cameras)}
        result |= {"presets": {"exact": exact, "fast": fast}, "speed_up": exact["seconds"] / fast["seconds"]}
        result |= {"psnr_db": _psnr(float(np.mean(errors))), "worst_frame_psnr_db": _psnr(max(errors))}
        result |= {"size": list(config.size), "detector": judge and judge.config.detector}
        if result["psnr_db"] is None:
            warn(result, "the two presets give the same frames")
    return result


def _film(request: ModelRequest, scene: Scene, seed: int, folder: Path, videos: bool, progress: bool) -> dict[str, Any]:
    """Only projection and generation are timed. With `videos`, the folder becomes one that can be judged."""
    model = request.load()
    projector = Projector(scene, model.size)
    projector.window(0, 1)
    with (folder / _RAW_FILE).open("wb") as raw, tqdm(desc=model.preset, unit="step", disable=not progress) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        seconds, start = 0.0, time.perf_counter()
        for frames in model.stream(projector, seed=seed, progress=advance):
            seconds += time.perf_counter() - start
            raw.write(frames.tobytes())
            start = time.perf_counter()
    if videos:
        write_scene(scene, folder / SCENE_FOLDER)
        with RigVideos(folder, scene.rig, model.size, scene.fps, model.config.caption) as writer:
            for views in _frames(folder, scene, model.size):
                writer.append(views)
    settings = {"sampling": model.config.sampling.model_dump(mode="json"), "accelerate": list(model.accelerate)}
    return {"seconds": seconds, "device": str(model.denoiser.device), **settings}


def _frames(folder: Path, scene: Scene, size: tuple[int, int]) -> Iterator[np.ndarray]:
    shape = (len(scene.rig.cameras), size[1], size[0], 3)
    with (folder / _RAW_FILE).open("rb") as raw:
        for _ in range(scene.frames):
            yield np.frombuffer(raw.read(math.prod(shape)), np.uint8).reshape(shape)


def _squared_errors(scratch: Path, scene: Scene, size: tuple[int, int]) -> Iterator[float]:
    """The mean of each frame."""
    for exact, fast in zip(*(_frames(scratch / preset, scene, size) for preset in Preset), strict=True):
        yield cv2.norm(exact.ravel(), fast.ravel(), cv2.NORM_L2SQR) / exact.size


def _psnr(squared_error: float) -> float | None:
    return 10 * math.log10(255**2 / squared_error) if squared_error else None
