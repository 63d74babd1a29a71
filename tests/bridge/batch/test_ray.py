"""Batches on a Ray cluster of the test's own."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import bridge
from tests.bridge.batch.ray_head import ON_LOOPBACK
from tests.bridge.batch.support import (
    FOREVER,
    endless,
    has_ended,
    in_background,
    is_at_work,
    jobs_in,
    results_in,
    scenario,
    simreal,
    speeds,
    wait_until,
)


@pytest.fixture(scope="module")
def cluster():
    """Its process, its address, and the environment that lets a batch join it."""
    env = os.environ | ON_LOOPBACK | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    # Not under pytest's folder, which is too long for the paths of Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [sys.executable, Path(__file__).with_name("ray_head.py"), folder]
        with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as head:
            address = head.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield head, address, env


def busy_actors(head):
    found = []
    for process in head.children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * ("Runner.handle" in " ".join(process.cmdline()))
    return found


def test_a_killed_worker_costs_no_job_and_results_equal_local_ones(cluster, tmp_path):
    head, address, env = cluster
    sources, out = [endless(tmp_path), speeds(tmp_path, 1, 2, 3)], tmp_path / "out"
    with in_background(
        "batch", "convert", *sources, *FOREVER, "--jobs", 1, "--ray", address, "-o", out, env=env
    ) as run:
        wait_until(lambda: is_at_work(out, 0))
        (actor,) = busy_actors(head)
        # Stopped first, so that it has no chance to finish with the file that the second attempt is to read.
        actor.suspend()
        scenario(tmp_path, "endless")
        actor.kill()
        printed = run.communicate(timeout=180)[0]
    assert run.returncode == 0, printed
    assert [job["status"] for job in jobs_in(out).values()] == ["done"] * 4
    assert not list(out.rglob(".simreal-*"))
    assert simreal("batch", "convert", *sources, *FOREVER, "--jobs", 1, "-o", tmp_path / "local") == 0
    assert results_in(out) == results_in(tmp_path / "local")
    assert all(job["reused"] for job in bridge.run_batch("convert", sources, out, seconds=14_000.0, fps=1.0)["jobs"])


def test_a_killed_batch_leaves_no_actor(cluster, tmp_path):
    head, address, env = cluster
    with in_background(
        "batch", "convert", endless(tmp_path), *FOREVER, "--ray", address, "-o", tmp_path / "out", env=env
    ):
        wait_until(lambda: is_at_work(tmp_path / "out", 0))
        (actor,) = busy_actors(head)
    assert wait_until(lambda: has_ended(actor))


def test_an_address_where_nothing_listens_is_refused(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(bridge.InputError, match="no Ray cluster answers"):
            bridge.run_batch("convert", ["cut_in"], tmp_path, ray=f"127.0.0.1:{reserved.getsockname()[1]}")
