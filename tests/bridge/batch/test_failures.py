"""Real processes that hang, die or are killed."""

import signal

import pytest

import bridge
from tests.bridge.batch.support import (
    FOREVER,
    endless,
    has_ended,
    in_background,
    is_at_work,
    jobs_in,
    scenario,
    simreal,
    wait_until,
)


@pytest.fixture
def batch(tmp_path):
    """The arguments of a batch whose second job of three never ends."""
    sources = scenario(tmp_path, "first"), endless(tmp_path), scenario(tmp_path, "last")
    return ["batch", "convert", *sources, *FOREVER, "--jobs", 1, "-o", tmp_path / "out"]


def statuses(out):
    return [job["status"] for job in jobs_in(out).values()]


def test_a_hanging_job_is_ended(tmp_path, capsys):
    out = tmp_path / "out"
    assert simreal("batch", "convert", endless(tmp_path), *FOREVER, "--job-timeout", 0.2, "-o", out) == 1
    assert "not finished after 0.2 s" in capsys.readouterr().out
    assert jobs_in(out)["endless"]["fault"] == "timeout"
    assert sorted(path.name for path in out.iterdir()) == [".batch.lock", "batch.json", "index.html"]


def test_a_job_that_kills_two_workers_fails_alone(tmp_path, batch):
    out = tmp_path / "out"
    with in_background(*batch) as process:
        attempts = []
        for _ in range(2):
            attempts.append(wait_until(lambda: (attempt := is_at_work(out, 1)) not in attempts and attempt))
            (worker,) = process.children()
            worker.kill()
        printed = process.communicate(timeout=120)[0]
    assert process.returncode == 1
    assert statuses(out) == ["done", "failed", "done"]
    assert "its worker died (signal 9" in printed


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_an_ended_batch_leaves_no_worker_and_resumes(tmp_path, batch, capsys, ending):
    out = tmp_path / "out"
    with in_background(*batch) as process:
        wait_until(lambda: is_at_work(out, 1) and (out / "first" / "run.json").exists())
        (worker,) = process.children()
        assert simreal(*batch) == 2
        assert "another batch is running" in capsys.readouterr().err
        assert is_at_work(out, 1)
        process.send_signal(ending)
        printed = process.communicate(timeout=120)[0]
    wait_until(lambda: has_ended(worker))
    if ending == signal.SIGTERM:
        assert (process.returncode, printed.splitlines()[-1]) == (1, "error: interrupted")
    assert bool(list(out.glob(".simreal-*"))) == (ending == signal.SIGKILL)

    first = (out / "first" / "run.json").stat()
    scenario(tmp_path, "endless")
    assert simreal(*batch) == 0
    assert [job["reused"] for job in jobs_in(out).values()] == [True, False, False]
    assert (out / "first" / "run.json").stat().st_mtime_ns == first.st_mtime_ns
    assert not list(out.rglob(".simreal-*"))


def test_a_result_that_was_killed_while_being_replaced_is_made_again(tmp_path):
    source, out = scenario(tmp_path), tmp_path / "out"
    bridge.run_batch("convert", [source], out)
    (out / "drive" / ".simreal-replaced-0").mkdir()
    (out / "drive" / "run.json").rename(out / "drive" / ".simreal-replaced-0" / "run.json")
    (out / ".simreal-recording-0").mkdir()
    (job,) = bridge.run_batch("convert", [source], out)["jobs"]
    assert (job["folder"], job["status"], job["reused"]) == ("drive", "done", False)
    assert list(out.rglob(".simreal-*")) == [out / ".simreal-recording-0"]
