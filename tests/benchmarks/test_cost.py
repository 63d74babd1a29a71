"""`unimlvg` at full size on the meta device, against what OpenDWM was counted to do."""

import json

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.generation.counting import overlapped_peak, window_operations, write_inputs
from benchmarks.generation.ours import Ours
from benchmarks.generation.tracing import Trace
from benchmarks.generation.workers import Timed


def test_trace_agrees_with_torchs_counter_and_with_bytes_counted_by_hand():
    def work():
        weight = torch.empty(256, 256, device="meta")
        for _ in range(2):
            x = (torch.empty(4, 512, 256, device="meta") @ weight).relu_()
            x = torch.nn.functional.scaled_dot_product_attention(*[x[None]] * 3)
            del x

    with FlopCounterMode(display=False) as counter:
        work()
    with Trace() as trace:
        work()
    assert trace.lap() == {"denoising": counter.get_total_flops()}
    # The weight, and two tensors at a time: attention's scores are never stored.
    assert trace.peak_bytes["denoising"] == pytest.approx(4 * (256 * 256 + 2 * 4 * 512 * 256), rel=0.01)


@pytest.mark.parametrize(("preset", "steps", "fewer"), [("exact", 2, 1.16), ("fast", None, 4)])
def test_operations_and_memory_of_a_window(samples, tmp_path, preset, steps, fewer):
    inputs, run = write_inputs(tmp_path), Timed()
    with Trace() as trace:
        model = Ours(inputs.model, "meta", "float16", preset, [])
        trace.loaded()
        model.generate(dict(np.load(inputs.clip)), steps, lambda: run.laps.append({"operations": trace.lap()}))
        run.laps.append({"operations": trace.lap()})

    cost = json.loads((samples / "reference" / "cost.json").read_text())
    outside, images = cost["outside_the_loop"], 19 * 6
    prompt = outside["t5_xxl_one_prompt"] + outside["clip_pair_one_prompt"]
    peer = 40 * cost["steps"]["unimlvg"]["total"] + images * (2 * prompt + outside["vae_decode_256x448"])
    first, later = window_operations(run, steps and inputs.steps)
    assert first["decoding"] == images * outside["vae_decode_256x448"]
    assert peer / later.total() > peer / first.total() >= fewer
    assert 2 * 3.3e9 < trace.peak_bytes["weights"] < overlapped_peak(trace.peak_bytes) <= 24e9
