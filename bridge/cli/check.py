"""`simreal check`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import bridge
from bridge.cli import options
from bridge.cli.table import counted, print_table, printable
from generator.errors import InputError

if TYPE_CHECKING:
    from bridge.jobs.check import Findings


def check(
    source: options.Source,
    model: options.Model = "auto",
    preset: options.Preset = None,
    scene: options.Scene = None,
    rig: options.Rig = None,
    seconds: options.Seconds = None,
    fps: options.Fps = None,
    map: options.Map = None,
    ego: options.Ego = None,
    assignments: options.Set = None,
    ego_driver: options.EgoDriver = "none",
) -> None:
    """Say what a source holds, what the video would lack and how much work it is. No model is loaded."""
    shared = options.played(seconds, fps, map, ego, assignments, ego_driver)
    findings = bridge.check(source, model=model, preset=preset or "exact", scene=scene, rig=rig, **shared)
    print(printable(findings.source))
    if findings.cases > 1:
        print(f"Case 1 of {findings.cases:,}; `simreal batch` runs them all.")
    if findings.unsupported:
        _section("Unsupported or faulty elements", [[error] for error in findings.unsupported])
        raise InputError(f"cannot be played: {counted(len(findings.unsupported), 'fault')}", findings.source)
    _print_playable(findings)


def _print_playable(found: "Findings") -> None:
    print(f"Duration: {found.seconds:g} s, {counted(found.frames, 'frame')} at {found.fps:g} fps")
    entities = [
        [
            entity.name + (" (ego)" if entity.is_ego else ""),
            entity.category,
            " x ".join(f"{side:.2f}" for side in entity.size) + " m",
            f"{entity.first_s:g} to {entity.last_s:g} s",
        ]
        for entity in found.entities
    ]
    lights = [f"the states of {counted(found.lights, 'traffic light')}"] if found.lights else []
    pops = [[f"{p.time_s:g} s", f"{p.name} {p.change}", f"{p.distance_m:.0f} m from {p.camera}"] for p in found.pops]
    work = [
        [
            w.model,
            "{}x{}".format(*w.size),
            counted(w.windows, "window") if w.windows else "frame by frame",
            counted(w.steps, "denoising step"),
        ]
        for w in found.work
    ]
    _section(f"Entities ({len(entities)})", entities)
    _section("Unsupported elements", [])
    _section("Repairs", [[line] for line in found.repairs])
    _section("Notes", [[line] for line in found.notes])
    _section("Labelled, but the model has no class for", [[name] for name in (*found.no_class, *lights)])
    _section("Pops into or out of view", pops)
    pictures = counted(found.frames * found.cameras, "picture")
    _section(f"Work to render {pictures} from {counted(found.cameras, 'camera')}", work)


def _section(title: str, rows: Sequence[Sequence[object]]) -> None:
    print(f"{title}:{'' if rows else ' none'}")
    print_table([["", *row] for row in rows])
