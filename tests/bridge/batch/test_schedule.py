"""The rules for handing out jobs, with workers that follow a script."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.batch.crew import choose_crew
from bridge.batch.report import Report
from bridge.batch.schedule import Schedule
from generator.errors import InputError


class Scripted:
    """Answers at once, except to a job that hangs. Like a real worker, it reports its death when it is stopped."""

    def __init__(self, deliver, script, start):
        self.deliver, self.script, self.stopped, self.is_sound = deliver, script, False, True
        if start != "hang":
            deliver({"fault": start, "cause": "no start"} if start else {})

    def send(self, request):
        assert self.is_sound
        assert not self.stopped
        fate = self.script[request["job"]].pop(0)
        self.is_sound = fate in (None, "input")
        if fate != "timeout":
            self.deliver({"fault": fate, "cause": fate} if fate else {})

    def stop(self):
        self.stopped = True
        self.deliver({"fault": "crash", "cause": "stopped"})


def outcomes(script, slots, starts=()):
    workers, starts = {}, list(starts)

    def start(slot, deliver):
        assert slot < slots
        assert slot not in workers or workers[slot].stopped
        workers[slot] = Scripted(deliver, script, starts.pop(0) if starts else None)
        return workers[slot]

    try:
        schedule = Schedule(start, slots, lambda job: {"job": job}, timeout_s=1e-4)
        return sorted(
            ((job, reply.get("fault")) for job, reply in schedule.run(range(len(script)))), key=lambda o: o[0]
        )
    finally:
        assert all(worker.stopped for worker in workers.values())


FATES = st.sampled_from([None, "input", "error", "crash", "timeout"])


@given(st.lists(st.tuples(FATES, FATES), max_size=12), st.integers(1, 4))
def test_each_job_has_one_outcome_and_only_a_crash_is_tried_again(fates, slots):
    expected = [second if first == "crash" else first for first, second in fates]
    assert outcomes([list(pair) for pair in fates], slots) == list(enumerate(expected))


def test_a_worker_that_never_starts_holds_no_job():
    assert outcomes([[None], [None]], 2, starts=["hang"]) == [(0, None), (1, None)]


def test_workers_that_cannot_start_end_the_batch():
    assert outcomes([[None]], 1, starts=["crash", "error"]) == [(0, None)]
    with pytest.raises(ChildProcessError, match="3 tries: no start"):
        outcomes([[None]], 1, starts=["crash", "error", "crash"])
    with pytest.raises(InputError, match="no start"):
        outcomes([[None], [None]], 2, starts=["input"])


class Machine:
    def __init__(self, cpus, gpus):
        self.cpus, self.gpus = lambda: cpus, lambda: gpus


@pytest.mark.parametrize(
    ("gpus", "model", "jobs", "carla", "expected"),
    [
        (2, None, None, False, (8, False, None)),
        (2, "auto", None, False, (2, True, "unimlvg")),
        (2, "auto", 5, False, (2, True, "unimlvg")),
        (2, "draft", 1, False, (1, True, "draft")),
        (0, "auto", None, False, (8, False, "draft")),
        (0, "unimlvg", None, False, (1, False, "unimlvg")),
        (0, None, 4, True, (1, False, None)),
    ],
)
def test_how_many_workers_there_are(gpus, model, jobs, carla, expected):
    crew = choose_crew(Machine(8, gpus), model, jobs, carla)
    assert (crew.size, crew.gpu, crew.model) == expected


def test_writing_the_report_takes_a_fixed_share_of_the_time(tmp_path, monkeypatch):
    """On a clock by which a job takes 10 ms, and writing 0.1 ms for each job in the file."""
    clock = Counter()

    class Entries(list):
        def __iter__(self):
            clock["writing"] += 1e-4 * len(self)
            return super().__iter__()

    monkeypatch.setattr("bridge.batch.report.monotonic", clock.total)
    for count in (200, 20_000):
        clock.clear()
        report = Report(tmp_path, {}, Entries([{"status": "done"}] * count))
        for _ in range(count):
            clock["jobs"] += 0.01
            report.refresh()
        assert 0 < clock["writing"] < 0.05 * clock["jobs"]
