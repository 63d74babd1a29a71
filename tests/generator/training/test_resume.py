import json
import os
import shutil
import signal
import subprocess
import time

import pytest
import torch
from filelock import FileLock
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from generator.errors import InputError
from generator.training.recipe import read_recipe
from generator.training.run import train
from tests.generator.training.support import ROOT, SOURCES, Signalling, command, run, stage, state, write_recipe


def assert_same(folder, other):
    torch.testing.assert_close(state(folder), state(other), rtol=0, atol=0)
    assert (folder / "denoiser.safetensors").read_bytes() == (other / "denoiser.safetensors").read_bytes()


def test_a_killed_run_resumes_to_the_losses_of_an_unbroken_one(start, tmp_path):
    settings, folder = stage(8, optimizer={"kind": "muon", "max_gradient_norm": 1}), tmp_path / "run"
    recipe = write_recipe(folder, start, settings, save_every=3)
    killed = subprocess.run(command(recipe), cwd=ROOT, env=os.environ | {"KILL_AT": "21"}, timeout=600, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert len(state(folder)["losses"]) == 3
    (folder / "checkpoints" / ".simreal-partial-0").touch()
    # TensorBoard orders its files by the second in which they were begun.
    time.sleep(1)
    assert_same(run(folder, start, settings), run(tmp_path / "unbroken", start, settings))
    assert [file.name for file in (folder / "checkpoints").iterdir()] == ["only.state.safetensors"]
    curves = EventAccumulator(str(folder / "tensorboard" / "only")).Reload()
    assert [point.step for point in curves.Scalars("loss")][-5:] == [4, 5, 6, 7, 8]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_under_way(start, tmp_path, number):
    handler, settings = signal.getsignal(number), stage(4, trains="lora")
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run", start, settings, sources={"three": Signalling(at=5, signal=number)})
    assert len(state(tmp_path / "run")["losses"]) == 2
    assert signal.getsignal(number) is handler
    assert not (tmp_path / "run" / "model.yaml").exists()
    assert_same(run(tmp_path / "run", start, settings), run(tmp_path / "unbroken", start, settings))


def test_the_loss_scale_backs_off_from_overflow_and_is_resumed(start, tmp_path):
    def trained(name, steps):
        folder = run(tmp_path / name, start, stage(steps, box_weight=1000), precision="float16")
        with safe_open(folder / "checkpoints" / "only.state.safetensors", "pt") as file:
            return json.loads(file.metadata()["scaler"])["scale"], state(folder)

    scale, saved = trained("run", 2)
    assert scale == 2**14
    assert not any(key.startswith("optimizer.") for key in saved)
    scale, saved = trained("run", 14)
    assert scale == trained("unbroken", 14)[0] > 2**2
    assert saved["optimizer.denoiser.proj_out.weight.step"] == 14 - (16 - torch.tensor(scale).log2())
    assert_same(tmp_path / "run", tmp_path / "unbroken")


def test_a_run_that_diverges_keeps_its_last_good_checkpoint(start, tmp_path):
    with pytest.raises(FloatingPointError, match="only diverged at step 2"):
        run(tmp_path / "run", start, stage(5, schedule={"learning_rate": 1e20}), save_every=1)
    assert all(value.isfinite().all() for value in state(tmp_path / "run").values())


def test_workers_and_resuming_within_a_pool_keep_the_order_of_the_data(start, tmp_path):
    def trained(name, steps, workers):
        shapes = [{"clips": 3, "frames": 2}, {"clips": 2, "frames": 1, "views": 1}]
        path = write_recipe(tmp_path / name, start, stage(steps, batches=shapes), data=("three", "two"))
        changes = [f"workers={workers}", "data.two.pool_batches=1", "data.two.passes=2"]
        train(read_recipe(path, changes), SOURCES, tmp_path / name, progress=False)
        return tmp_path / name

    trained("run", 3, workers=0)
    assert_same(trained("run", 12, workers=2), trained("unbroken", 12, workers=0))
    assert json.loads((tmp_path / "run" / "unreadable.json").read_text()) == {"5.jpg": "truncated"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (stage(schedule={"learning_rate": 0.5}), r"another recipe \(stages.0.schedule.learning_rate differs\)"),
        (stage(1), "has made 2 steps, more than the recipe's 1"),
    ],
)
def test_a_changed_recipe_is_refused_and_nothing_is_lost(start, tmp_path, settings, cause):
    folder = run(tmp_path / "run", start)
    before = {file: file.read_bytes() for file in folder.rglob("*.*") if file.is_file()}
    with pytest.raises(InputError, match=cause):
        run(folder, start, settings)
    assert before == {file: file.read_bytes() for file in before}
    assert len(state(run(folder, start, settings, overwrite=True))["losses"]) == settings["schedule"]["steps"]


def test_frozen_weights_that_have_changed_are_noticed(start, tmp_path):
    start = shutil.copytree(start, tmp_path / "start")
    run(tmp_path / "run", start, stage(1, trains="new_modules"))
    weights = load_file(start / "denoiser.safetensors")
    save_file(weights | {"proj_out.weight": weights["proj_out.weight"] * 2}, start / "denoiser.safetensors")
    with pytest.raises(InputError, match="trained from other weights"):
        run(tmp_path / "run", start, stage(2, trains="new_modules"))


def test_a_run_is_kept_from_a_second_process_and_from_being_its_own_start(start, tmp_path):
    folder = run(tmp_path / "run", start, stage(1))
    with FileLock(folder / ".simreal-lock"), pytest.raises(InputError, match="another run is training in it"):
        run(folder, start, overwrite=True)
    with pytest.raises(InputError, match="holds the weights that the run starts from"):
        run(folder, folder, overwrite=True)
    assert (folder / "denoiser.safetensors").exists()
    (folder / "checkpoints" / "only.state.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        run(folder, start)
