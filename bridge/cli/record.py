"""`simreal record`."""

from typing import Annotated

from typer import Option

import bridge
from bridge.cli import options
from bridge.sources.carla.connection import HOST, MANAGER_PORT, PORT, TIMEOUT_S


def record(
    out: options.Out,
    host: options.Host = HOST,
    port: options.Port = PORT,
    timeout: options.Timeout = TIMEOUT_S,
    tick: Annotated[bool, Option("--tick", help="Own the world: tick it at a fixed step, then put it back.")] = False,
    traffic: Annotated[
        int, Option(metavar="N", help="With --tick: spawn N vehicles, and a hero if there is none.")
    ] = 0,
    seed: Annotated[int, Option(metavar="N", help="One seed gives the same traffic.")] = 0,
    tm_port: Annotated[int, Option(metavar="P", help="The port of CARLA's traffic manager.")] = MANAGER_PORT,
    save_images: Annotated[bool, Option("--save-images", help="Also store CARLA's own camera frames.")] = False,
    rig: Annotated[
        str | None, Option(metavar="NAME|FILE", help="In place of the ego's cameras (nuscenes if it has none).")
    ] = None,
    seconds: options.Seconds = None,
    fps: options.Fps = None,
    map: options.Map = None,
    ego: Annotated[str | None, Option(metavar="NAME|ID", help="A role name or an actor's id (default hero).")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Record a running CARLA as a scene. It only watches, unless --tick is given."""
    run = bridge.record(
        out,
        host=host,
        port=port,
        timeout=timeout,
        tick=tick,
        traffic=traffic,
        seed=seed,
        tm_port=tm_port,
        save_images=save_images,
        rig=rig,
        seconds=seconds,
        fps=fps,
        map=map,
        ego=ego,
        overwrite=overwrite,
        progress=True,
    )
    if run["ended"] == "complete":
        print(f"Wrote {run['frames']} frames: {out}")
        return
    message = f"{run['ended']}; the {run['frames']} frames so far are a valid scene in {out}"
    # With no length asked for, Ctrl-C is the way to finish.
    if run["ended"] == "interrupted" and seconds is not None:
        raise InterruptedError(message)
    print(f"Ended: {message}")
