"""`simreal eval`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from bridge.cli import evaluation_tables as tables
from bridge.cli import options
from bridge.cli.table import counted, printable

evaluate = typer.Typer(help="Score a model or a rendered video.", rich_markup_mode=None)

Out = Annotated[Path | None, Option("--out", "-o", metavar="FILE.json", help="Write the result here.", readable=False)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result in that file.")]
Footage = Annotated[str, Argument(metavar="SOURCE", help="A rendered folder, a video, or a data set.")]
Fps = Annotated[float, Option("--fps", metavar="N", help="Frames a second.")]
Backbone = Annotated[
    str, Option(metavar="NAME", help="inception, which gives FID, or an image model's name on the hub or folder.")
]
VideoBackbone = Annotated[
    str | None,
    Option(
        metavar="NAME", help="i3d, which gives FVD, or an image model. Default: i3d with inception, else --backbone."
    ),
]
Weights = Annotated[Path | None, Option(metavar="FILE", help="A local copy of these weights.")]
Every = Annotated[int | None, Option(metavar="N", help="Judge only every Nth frame.")]


def _count(text: str) -> Any:
    return Option(metavar="N", help=text)


@evaluate.command()
def model(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Data sets, or folders of videos.")],
    out: Out = None,
    model: options.Model = "auto",
    preset: options.Preset = None,
    accelerate: options.Accelerate = None,
    protocol: Annotated[
        Literal["paper", "reference"],
        Option(case_sensitive=False, help="150 clips of 16 frames and 10,000 pictures; or 480 of 32, and all."),
    ] = "paper",
    split: Annotated[str, Option(metavar="NAME", help="Of each data set; all takes every scene.")] = "val",
    clips: Annotated[int | None, _count("Scenes to take a clip from.")] = None,
    frames: Annotated[int | None, _count("Frames to generate for a clip.")] = None,
    references: Annotated[int | None, _count("Real frames that start a clip (default 3).")] = None,
    images: Annotated[int | None, _count("Pictures to sample for FID.")] = None,
    video_frames: Annotated[int | None, _count("Frames of a video for FVD (default 16).")] = None,
    fps: Fps = 10.0,
    seed: Annotated[int, _count("Chooses the scenes, the noise and the sampled pictures.")] = 0,
    backbone: Backbone = "inception",
    video_backbone: VideoBackbone = None,
    inception_weights: Weights = None,
    i3d_weights: Weights = None,
    overwrite: Overwrite = False,
) -> None:
    """FID and FVD of a model that continues real clips."""
    from bridge.evaluation.model import evaluate_model

    result = evaluate_model(
        data,
        out,
        model=model,
        preset=preset,
        accelerate=accelerate or (),
        protocol=protocol,
        split=split,
        clips=clips,
        frames=frames,
        references=references,
        images=images,
        video_frames=video_frames,
        fps=fps,
        seed=seed,
        backbone=backbone,
        video_backbone=video_backbone,
        inception_weights=inception_weights,
        i3d_weights=i3d_weights,
        overwrite=overwrite,
        progress=True,
    )
    print(f"Model {printable(result['model'])}, preset {result['preset']}, {counted(len(result['clips']), 'clip')}")
    tables.print_scores(result)


@evaluate.command()
def videos(
    real: Annotated[Path, Argument(metavar="REAL", help="A video, a folder of videos or of results, or a data set.")],
    generated: Annotated[Path, Argument(metavar="GENERATED", help="The same kinds.")],
    out: Out = None,
    split: Annotated[str, Option(metavar="NAME", help="Of REAL, if it is a data set.")] = "all",
    skip: Annotated[int, _count("First frames to leave out on both sides, such as real references.")] = 0,
    frames: Annotated[int | None, _count("Frames to take from each view (default all).")] = None,
    video_frames: Annotated[int, _count("Frames of a video for FVD.")] = 16,
    fps: Fps = 10.0,
    backbone: Backbone = "inception",
    video_backbone: VideoBackbone = None,
    inception_weights: Weights = None,
    i3d_weights: Weights = None,
    overwrite: Overwrite = False,
) -> None:
    """FID and FVD between two sets of finished videos."""
    from bridge.evaluation.videos import evaluate_videos

    result = evaluate_videos(
        real,
        generated,
        out,
        split=split,
        skip=skip,
        frames=frames,
        video_frames=video_frames,
        fps=fps,
        backbone=backbone,
        video_backbone=video_backbone,
        inception_weights=inception_weights,
        i3d_weights=i3d_weights,
        overwrite=overwrite,
        progress=True,
    )
    tables.print_scores(result)


@evaluate.command()
def consistency(
    source: Footage,
    out: Out = None,
    scene: options.Scene = None,
    rig: Annotated[str | None, Option(metavar="NAME|FILE", help="The calibration of videos, by camera name.")] = None,
    frames: Annotated[int, _count("Frames to compare, at even steps.")] = 10,
    overwrite: Overwrite = False,
) -> None:
    """Whether cameras agree where they overlap."""
    from bridge.evaluation.consistency import evaluate_consistency

    result = evaluate_consistency(source, out, scene=scene, rig=rig, frames=frames, overwrite=overwrite, progress=True)
    tables.print_consistency(result)


@evaluate.command()
def drift(
    source: Footage,
    out: Out = None,
    scene: options.Scene = None,
    seconds: options.Seconds = None,
    span: Annotated[float, Option(metavar="S", help="The length of the start and of the end.")] = 2.0,
    step: Annotated[float, Option(metavar="S", help="Between the points of the curve.")] = 0.5,
    backbone: Annotated[
        str, Option(metavar="NAME", help="An image model's name on the hub or folder, inception, or none.")
    ] = "facebook/dinov2-small",
    inception_weights: Weights = None,
    overwrite: Overwrite = False,
) -> None:
    """How the end of a long video differs from its start."""
    from bridge.evaluation.drift import evaluate_drift

    result = evaluate_drift(
        source,
        out,
        scene=scene,
        seconds=seconds,
        span=span,
        step=step,
        backbone=backbone,
        inception_weights=inception_weights,
        overwrite=overwrite,
        progress=True,
    )
    tables.print_drift(result)


@evaluate.command()
def adherence(
    source: Annotated[str, Argument(metavar="DIR", help="A rendered folder, or a data set with pictures and labels.")],
    out: Out = None,
    detector: Annotated[str, Option(metavar="NAME|FILE", help="The detector and its settings.")] = "detr",
    min_adherence: Annotated[
        float | None,
        Option("--min-adherence", metavar="0..1", help="Flag the clip and frames below this. Default: the detector's."),
    ] = None,
    every: Every = None,
    scene: options.Scene = None,
    overwrite: Overwrite = False,
) -> None:
    """Which labelled objects a detector finds in the video, and what it finds that has no label."""
    from bridge.evaluation.adherence import evaluate_adherence

    result = evaluate_adherence(
        source,
        out,
        detector=detector,
        min_adherence=min_adherence,
        every=every,
        scene=scene,
        overwrite=overwrite,
        progress=True,
    )
    tables.print_adherence(result)


@evaluate.command()
def presets(
    source: options.Source,
    out: Out = None,
    model: options.Model = "auto",
    accelerate: options.Accelerate = None,
    seed: Annotated[int, _count("The same for both presets.")] = 0,
    verify: options.Verify = False,
    detector: options.Detector = None,
    every: Every = None,
    scene: options.Scene = None,
    rig: options.Rig = None,
    seconds: options.Seconds = None,
    fps: options.Fps = None,
    weather: options.Weather = None,
    map: options.Map = None,
    ego: options.Ego = None,
    assignments: options.Set = None,
    ego_driver: options.EgoDriver = "none",
    overwrite: Overwrite = False,
) -> None:
    """What the fast preset saves and changes against the exact one."""
    from bridge.evaluation.presets import evaluate_presets

    result = evaluate_presets(
        source,
        out,
        model=model,
        accelerate=accelerate or (),
        seed=seed,
        verify=verify,
        detector=detector,
        every=every,
        overwrite=overwrite,
        progress=True,
        scene=scene,
        rig=rig,
        weather=weather,
        **options.played(seconds, fps, map, ego, assignments, ego_driver),
    )
    tables.print_presets(result)
