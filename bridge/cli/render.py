"""`simreal render`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import bridge
from bridge.cli import options
from bridge.sources.carla.connection import HOST, PORT, TIMEOUT_S


def render(
    source: options.Source,
    out: options.Out,
    model: Annotated[
        str, Option(metavar="M", help="auto, unimlvg, ctsd35, draft (any CPU; not realistic), a folder or a YAML file.")
    ] = "auto",
    weather: options.Weather = None,
    prompt: Annotated[str | None, Option(metavar="TEXT", help="The surroundings, in your own words.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**64 - 1, help="One seed gives the same frames.")] = 0,
    reference: Annotated[
        Path | None, Option(metavar="DIR", help="Continue real frames: <camera>.png, or up to three <camera>/*.png.")
    ] = None,
    video: Annotated[
        Path | None, Option(metavar="DIR", help="Restyle videos: <camera>.mp4, or an output folder.")
    ] = None,
    strength: Annotated[float | None, Option(metavar="0..1", help="How far --video is changed (default 0.8).")] = None,
    rig: options.Rig = None,
    seconds: options.Seconds = None,
    fps: options.Fps = None,
    map: options.Map = None,
    ego: options.Ego = None,
    assignments: options.Set = None,
    ego_driver: options.EgoDriver = "none",
    sim: options.Sim = "builtin",
    host: options.Host = HOST,
    port: options.Port = PORT,
    timeout: options.Timeout = TIMEOUT_S,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn a scenario or scene into labelled surround video."""
    run = bridge.render(
        source,
        out,
        model=model,
        seed=seed,
        prompt=prompt,
        reference=reference,
        video=video,
        strength=strength,
        overwrite=overwrite,
        progress=True,
        rig=rig,
        seconds=seconds,
        fps=fps,
        map=map,
        ego=ego,
        weather=weather,
        parameters=options.parameters(assignments),
        ego_driver=ego_driver,
        sim=sim,
        host=host,
        port=port,
        timeout=timeout,
    )
    print(f"Wrote {run['frames']} frames: {out / 'surround.mp4'}")
