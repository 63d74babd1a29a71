"""`simreal batch convert`, `render` and `drive`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import bridge
from bridge.cli import options
from bridge.cli.convert import SkipFlagged
from bridge.cli.drive import AGENT_HELP, MODEL_HELP, AgentConfig, AgentTimeout, ControlRate, StopOnCollision
from bridge.cli.table import counted, print_table, printable
from bridge.jobs.formats import Format
from bridge.sources.carla.connection import HOST, PORT, TIMEOUT_S
from generator.errors import InputError

Sources = Annotated[list[str], Argument(metavar="SOURCES...", help="Any SOURCE, folders to search, or quoted globs.")]
Weathers = Annotated[
    list[str] | None,
    Option("--weather", metavar="NAMES|FILE", help="Presets such as night,rain, or a YAML file. Repeatable."),
]
Rigs = Annotated[
    list[str] | None, Option("--rig", metavar="NAME|FILE", help="A shipped rig or a YAML file. Repeatable.")
]
Seeds = Annotated[list[int] | None, Option("--seed", metavar="N", help="The default is 0. Repeatable.")]
Split = Annotated[str | None, Option("--split", metavar="NAME", help="Of a data set, only this split, such as val.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="N", help="Jobs at a time (default: one a core or GPU).")]
Ray = Annotated[str | None, Option("--ray", metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT or auto.")]
JobTimeout = Annotated[
    float | None,
    Option("--job-timeout", metavar="S", help="End a job after this long (default: 15 min for scenes, else 12 h)."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Also redo the jobs that are up to date.")]

_SCORE_HEAD = ("job", "score", "route", "collisions", "red lights", "off road", "least TTC", "comfort", "result")

batch = typer.Typer(rich_markup_mode=None, help="Convert, render or drive many sources. Run it again to resume.")


@batch.command()
def convert(
    sources: Sources,
    out: options.Out,
    to: options.To = Format.SCENE,
    skip_flagged: SkipFlagged = False,
    weathers: Weathers = None,
    rigs: Rigs = None,
    jobs: Jobs = None,
    ray: Ray = None,
    job_timeout: JobTimeout = None,
    scene: options.Scene = None,
    split: Split = None,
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
    overwrite: Overwrite = False,
) -> None:
    """Convert each source and case, in each weather and with each rig."""
    given = options.played(seconds, fps, map, ego, assignments, ego_driver) | {"scene": scene, "split": split}
    given |= {"to": to, "skip_flagged": skip_flagged, "sim": sim, "host": host, "port": port, "timeout": timeout}
    _run(
        "convert",
        sources,
        out,
        weathers,
        rigs,
        jobs=jobs,
        ray=ray,
        job_timeout=job_timeout,
        overwrite=overwrite,
        **given,
    )


@batch.command()
def render(
    sources: Sources,
    out: options.Out,
    model: options.Model = "auto",
    preset: options.Preset = None,
    accelerate: options.Accelerate = None,
    weathers: Weathers = None,
    seeds: Seeds = None,
    rigs: Rigs = None,
    jobs: Jobs = None,
    ray: Ray = None,
    job_timeout: JobTimeout = None,
    prompt: options.Prompt = None,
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
    split: Split = None,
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
    overwrite: Overwrite = False,
) -> None:
    """Render each source and case, in each weather, with each seed and with each rig."""
    given = options.played(seconds, fps, map, ego, assignments, ego_driver) | {"scene": scene, "split": split}
    given |= {"model": model, "seeds": seeds or (), "prompt": prompt, "reference": reference, "video": video}
    given |= {"verify": verify, "detector": detector, "min_adherence": min_adherence, "retries": retries}
    given |= {"verify_every": verify_every, "preset": preset, "accelerate": accelerate or ()}
    given |= {"strength": strength, "shift": shift, "sim": sim, "host": host, "port": port, "timeout": timeout}
    _run(
        "render",
        sources,
        out,
        weathers,
        rigs,
        jobs=jobs,
        ray=ray,
        job_timeout=job_timeout,
        overwrite=overwrite,
        **given,
    )


@batch.command()
def drive(
    sources: Sources,
    out: options.Out,
    agent: Annotated[str, Option("--agent", metavar="FILE.py", help=AGENT_HELP)],
    model: Annotated[str, Option("--model", metavar="M", help=MODEL_HELP)] = "auto",
    preset: options.Preset = None,
    accelerate: options.Accelerate = None,
    weathers: Weathers = None,
    seeds: Seeds = None,
    rigs: Rigs = None,
    jobs: Jobs = None,
    ray: Ray = None,
    job_timeout: JobTimeout = None,
    prompt: options.Prompt = None,
    agent_config: AgentConfig = None,
    agent_timeout: AgentTimeout = None,
    control_hz: ControlRate = None,
    stop_on_collision: StopOnCollision = False,
    scene: options.Scene = None,
    split: Split = None,
    seconds: options.Seconds = None,
    fps: options.Fps = None,
    map: options.Map = None,
    ego: options.Ego = None,
    assignments: options.Set = None,
    sim: options.Sim = "builtin",
    host: options.Host = HOST,
    port: options.Port = PORT,
    timeout: options.Timeout = TIMEOUT_S,
    overwrite: Overwrite = False,
) -> None:
    """Let one agent drive each source and case, in each weather, with each seed and with each rig."""
    given = options.played(seconds, fps, map, ego, assignments, "none") | {
        "ego_driver": None,
        "scene": scene,
        "split": split,
    }
    given |= {"agent": agent, "agent_config": agent_config, "agent_timeout": agent_timeout, "control_hz": control_hz}
    given |= {"model": model, "seeds": seeds or (), "prompt": prompt, "stop_on_collision": stop_on_collision}
    given |= {"preset": preset, "accelerate": accelerate, "sim": sim, "host": host, "port": port, "timeout": timeout}
    given |= {"jobs": jobs, "ray": ray, "job_timeout": job_timeout, "overwrite": overwrite}
    _run("drive", sources, out, weathers, rigs, **{name: value for name, value in given.items() if value is not None})


def _run(
    command: str, sources: list[str], out: Path, weathers: list[str] | None, rigs: list[str] | None, **given: Any
) -> None:
    report = bridge.run_batch(command, sources, out, weathers=weathers or (), rigs=rigs or (), progress=True, **given)
    jobs = report["jobs"]
    done, failed = ([job for job in jobs if job["status"] == status] for status in ("done", "failed"))
    # Failures come last, where they stay on the screen.
    if command == "drive":
        print_table([_SCORE_HEAD, *map(_score_row, [*done, *failed])])
        if done:
            mean = sum(job["score"]["driving_score"] for job in done) / len(done)
            print(f"Mean driving score of the {counted(len(done), 'job')} that did not fail: {mean:.1f}")
    else:
        failures = ((job["folder"], "failed", job["cause"]) for job in failed)
        print_table([("job", "result", "detail"), *map(_done_row, done), *failures])
    reused = sum(job["reused"] for job in done)
    summary = f"{counted(len(jobs), 'job')}: {len(done) - reused:,} done, {reused:,} up to date, {len(failed):,} failed"
    if flagged := sum(job["adherence"]["flagged"] for job in done if "adherence" in job):
        summary += f"; {flagged:,} flagged"
    if skipped := len(report["skipped"]):
        summary += f"; {skipped:,} skipped"
    print(printable(f"{summary}. See {out / 'index.html'} and {out / 'batch.json'}"), flush=True)
    if merged := report.get("data_set"):
        print(printable(f"The jobs that are done form one data set: {out / merged}"), flush=True)
    if failed:
        only_input = all(job["fault"] == "input" for job in failed)
        raise (InputError if only_input else ChildProcessError)(
            f"{len(failed):,} of {counted(len(jobs), 'job')} failed"
        )


def _done_row(job: dict[str, Any]) -> tuple[str, str, str]:
    details = [counted(job["frames"], "frame")]
    if (judged := job.get("adherence")) and judged["score"] is not None:
        details.append(f"adherence {judged['score']:.2f}" + " (flagged)" * judged["flagged"])
    if job.get("left_out"):
        details.append(f"{job['left_out']:,} left out as flagged")
    if job["remarks"]:
        details.append(f"{counted(job['remarks'], 'remark')} in run.json")
    return job["folder"], "up to date" if job["reused"] else "done", ", ".join(details)


def _score_row(job: dict[str, Any]) -> tuple[str, ...]:
    """A dash stands for what was not measured."""
    forms = {"driving_score": "{:.1f}", "route_completion": "{:.0%}", "collisions": "{}", "red_lights": "{}"}
    forms |= {"off_road_share": "{:.0%}", "least_time_to_collision_s": "{:.2f} s", "comfortable_share": "{:.0%}"}
    score = job.get("score", {})
    cells = ("-" if score.get(name) is None else form.format(score[name]) for name, form in forms.items())
    result = f"failed: {job['cause']}" if job["status"] == "failed" else "up to date" if job["reused"] else "done"
    return job["folder"], *cells, result
