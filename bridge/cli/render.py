"""`simreal render`."""

from typing import Annotated

from typer import Option

import bridge
from bridge.cli import options
from bridge.cli.table import counted
from bridge.sources.carla.connection import HOST, PORT, TIMEOUT_S


def render(
    source: options.Source,
    out: options.Out,
    model: options.Model = "auto",
    weather: options.Weather = None,
    prompt: options.Prompt = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**64 - 1, help="One seed gives the same frames.")] = 0,
    reference: options.Reference = None,
    video: options.Video = None,
    strength: options.Strength = None,
    scene: options.Scene = None,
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
        scene=scene,
        rig=rig,
        weather=weather,
        sim=sim,
        host=host,
        port=port,
        timeout=timeout,
        **options.played(seconds, fps, map, ego, assignments, ego_driver),
    )
    print(f"Wrote {counted(run['frames'], 'frame')}: {out / 'surround.mp4'}")
