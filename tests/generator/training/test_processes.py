"""Two CPU processes against one. They are started once, and train all the recipes in turn."""

import json
import os
import socket
import subprocess
import zlib

import pytest
import torch

from generator.training.objective import NOISE, random_for
from generator.training.recipe import read_recipe
from generator.training.run import train
from generator.training.step import draw_step
from generator.training.step_config import StepConfig
from tests.generator.training.support import ROOT, SOURCES, command, stage, state, write_recipe

# With these betas AdamW's `exp_avg` is the last gradient, and with this rate the weights all but stay.
KEEPS_GRADIENT = {"optimizer": {"betas": [0, 0.999], "max_gradient_norm": 0.1}, "schedule": {"learning_rate": 1e-9}}
HALF_OFF = {"video_prediction": 0.5, "image_prediction": 0, "video_generation": 0, "image_generation": 0.5}
ALL_OFF = HALF_OFF | {"video_prediction": 0, "image_generation": 1}
PAIR = [{"clips": 2, "frames": 3}]
MEASURED = [
    stage(1, name="plain", batches=[{"clips": 4, "frames": 3, "views": 2}], **KEEPS_GRADIENT),
    stage(2, name="uneven", batches=[{"clips": 5, "frames": 2, "clips_at_once": 2}], **KEEPS_GRADIENT),
    stage(2, name="all-off", batches=PAIR, step={"tasks": ALL_OFF}, trains="new_modules", **KEEPS_GRADIENT),
    *(stage(1, name=f"half-off-{n}", batches=PAIR, step={"tasks": HALF_OFF}, **KEEPS_GRADIENT) for n in range(3)),
    stage(
        1,
        name="unrelated",
        trains="new_modules",
        unrelated_views=True,
        adapter=False,
        batches=[{"clips": 2, "frames": 2, "views": 2}],
        **KEEPS_GRADIENT,
    ),
    stage(1, name="lora", trains="lora", **KEEPS_GRADIENT),
]
DATA = ("three", "two")
MODES = ("ddp", "fsdp")


def one_process(path):
    train(read_recipe(path), SOURCES, path.parent / path.name.partition(".")[0], progress=False)


@pytest.fixture(scope="module")
def runs(start, tmp_path_factory):
    folder, recipes = tmp_path_factory.mktemp("processes"), []
    for mode in MODES:
        common = {"data": DATA, "parallel": mode, "gradient_checkpointing": True}
        recipes.append(write_recipe(folder / mode, start, *MEASURED, **common))
        one_process(write_recipe(folder / f"{mode}-resumed", start, stage(2), **common))
        recipes.append(write_recipe(folder / f"{mode}-resumed", start, stage(5), preview_every=4, **common))
        half = stage(12, box_weight=1000, batches=PAIR, trains="new_modules")
        recipes.append(write_recipe(folder / f"{mode}-half", start, half, precision="float16", **common))
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    place |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    processes = [
        subprocess.Popen(command(*recipes), cwd=ROOT, env=os.environ | place | {"RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [process.wait(600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    one_process(write_recipe(folder / "one", start, *MEASURED, data=DATA))
    one_process(write_recipe(folder / "one-unbroken", start, stage(5), data=DATA))
    one_process(write_recipe(folder / "one-half", start, half, data=DATA, precision="float16"))
    return folder


def gradients(saved):
    return {key: value for key, value in saved.items() if key.endswith(".exp_avg") and value.any()}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", [settings["name"] for settings in MEASURED])
def test_two_processes_give_the_gradients_of_one_with_the_whole_batch(runs, mode, name):
    one, two = state(runs / "one", name), state(runs / mode, name)
    assert len(gradients(one)) > 10
    torch.testing.assert_close(two["losses"], one["losses"], rtol=1e-5, atol=0)
    torch.testing.assert_close(gradients(two), gradients(one), rtol=1e-4, atol=1e-7)
    assert any("temporal" in key for key in gradients(one)) != (name == "all-off") or name.startswith("half-off")


def test_some_step_has_the_temporal_blocks_off_in_one_process_only():
    def temporal(name, clip):
        random = random_for(0, zlib.crc32(name.encode()), NOISE, 0, clip)
        return draw_step(StepConfig(tasks=HALF_OFF), torch.zeros(1, 3, 1, 1, 1, 1), random).temporal.item()

    assert any(temporal(f"half-off-{n}", 0) != temporal(f"half-off-{n}", 1) for n in range(3))


@pytest.mark.parametrize("mode", MODES)
def test_two_processes_resume_the_run_of_one_and_make_its_previews(runs, mode):
    two, one = runs / f"{mode}-resumed", runs / "one-unbroken"
    torch.testing.assert_close(state(two)["losses"], state(one)["losses"], rtol=1e-3, atol=0)
    assert sorted(file.name for file in (two / "previews").iterdir()) == ["only-000004.mp4", "only-000005.mp4"]
    assert json.loads((runs / mode / "unreadable.json").read_text()) == {"5.jpg": "truncated"}


@pytest.mark.parametrize("mode", MODES)
def test_two_processes_skip_the_steps_that_overflow_together(runs, mode):
    two, one = state(runs / f"{mode}-half"), state(runs / "one-half")
    assert 0 < two["optimizer.denoiser.view_mixers.0.mix_factor.step"] < 12
    assert all(value.isfinite().all() for value in two.values())
    torch.testing.assert_close(two["losses"][:3], one["losses"][:3], rtol=5e-3, atol=0)
