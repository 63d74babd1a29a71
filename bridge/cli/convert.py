"""`simreal convert`."""

import bridge
from bridge.cli import options
from bridge.cli.table import counted
from bridge.jobs.formats import Format
from bridge.sources.carla.connection import HOST, PORT, TIMEOUT_S


def convert(
    source: options.Source,
    out: options.Out,
    to: options.To = Format.SCENE,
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
    """Turn a scenario into a scene folder, layout images or a shaded preview, with no model."""
    run = bridge.convert(
        source,
        out,
        to=to,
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
    print(f"Wrote {counted(run['frames'], 'frame')}: {out}")
