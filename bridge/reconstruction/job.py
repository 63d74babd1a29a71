"""`simreal reconstruct`: a drive with LiDAR or depth becomes Gaussians."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from tqdm import tqdm

from bridge.jobs.output import Output, output_folder
from bridge.jobs.source import SourceOptions, load_into
from bridge.points.conditions import stored_files
from bridge.reconstruction import DEFAULT_OUT, HEADER_FILE, MIN_PSNR_DB, files
from bridge.reconstruction.gathering import Material, gather
from bridge.reconstruction.scoring import compare, mean_psnr
from bridge.reconstruction.settings import Options
from generator.config import read_config, validate
from generator.errors import InputError, check_seed
from generator.gaussians.drawing import choose_device
from generator.gaussians.fitting import fit
from generator.gaussians.ply import write_ply
from generator.gaussians.seeding import seed as seed_gaussians
from generator.gaussians.settings import LanguageConfig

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
    chosen, config = choose_device(device), _language_config(language)
    amounts = {"size": size, "steps": steps, "max_frames": max_frames}
    given = {**amounts, "hold_out": hold_out, "min_psnr": min_psnr, "device": str(chosen)}
    options = validate(Options, {**given, "seed": seed, "progress": progress}, None)
    loading, place = SourceOptions(scene=scene, seconds=seconds, fps=fps), Path(source).expanduser()
    if place.exists() and place.resolve().is_relative_to(Path(out).expanduser().resolve()):
        raise InputError("holds the source, which the result would replace; choose another folder", out)
    settings = {"source": source, **given, "language": config and config.model_dump(), **loading}
    # Answers go with the Gaussians that gave them. In any other result, a folder of that name is the user's.
    answers = [files.QUERIES_FOLDER] * (Path(out).expanduser() / HEADER_FILE).is_file()
    with output_folder(out, "reconstruct", settings, overwrite, answers) as output:
        loaded = load_into(output, source, loading)
        output.add_inputs(stored_files(loaded))
        with _naming(source):
            with output.timed("pictures"):
                material = gather(loaded, options, output.warn)
            header = _run(output, material, options, _language_fitter(config, chosen))
        (output.folder / HEADER_FILE).write_text(header.model_dump_json(indent=1) + "\n", encoding="utf-8")
        output.record |= {"seed": seed, "reconstruction": header.model_dump(mode="json")}
    return output.record


@contextmanager
def _naming(source: str | Path) -> Iterator[None]:
    """An error that names no file is about the source."""
    try:
        yield
    except InputError as error:
        raise type(error)(error.cause, error.file or source, error.place) from error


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


def _run(output: Output, material: Material, options: Options, language: "LanguageFitter | None") -> files.Header:
    scene, stage, progress = material.scene, material.stage, options.progress
    budget, device = options.budget, torch.device(options.device)
    steps = min(budget.steps_a_picture * len(material.fitted), budget.steps) if options.steps is None else options.steps
    with output.timed("fit"):
        pictures = tqdm(material.fitted.values(), "seeding", unit="picture", disable=not progress)
        start = replace(seed_gaussians(pictures, stage.sizes(scene.boxes), device), origin=tuple(stage.origin.tolist()))
        gaussians = fit(start, list(material.fitted.values()), steps, options.seed, progress)
    with output.timed("comparisons"):
        sheets = output.folder / files.COMPARISONS_FOLDER
        scores = compare(gaussians, material.fitted, "fitted", scene.rig, sheets, progress)
        _accept(scores, options.min_psnr)
        tests = compare(gaussians, material.held_out, "held_out", scene.rig, sheets, progress)
    if language:
        with output.timed("language"):
            gaussians, autoencoder = language.fit(gaussians, material.fitted, scene.rig, options.seed, progress)
            autoencoder.save(output.folder / files.AUTOENCODER_FILE)
    gaussians.save(output.folder / files.GAUSSIANS_FILE)
    write_ply(gaussians.to("cpu").placed(stage.poses(scene.boxes.at(0))), output.folder / files.PLY_FILE)
    return files.Header(
        source=material.kind,
        size=options.size or budget.size,
        steps=steps,
        gaussians=len(gaussians),
        origin=gaussians.origin,
        tracks=stage.tracks,
        psnr_db=mean_psnr(scores),
        held_out_psnr_db=mean_psnr(tests) if tests else None,
        language=language.config if language else None,
        pictures=sorted([*scores, *tests, *material.dropped], key=lambda score: score.frame),
    )


def _accept(scores: list[files.PictureScore], min_psnr: float) -> None:
    if (reached := mean_psnr(scores)) < min_psnr:
        worst = min(scores, key=lambda score: score.psnr_db or 0)
        raise InputError(
            f"rejected: the fitted pictures reach {reached:.2f} dB, under --min-psnr {min_psnr:g} "
            f"(the worst is {worst.camera}, frame {worst.frame}, at {worst.psnr_db:.1f} dB). Nothing was written; "
            "fit a shorter stretch with --seconds, or give more --steps"
        )
