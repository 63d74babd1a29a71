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
    preset: options.Preset = None,
    accelerate: options.Accelerate = None,
    weather: options.Weather = None,
    prompt: options.Prompt = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**64 - 1, help="One seed gives the same frames.")] = 0,
    shift: options.Shift = None,
    reference: options.Reference = None,
    video: options.Video = None,
    strength: options.Strength = None,
    verify: options.Verify = False,
    verify_every: options.VerifyEvery = None,
    detector: options.Detector = None,
    min_adherence: options.MinAdherence = None,
    retries: options.Retries = 0,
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
        preset=preset,
        accelerate=accelerate or (),
        seed=seed,
        prompt=prompt,
        shift=shift,
        reference=reference,
        video=video,
        strength=strength,
        verify=verify,
        verify_every=verify_every,
        detector=detector,
        min_adherence=min_adherence,
        retries=retries,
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
    if kept := next((attempt for attempt in run.get("attempts", ()) if attempt["seed"] == run["seed"]), None):
        score = "nothing to judge" if kept["score"] is None else f"{kept['score']:.2f}"
        print(f"Adherence with seed {kept['seed']}: {score}")
    print(f"Wrote {counted(run['frames'], 'frame')}: {out / 'surround.mp4'}, {out / 'report.html'}")
