"""The `streaming` model file as users meet it, with the tiny golden checkpoint."""

import json

import numpy as np
import pytest
import torch

import generator
from bridge.jobs.render import render
from generator.coverage import coverage_warnings
from generator.settings import find_model
from tests.generator import goldens, tiny

pytestmark = pytest.mark.usefixtures("one_thread")


def test_it_says_when_a_rig_is_far_from_its_three_front_cameras():
    config = find_model("streaming")
    assert config.sampling.lag == 5
    assert coverage_warnings(config, tiny.conditions(1, tiny.NUSCENES[:3], size=config.size)) == []
    (warning,) = coverage_warnings(config, tiny.conditions(1, tiny.NUSCENES, size=config.size))
    assert "trained with 3 cameras" in warning
    assert warning.count("has no counterpart") == 3


def test_render(samples, tmp_path):
    model = goldens.write_golden_model(samples, "streaming", tmp_path)
    render("cut_in", tmp_path / "out", model=model, rig="front", seconds=0.3)
    assert json.loads((tmp_path / "out" / "run.json").read_text())["sampling"]["sampler"] == "queue"
    assert (tmp_path / "out" / "surround.mp4").stat().st_size


@pytest.mark.parametrize("variant", ["ctsd35", "streaming"])
def test_stepping_in_the_precision_used_on_a_gpu(samples, tmp_path, variant):
    path, clip, videos = goldens.write_golden_model(samples, variant, tmp_path), tiny.conditions(2, (0,)), []
    for dtype in (torch.float32, torch.float16):
        stepper = generator.load(path, "cpu", dtype).stepper()
        frames = [stepper.step(clip.window(0, 1)), stepper.step(clip.window(1, 2)), *stepper.drain()]
        videos.append(np.array([frame.images for frame in frames if frame], int))
    assert len(videos[1]) == 2
    assert np.abs(videos[0] - videos[1]).mean() < 1
