"""`simreal batch`: plans the jobs, runs those that are not done, and reports on all."""

import shutil
from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bridge.batch.cluster import connected
from bridge.batch.crew import MAX_WORKERS, choose_crew
from bridge.batch.folder import BatchFolder, Run, opened
from bridge.batch.job import Job
from bridge.batch.local import LocalPool
from bridge.batch.merge import MERGED, check_target, merge_exports
from bridge.batch.report import DONE, FAILED, PENDING, Report
from bridge.batch.runner import Reply, reply_to
from bridge.batch.schedule import Schedule
from bridge.batch.scores import adherence_summary, summary
from bridge.batch.settings import MAX_JOBS, Variant, checked_options, cross, shared_settings, too_many_jobs
from bridge.batch.sources import ALL_FLAGGED, Search, absolute
from bridge.exports.report import write_index
from bridge.jobs.output import log
from bridge.sources.openscenario.variations import Parameters, as_case
from generator.errors import InputError, check_time_limit

SCENE_TIMEOUT_S, PICTURES_TIMEOUT_S = 900.0, 43_200.0


def run_batch(
    command: str,
    sources: Sequence[str | Path],
    out: str | Path,
    *,
    weathers: Sequence[str | Path] = (),
    seeds: Sequence[int] = (),
    rigs: Sequence[str | Path] = (),
    parameters: Parameters | None = None,
    scene: str | None = None,
    split: str | None = None,
    model: str | Path = "auto",
    jobs: int | None = None,
    ray: str | None = None,
    job_timeout: float | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Runs `"convert"`, `"render"` or `"drive"` for each source, case, weather, seed and rig; returns `batch.json`.

    A data set gives a job for each scene, or for those that `scene` or `split` names. `options` are the command's
    other keywords. A job that fails is listed, not raised. Jobs that `out` holds already are redone only if their
    inputs or settings have changed, or with `overwrite`.
    """
    options, renders = checked_options(command, options), command != "convert"
    if job_timeout is None:
        job_timeout = PICTURES_TIMEOUT_S if renders or "to" in options else SCENE_TIMEOUT_S
    _check_limits(jobs, job_timeout)
    if not renders and (seeds or model != "auto"):
        raise InputError("seeds and a model apply only to batch render and batch drive")
    if is_preview := command == "drive" and str(model).lower() == "preview":
        options["model"] = "preview"
    for name, values in {"sources": sources, "weathers": weathers, "rigs": rigs}.items():
        if isinstance(values, str | Path):
            raise InputError(f"must be a list, such as [{str(values)!r}]", place=name)
    if scene is not None and split is not None:
        raise InputError("give --scene or --split, not both")
    search = Search(absolute(out), as_case(parameters), scene, split, options.get("skip_flagged", False))
    planned = _plan(search, sources, cross(weathers, list(seeds) or [0] * renders, rigs), progress)
    if (to := options.get("to")) in MERGED:
        check_target(search.out / to, (job.source.path for job in planned))

    with nullcontext(LocalPool()) if ray is None else connected(ray) as pool:
        crew = choose_crew(
            pool, str(model) if renders and not is_preview else None, jobs, options.get("sim") == "carla"
        )
        with opened(search.out, shared_settings(options, crew.config)) as folder:
            entries = [_first_entry(job, folder, overwrite) for job in _shown(planned, "comparing", progress)]
            head: dict[str, Any] = {
                "command": command,
                "model": crew.config.name if crew.config else options.get("model"),
            }
            head |= {"settings": options, "skipped": search.skipped, "other_results": folder.unclaimed()}
            report = Report(folder.path, head, entries)
            setup = {"command": command, "options": options, "model": crew.model}

            def request(index: int) -> dict[str, Any]:
                # What a crashed attempt left is in the way of the next.
                shutil.rmtree(_workplace(folder, index), ignore_errors=True)
                job = planned[index]
                return {
                    "source": str(job.source.played),
                    "out": str(_workplace(folder, index) / "out"),
                    **job.options(),
                }

            schedule = Schedule(lambda slot, to: pool.start(slot, setup, crew.gpu, to), crew.size, request, job_timeout)
            try:
                _run_pending(schedule, planned, entries, folder, report, progress)
                if to in MERGED:
                    report.head |= _merged(to, folder.path, entries, progress)
            finally:
                result = report.write()
            write_index(folder.path, result)
    return result


def _check_limits(jobs: int | None, timeout_s: float) -> None:
    if jobs is not None and not 1 <= jobs <= MAX_WORKERS:
        raise InputError(f"must be from 1 to {MAX_WORKERS}, not {jobs}", place="--jobs")
    check_time_limit(timeout_s, "--job-timeout")


def _shown(items: Any, doing: str, progress: bool) -> Any:
    return tqdm(items, doing, leave=False, delay=2, disable=None if progress else True)


def _plan(search: Search, sources: Sequence[str | Path], variants: list[Variant], progress: bool) -> list[Job]:
    jobs: list[Job] = []
    for source in _shown(search.sources(sources), "searching", progress):
        jobs += [Job(source, variant) for variant in variants]
        if len(jobs) > MAX_JOBS:
            raise too_many_jobs()
    if flagged := list(search.skipped.values()).count(ALL_FLAGGED):
        if not jobs:
            raise InputError("every frame of every clip is flagged, so none is left", place="--skip-flagged")
        log.warning(f"clips left out since every frame is flagged: {flagged:,}; batch.json lists them as skipped")
    # With nothing to work on there is no batch, and no folder is made for one.
    if not any(job.source.fault is None or job.source.path.is_file() for job in jobs):
        raise InputError(jobs[0].source.fault or "" if jobs else "no sources were given")
    if (search.scene or search.split) and not any(job.source.scene for job in jobs):
        raise InputError("--scene and --split apply only to data sets, and none was given")
    return jobs


def _first_entry(job: Job, folder: BatchFolder, overwrite: bool) -> dict[str, Any]:
    name = folder.name_of(job)
    entry = {"folder": name, "status": PENDING, **job.identity(), **job.options()}
    if job.source.fault:
        entry |= {"status": FAILED, "fault": "input", "cause": job.source.fault}
    elif not overwrite and (run := folder.current_run(job, name)):
        entry |= _done(run, folder.path / name, reused=True)
    return entry


def _done(run: Run, path: Path, reused: bool) -> dict[str, Any]:
    remarks = sum(len(run[kind]) for kind in ("repairs", "notes", "warnings"))
    exports = run.get("exports", {}).values() if run["command"] == "convert" else ()
    remarks += sum(len(export["notes"]) for export in exports)
    seconds = run["timings_s"]["total"]
    entry = {"status": DONE, "reused": reused, "frames": run["frames"], "remarks": remarks, "time_s": seconds}
    if left_out := sum(len(export["left_out"]) for export in exports):
        entry["left_out"] = left_out
    if cause := run.get("agent_error"):
        entry |= {"status": FAILED, "fault": "agent", "cause": cause}
    if len(attempts := run.get("attempts", ())) > 1:
        entry |= {"tried_seeds": [attempt["seed"] for attempt in attempts], "kept_seed": run["seed"]}
    return entry | adherence_summary(path) | ({"score": summary(run["score"])} if "score" in run else {})


def _merged(to: str, out: Path, entries: list[dict[str, Any]], progress: bool) -> dict[str, str]:
    """Joins the jobs that are done, and gives what `batch.json` says of that."""
    if done := [out / entry["folder"] for entry in entries if entry["status"] == DONE]:
        merge_exports(to, done, out / to, progress)
        return {"data_set": to}
    if (out / to).exists():
        log.warning(f"no job is done, so {out / to} is still the data set of an earlier run")
    return {}


def _workplace(folder: BatchFolder, index: int) -> Path:
    return folder.scratch / str(index)


def _run_pending(
    schedule: Schedule,
    jobs: list[Job],
    entries: list[dict[str, Any]],
    folder: BatchFolder,
    report: Report,
    progress: bool,
) -> None:
    report.write()
    pending = [index for index, entry in enumerate(entries) if entry["status"] == PENDING]
    failed = sum(entry["status"] == FAILED for entry in entries)
    with (
        closing(schedule.run(pending)) as outcomes,
        tqdm(total=len(pending), unit="job", mininterval=1, disable=not (progress and pending)) as bar,
    ):
        for index, reply in outcomes:
            entries[index] |= _outcome(jobs[index], entries[index]["folder"], reply, folder, _workplace(folder, index))
            failed += entries[index]["status"] == FAILED
            bar.set_postfix_str(f"{failed} failed" if failed else "", refresh=False)
            bar.update()
            report.refresh()


def _outcome(job: Job, name: str, reply: Reply, folder: BatchFolder, workplace: Path) -> dict[str, Any]:
    try:
        # What was driven before an agent failed is kept.
        if reply and not (reply["fault"] == "agent" and (workplace / "out").is_dir()):
            return {"status": FAILED, **reply}
        return _done(folder.publish(job, name, workplace / "out"), folder.path / name, reused=False)
    except (InputError, OSError) as error:
        return {"status": FAILED, **reply_to(error)}
    finally:
        shutil.rmtree(workplace, ignore_errors=True)
