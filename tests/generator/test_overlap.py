"""Work that is done ahead of the caller: on threads, and by the text encoders."""

import gc
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from generator import sd3
from generator.errors import InputError
from generator.parts import PromptCache
from generator.sampling.ahead import ahead
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")

samplers = pytest.mark.parametrize(
    "sampling", [{"window": 4, "carried_frames": 1}, {"sampler": "queue", "window": 2, "carried_frames": 0}]
)


def overlapping(**sampling):
    model = tiny.model(**sampling)
    model.overlap = True
    return model


def helpers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("simreal-ahead")]


class Source:
    def __init__(self, clip, broken_from=None):
        self.clip, self.broken_from = clip, broken_from

    def __len__(self):
        return len(self.clip)

    def window(self, start, stop):
        if self.broken_from is not None and stop > self.broken_from:
            raise InputError("broken")
        return self.clip.window(start, stop)


@samplers
def test_overlap_changes_no_frame(sampling):
    clip, real = tiny.conditions(9), tiny.frames(9)
    options = {"reference": real[:1], "video": real}
    assert_array_equal(
        overlapping(**sampling).generate(clip, **options), tiny.model(**sampling).generate(clip, **options)
    )
    assert torch.is_grad_enabled() and not helpers()


def test_the_next_window_is_denoised_while_the_caller_holds_this_one():
    second = threading.Event()
    stream = overlapping(window=4, carried_frames=1).stream(
        tiny.conditions(20), progress=lambda done, _: done == 4 and second.set()
    )
    next(stream)
    assert second.wait(60)
    stream.close()


def test_closing_a_stream_ends_the_window_in_hand():
    started, steps = threading.Event(), []

    def progress(done, _):
        steps.append(done)
        if done == 6:
            started.set()
            assert stream.gi_frame.f_locals["request"].abandoned.wait(60)

    stream = overlapping(window=4, carried_frames=1, steps=5).stream(tiny.conditions(20), progress=progress)
    next(stream)
    assert started.wait(60)
    stream.close()
    assert steps[-1] == 6 and not helpers()


@samplers
def test_an_error_comes_after_the_frames_before_it(sampling):
    frames = []
    with pytest.raises(InputError, match="broken"):
        for run in overlapping(**sampling).stream(Source(tiny.conditions(9), broken_from=5)):
            frames += list(run)
    assert len(frames) == 4 and not helpers()


@samplers
def test_a_source_may_fill_the_same_array_each_time(sampling):
    clip, model, asked = tiny.conditions(7), overlapping(**sampling), threading.Semaphore(0)
    source, memory, reads = Source(clip), np.empty_like(clip.layout), 2 if model.config.sampling.lag else 3

    def window(start, stop):
        memory[: stop - start] = clip.layout[start:stop]
        asked.release()
        return replace(clip.window(start, stop), layout=memory[: stop - start])

    def read_ahead(given, usual=model._read_ahead):
        """Lets the source draw the second window before the first is used."""
        for index, conditions in enumerate(usual(given)):
            assert index or all(asked.acquire(timeout=60) for _ in range(reads))
            yield conditions

    source.window, model._read_ahead = window, read_ahead
    assert_array_equal(model.generate(source), tiny.model(**sampling).generate(clip))


def test_work_ahead_is_done_on_the_gpu_and_stream_of_the_caller(monkeypatch):
    current, device = threading.local(), torch.device("cuda", 1)
    current.stream = "the caller's"
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: current.stream)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: setattr(current, "device", device))
    monkeypatch.setattr(torch.cuda, "set_stream", lambda stream: setattr(current, "stream", stream))
    found = ahead((vars(current).copy() for _ in "a"), device, threading.Event())
    assert list(found) == [{"device": device, "stream": "the caller's"}]


def test_a_forgotten_stream_can_be_collected_on_a_thread_that_works_for_it():
    source, forgotten, collected = Source(tiny.conditions(20)), threading.Event(), threading.Event()

    def window(start, stop):
        if start == 6 and forgotten.wait(60):
            gc.collect()
            collected.set()
        return source.clip.window(start, stop)

    source.window = window
    cycle = [overlapping(window=4, carried_frames=1).stream(source)]
    cycle.append(cycle)
    next(cycle[0])
    threads = helpers()
    del cycle
    forgotten.set()
    assert collected.wait(60)
    for thread in threads:
        thread.join(60)
    assert len(threads) == 2 and not helpers()


AT_EXIT = """
import threading
from itertools import count
import torch
from generator.sampling.ahead import ahead

cpu, abandoned = torch.device("cpu"), threading.Event()

def slow():
    for index in ahead((index for index in count()), cpu, threading.Event()):
        if index:
            print("given up:", abandoned.wait(60))
        yield index

def later():
    threading.main_thread().join()
    print(*ahead((letter for letter in "ab"), cpu, threading.Event()))

stream = ahead(slow(), cpu, abandoned)
next(stream)
threading.Thread(target=later).start()
"""


def test_the_end_of_a_program_stops_work_ahead_but_not_a_thread_that_uses_it():
    ended = subprocess.run(
        [sys.executable, "-c", AT_EXIT], cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "a b\ngiven up: True\n", "")


@samplers
@pytest.mark.parametrize("lazy", [False, True])
def test_the_text_encoder_runs_once_for_a_job(sampling, lazy):
    model, runs = tiny.model(**sampling), []
    encoder = model.text_encoder._encoder
    encode, encoder.encode = encoder.encode, lambda prompts: runs.append(prompts) or encode(prompts)
    source = clip = replace(tiny.conditions(9), prompts=tuple((str(frame),) * 3 for frame in range(9)))
    if lazy:
        source = Source(clip)
        source.prompts = lambda frame: clip.prompts[frame]
    assert_array_equal(model.generate(source), tiny.model(**sampling).generate(Source(clip)))
    assert runs == [["", *"012345678"]]


def test_more_prompts_than_the_cache_holds_are_encoded_in_turns():
    encoder, runs = tiny.HashTextEncoder(), []
    cache = PromptCache(encoder, capacity=4)
    cache.expect("abcdefghij")
    for prompt in "abcdefghij":
        assert torch.equal(cache.encode([prompt])[0], tiny.HashTextEncoder().encode([prompt])[0])
        runs.append(len(encoder.asked))
    assert encoder.asked == list("abcdefghij") and len(set(runs)) == 3


def test_text_encoders_that_visit_a_layer_at_a_time_give_the_same(samples):
    folder, prompts = samples / "reference" / "sd3_base", ["", "night. rain", "a bus"]
    resting, visiting = sd3.SD3TextEncoder(folder), sd3.SD3TextEncoder(folder)
    for encoder in visiting.encoders:
        sd3.cpu_offload(encoder, torch.device("cpu"))
    for _ in range(2):
        torch.testing.assert_close(visiting.encode(prompts), resting.encode(prompts))
        assert all(weight.is_meta for encoder in visiting.encoders for weight in encoder.parameters())
    torch.testing.assert_close(visiting.weights, resting.weights)
    assert visiting.widths == tuple(part.shape[-1] for part in resting.encode(prompts))
