"""`simreal reconstruct`: a drive with LiDAR or depth becomes Gaussians."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from tqdm import tqdm

from bridge.jobs.output import Output, output_folder
from bridge.jobs.source import SourceOptions, load_into
from bridge.points.recordings import Recording, open_recording
from bridge.reconstruction import DEFAULT_OUT, HEADER_FILE, MIN_PSNR_DB, files
from bridge.reconstruction.choosing import Shot, blurred, evenly, held_out, sharpness, shots_by_frame
from bridge.reconstruction.scoring import compare, mean_psnr
from bridge.reconstruction.settings import BUDGETS, Options
from bridge.reconstruction.stage import Stage
from bridge.reconstruction.targets import Targets
from bridge.scene import Scene
from bridge.sources.footage import read_pictures
from generator.config import read_config, validate
from generator.errors import InputError, check_seed
from generator.gaussians import Gaussians
from generator.gaussians.drawing import choose_device
from generator.gaussians.fitting import fit
from generator.gaussians.ply import write_ply
from generator.gaussians.seeding import seed as seed_gaussians
from generator.gaussians.settings import LanguageConfig
from generator.gaussians.target import Target

if TYPE_CHECKING:
    from bridge.reconstruction.language import LanguageFitter


def reconstruct(
    source: str | Path,
    out: str | Path = DEFAULT_OUT,
    *,
    size: tuple[int, int] | None = None,
    steps: int | None = None,
    max_frames: int | None = None,
    hold_out: bool = True,
    min_psnr: float = MIN_PSNR_DB,
    language: bool | str | Path | LanguageConfig = True,
    device: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = False,
    scene: str | None = None,
    seconds: float | None = None,
    fps: float | None = None,
) -> dict[str, Any]:
    """Fills the folder `out` and returns its `run.json`. `language` may be a YAML file of a `LanguageConfig`."""
    check_seed(seed)
    given = {"size": size, "steps": steps, "max_frames": max_frames, "hold_out": hold_out, "min_psnr": min_psnr}
    options, config = validate(Options, given | {"seed": seed}, None), _language_config(language)
    loading = SourceOptions(scene=scene, seconds=seconds, fps=fps)
    if Path(source).expanduser().resolve().is_relative_to(Path(out).expanduser().resolve()) and Path(source).exists():
        raise InputError("holds the source, which the result would replace; choose another folder", out)
    settings = {"source": source, **given, "language": config and config.model_dump(), "device": device, **loading}
    with output_folder(out, "reconstruct", settings, overwrite, owned=[files.QUERIES_FOLDER]) as output:
        loaded = load_into(output, source, loading)
        job = _Job(output, loaded, _recording(loaded, source), options, choose_device(device), progress)
        header = job.run(_language_fitter(config, job.device), source)
        (output.folder / HEADER_FILE).write_text(header.model_dump_json(indent=1) + "\n", encoding="utf-8")
        output.record |= {"seed": seed, "reconstruction": header.model_dump(mode="json")}
    return output.record


def _language_config(language: bool | str | Path | LanguageConfig) -> LanguageConfig | None:
    if isinstance(language, bool):
        return LanguageConfig() if language else None
    if isinstance(language, LanguageConfig):
        return language
    config = read_config(LanguageConfig, path := Path(language).expanduser())
    # A query may be asked from another working folder.
    folder = (path.parent / Path(config.model).expanduser()).resolve()
    return config.model_copy(update={"model": str(folder)}) if folder.is_dir() else config


def _language_fitter(config: LanguageConfig | None, device: torch.device) -> "LanguageFitter | None":
    if config is None:
        return None
    # Imported here because transformers takes seconds to load.
    from bridge.reconstruction.language import LanguageFitter

    return LanguageFitter(config, device)


def _recording(scene: Scene, source: str | Path) -> Recording:
    try:
        return open_recording(scene)
    except InputError as error:
        raise type(error)(error.cause, error.file or source, error.place) from error


class _Job:
    def __init__(
        self, output: Output, scene: Scene, recording: Recording, options: Options, device: torch.device, progress: bool
    ) -> None:
        self._output, self._scene, self._recording, self._options = output, scene, recording, options
        self.device, self._progress, self._budget = device, progress, BUDGETS[device.type]
        self._size, self._stage = options.size or self._budget.size, Stage.of(scene)

    def run(self, language: "LanguageFitter | None", source: str | Path) -> files.Header:
        output, rig, sheets = self._output, self._scene.rig, self._output.folder / files.COMPARISONS_FOLDER
        with output.timed("pictures"):
            fitted, tested, dropped = self._targets(source)
        steps = min(self._budget.steps_a_picture * len(fitted), self._budget.steps)
        steps = steps if self._options.steps is None else self._options.steps
        with output.timed("fit"):
            pictures = tqdm(fitted.values(), "seeding", unit="picture", disable=not self._progress)
            start = seed_gaussians(pictures, self._stage.sizes(self._scene.boxes), self.device)
            start = replace(start, origin=tuple(self._stage.origin.tolist()))
            gaussians = fit(start, list(fitted.values()), steps, self._options.seed, self._progress)
        with output.timed("comparisons"):
            scores = compare(gaussians, fitted, "fitted", rig, sheets, self._progress)
            self._accept(scores, source)
            tests = compare(gaussians, tested, "held_out", rig, sheets, self._progress)
        if language:
            with output.timed("language"):
                gaussians, autoencoder = language.fit(gaussians, fitted, rig, self._options.seed, self._progress)
                autoencoder.save(output.folder / files.AUTOENCODER_FILE)
        self._store(gaussians.to("cpu"))
        return files.Header(
            source=self._recording.kind,
            size=self._size,
            steps=steps,
            gaussians=len(gaussians),
            origin=gaussians.origin,
            tracks=self._stage.tracks,
            psnr_db=mean_psnr(scores),
            held_out_psnr_db=mean_psnr(tests) if tests else None,
            language=language.config if language else None,
            pictures=sorted([*scores, *tests, *dropped], key=lambda score: score.frame),
        )

    def _targets(self, source: str | Path) -> tuple[dict[Shot, Target], dict[Shot, Target], list[files.PictureScore]]:
        """Those to fit, those held out, and the pictures that are dropped."""
        every = shots_by_frame(self._scene, self._recording)
        if not every:
            raise InputError("none of its frames falls on a recorded one; leave out --fps", source)
        frames = [every[rank] for rank in evenly(len(every), self._options.max_frames or self._budget.frames)]
        if len(frames) < len(every):
            self._output.warn(
                f"{len(frames)} of {len(every)} frames are used, evenly spread; see --max-frames and --seconds"
            )
        shots = [shot for frame in frames for shot in frame]
        pictures = dict(zip(shots, read_pictures([shot.picture for shot in shots], self._size), strict=True))
        dropped = []
        for shot, share in blurred({shot: sharpness(picture) for shot, picture in pictures.items()}).items():
            camera = self._scene.rig.cameras[shot.view].name
            self._output.warn(
                f"{camera}, frame {shot.frame}: dropped as blurred, with {share:.0%} of its neighbours' sharpness"
            )
            dropped.append(files.PictureScore(frame=shot.frame, camera=camera, use="blurred"))
            del pictures[shot]

        kept_back = {frames[rank][0].recorded for rank in held_out(len(frames)) if self._options.hold_out}
        maker = Targets(self._recording, self._stage, self._size, {shot.recorded for shot in shots} - kept_back)
        fitted: dict[Shot, Target] = {}
        tested: dict[Shot, Target] = {}
        for shot, picture in tqdm(pictures.items(), "points", unit="picture", disable=not self._progress):
            (tested if shot.recorded in kept_back else fitted)[shot] = maker.make(shot, picture)
        if not any(target.closeness.any() for target in fitted.values()):
            raise InputError("none of its LiDAR points lies in a picture", source)
        return fitted, tested, dropped

    def _accept(self, scores: list[files.PictureScore], source: str | Path) -> None:
        if (reached := mean_psnr(scores)) < self._options.min_psnr:
            worst = min(scores, key=lambda score: score.psnr_db or 0)
            raise InputError(
                f"rejected: the fitted pictures reach {reached:.2f} dB, under --min-psnr {self._options.min_psnr:g} "
                f"(the worst is {worst.camera}, frame {worst.frame}, at {worst.psnr_db:.1f} dB). Nothing was written; "
                "fit a shorter stretch with --seconds, or give more --steps",
                source,
            )

    def _store(self, gaussians: Gaussians) -> None:
        gaussians.save(self._output.folder / files.GAUSSIANS_FILE)
        write_ply(gaussians.placed(self._stage.poses(self._scene.boxes.at(0))), self._output.folder / files.PLY_FILE)
