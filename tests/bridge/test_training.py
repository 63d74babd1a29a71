import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file

import generator
from bridge.cli import main
from bridge.training import PreviewClips
from generator.config import find_config
from generator.training.recipe import read_recipe
from generator.training.stage_config import Schedule


def tiny_recipe(folder, **changes):
    """The shipped recipe, shrunk."""
    recipe = yaml.safe_load(find_config("training", "draft").read_text())
    recipe["model"] |= {"name": "tiny", "size": [64, 32]}
    recipe["model"]["denoiser"] |= {"layers": 3, "heads": 3, "head_width": 16}
    recipe["parts"]["autoencoder"] |= {"width": 16, "blocks": 1}
    recipe["data"]["previews"] |= {"pool_batches": 2, "passes": 3}
    schedule = {"learning_rate": 0.005, "warmup_steps": 1}
    shapes = [{"clips": 4, "frames": 1, "views": 1}, {"clips": 1, "frames": 3, "views": 3}]
    for stage, steps in zip(recipe["stages"], (16, 16, 1, 3, 2, 2, 1, 1, 2), strict=True):
        stage["schedule"] = schedule | {"steps": steps}
        stage |= {"batches": shapes} if "batches" in stage else {"batch": 4, "crop": 32}
    recipe |= {"compile": False, "precision": "float32", "save_every": 5} | changes
    (folder / "tiny.yaml").write_text(yaml.safe_dump(recipe))
    return str(folder / "tiny.yaml")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    assert main(["train", tiny_recipe(folder), "-o", str(folder / "run")]) == 0
    return folder / "run"


def test_both_stages_learn_and_the_folder_is_a_model(run):
    for stage in ("autoencoder", "denoiser"):
        losses = load_file(run / "checkpoints" / f"{stage}-1.state.safetensors")["losses"]
        assert len(losses) == 16
        assert losses[-4:].mean() < 0.8 * losses[:2].mean()
    recipe = read_recipe(run.parent / "tiny.yaml")
    clip = PreviewClips(recipe.data["previews"], recipe.model.size).clips((1,), 2, 3)[0]
    assert generator.load(run).generate(clip.conditions).shape == clip.images.shape == (2, 3, 32, 64, 3)


def test_a_decoder_stage_leaves_the_encoder(run):
    before, after = load_file(run / "checkpoints/autoencoder-2.state.safetensors"), load_file(run / "parts.safetensors")
    keys = [key for key in after if key.startswith("autoencoder.")]
    assert {key.split(".")[1] for key in keys if not before[f"model.{key}"].half().equal(after[key])} == {"decoder"}


def test_an_interrupted_run_resumes_to_the_same_weights(run, tmp_path, monkeypatch):
    command, step, calls = ["train", tiny_recipe(tmp_path), "-o", str(tmp_path / "run")], Schedule.rate_at, []

    def interrupted(self, number):
        calls.append(number)
        if len(calls) in (8, 32, 42):
            raise KeyboardInterrupt
        return step(self, number)

    monkeypatch.setattr(Schedule, "rate_at", interrupted)
    assert [main(command) for _ in range(4)] == [1, 1, 1, 0]
    assert len(calls) < 44 + 3 * 5
    for name in ("denoiser.safetensors", "parts.safetensors"):
        torch.testing.assert_close(load_file(tmp_path / "run" / name), load_file(run / name), rtol=0, atol=0)


def test_another_recipe_does_not_resume_the_run(run, tmp_path, capsys):
    before = (run / "denoiser.safetensors").read_bytes()
    assert main(["train", tiny_recipe(tmp_path, seed=1), "-o", str(run)]) == 2
    assert "made by another recipe" in capsys.readouterr().err
    assert (run / "denoiser.safetensors").read_bytes() == before


def test_an_unknown_key_is_one_line(tmp_path, capsys):
    assert main(["train", tiny_recipe(tmp_path, sead=1), "-o", str(tmp_path / "run")]) == 2
    assert capsys.readouterr().err == f"error: {tmp_path / 'tiny.yaml'}: sead: unknown key (did you mean 'seed'?)\n"
    assert not (tmp_path / "run").exists()


def test_a_picture_with_a_shirt_or_tail_lamp_has_a_box_in_its_layout():
    source, matched = PreviewClips(read_recipe("draft").data["previews"], (224, 128)), []
    for clip in (clip for key in range(12) for clip in source.clips((key,), 1, 1)):
        (red, green, blue), boxes = clip.images[0, 0].astype(int).transpose(2, 0, 1), clip.conditions.layout[0, 0, :3]
        if (
            clip.conditions.prompts[0][0].startswith("daytime. clear")
            and ((red > 150) & (green < 60) & (blue < 60)).any()
        ):
            matched.append(boxes.any())
    assert len(matched) > 5
    assert np.all(matched)
