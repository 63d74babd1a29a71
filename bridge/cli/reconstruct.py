"""`simreal reconstruct` and `simreal query`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bridge
from bridge.cli import options
from bridge.cli.table import counted, print_table
from bridge.reconstruction import DEFAULT_OUT, MIN_PSNR_DB
from generator.errors import InputError


def reconstruct(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A data set with LiDAR, or an output folder with video and depth.")
    ],
    out: options.Out = Path(DEFAULT_OUT),
    size: Annotated[
        str | None, Option("--size", metavar="WxH", help="Of the fitted pictures (default 448x256; 896x512 on a GPU).")
    ] = None,
    steps: Annotated[int | None, Option("--steps", metavar="N", help="Of the fit, one picture each.")] = None,
    max_frames: Annotated[
        int | None, Option("--max-frames", metavar="N", help="Use so many, evenly spread (default 12; 100 on a GPU).")
    ] = None,
    hold_out: Annotated[bool, Option(help="Keep one frame in eight back, to test the fit.")] = True,
    min_psnr: Annotated[
        float, Option(metavar="DB", help="Reject a scene whose fitted pictures score less.")
    ] = MIN_PSNR_DB,
    language: Annotated[bool, Option(help="Fit a language field for `simreal query`. It downloads a model.")] = True,
    language_config: Annotated[Path | None, Option(metavar="FILE.yaml", help="Its model and settings.")] = None,
    device: Annotated[str | None, Option(metavar="cpu|cuda", help="Default: a CUDA GPU if there is one.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the order of the pictures, and of the language field.")] = 0,
    scene: options.Scene = None,
    seconds: options.Seconds = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit 3D Gaussians to a drive with LiDAR or depth, and write a PLY file for splat viewers."""
    if language_config and not language:
        raise InputError("cannot be combined with --no-language", place="--language-config")
    result = bridge.reconstruct(
        source,
        out,
        size=_size(size),
        steps=steps,
        max_frames=max_frames,
        hold_out=hold_out,
        min_psnr=min_psnr,
        language=language_config or language,
        device=device,
        seed=seed,
        overwrite=overwrite,
        progress=True,
        scene=scene,
        seconds=seconds,
        fps=fps,
    )["reconstruction"]
    uses = [picture["use"] for picture in result["pictures"]]
    held_out = "none were held out, so this says nothing of other views"
    if result["held_out_psnr_db"] is not None:
        held_out = f"{result['held_out_psnr_db']:.1f} dB on {uses.count('held_out')} held out"
    fitted = f"{result['psnr_db']:.1f} dB on {counted(uses.count('fitted'), 'fitted picture')}"
    print("PSNR at {}x{}: ".format(*result["size"]) + f"{fitted}; {held_out}")
    print(f"Wrote {counted(result['gaussians'], 'Gaussian')}: {out}")


def query(
    folder: Annotated[Path, Argument(metavar="DIR", help="An output folder of `simreal reconstruct`.")],
    text: Annotated[str, Argument(metavar="TEXT", help='What to look for, such as "truck".')],
    out: Annotated[Path | None, Option("--out", "-o", metavar="DIR", help="Default: a folder in DIR/queries.")] = None,
    frame: Annotated[int, Option(metavar="N", help="Whose cameras and objects.")] = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Find what a text names in a reconstruction: a heat map for each camera, and places in 3D."""
    run = bridge.query(folder, text, out, frame=frame, overwrite=overwrite)
    rows = [[f"{n:.2f}" for n in (place["score"], *place["ego"], *place["world"])] for place in run["places"]]
    print_table([["score", "ahead", "left", "up", "world x", "y", "z"], *rows])
    print(f"Wrote heat maps: {run['folder']}")


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[xX]\s*(\d{1,9})\s*", text)):
        raise InputError(f"{text!r} is not WIDTHxHEIGHT, such as 448x256", place="--size")
    return int(sides[1]), int(sides[2])
