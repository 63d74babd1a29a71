"""`simreal convert`."""

from typing import Annotated

from typer import Option

import bridge
from bridge.cli import options
from bridge.cli.table import counted
from bridge.jobs.formats import Format
from bridge.sources.carla.connection import HOST, PORT, TIMEOUT_S

SkipFlagged = Annotated[
    bool, Option("--skip-flagged", help="Export without the frames that the folder's adherence check flagged.")
]


def convert(
    source: options.Source,
    out: options.Out,
    to: options.To = Format.SCENE,
    skip_flagged: SkipFlagged = False,
    weather: options.Weather = None,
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
    """Turn a scenario into a scene folder, a shaded preview or another tool's format, with no model."""
    run = bridge.convert(
        source,
        out,
        to=to,
        skip_flagged=skip_flagged,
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
    export = run.get("exports", {}).get(to)
    frames = export["frames"] - len(export["left_out"]) if export else run["frames"]
    print(f"Wrote {counted(frames, 'frame')}: {out / to if export else out}")
