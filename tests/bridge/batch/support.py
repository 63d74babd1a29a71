"""Scenarios for batches, and batches run as a user runs them."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from bridge.cli import main
from tests.bridge.sources.builders import at_time, start, tag, write_scenario

FOREVER = ["--seconds", 14_000, "--fps", 1]
"""With these options `endless` runs for many minutes, while `scenario` stops by itself."""


def scenario(folder, name="drive", speed=10, **options):
    """Ego drives along x for 1 s, at the parameter `Speed`."""
    folder.mkdir(parents=True, exist_ok=True)
    declared = tag("ParameterDeclarations/ParameterDeclaration", name="Speed", parameterType="double", value=speed)
    options = {"init": {"Ego": start(100, "$Speed")}, "stop": at_time(1)} | options
    options["head"] = declared + options.get("head", "")
    return write_scenario(folder, **options).rename(folder / f"{name}.xosc")


def endless(folder, name="endless"):
    return scenario(folder, name, init={f"car{n}": start(10 + n, 0.01) for n in range(500)}, stop="")


def variation(path, scenario_name, *content):
    body = tag("ParameterValueDistribution", tag("ScenarioFile", filepath=scenario_name), *content)
    path.write_text(tag("OpenSCENARIO", tag("FileHeader", revMajor=1, revMinor=3), body), encoding="utf-8")
    return path


def one_of(name, *values):
    elements = [tag("Element", value=value) for value in values]
    return tag("DeterministicSingleParameterDistribution", tag("DistributionSet", *elements), parameterName=name)


def speeds(folder, *values):
    return variation(folder / "speeds.xosc", scenario(folder).name, tag("Deterministic", one_of("Speed", *values)))


def simreal(*arguments):
    return main([str(argument) for argument in arguments])


def jobs_in(out):
    return {job["folder"]: job for job in json.loads((out / "batch.json").read_text())["jobs"]}


def results_in(out):
    """The bytes of every result, without the records that hold timings."""
    files = [path for path in out.glob("[!.]*/**/*") if path.is_file() and path.name != "run.json"]
    return {path.relative_to(out): path.read_bytes() for path in files}


def wait_until(condition):
    """The limit is only there to end a test that has failed."""
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def is_at_work(out, job_number):
    """The scratch folder of the attempt at the job that is at this place in batch.json, once a worker has begun."""
    with suppress(FileNotFoundError):
        return next(out.glob(f".simreal-batch-*/{job_number}/.simreal-partial-*"), None)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def in_background(*arguments, env=None):
    command = [sys.executable, "-m", "bridge", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
