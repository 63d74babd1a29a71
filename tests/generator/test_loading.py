import argparse
import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import pytest
import torch
import yaml
from huggingface_hub import errors
from huggingface_hub.utils import filter_repo_objects
from safetensors.torch import load_file, save_file

import generator
from generator import settings
from generator.errors import InputError
from generator.settings import choose_model, find_model
from tests.generator import goldens, tiny

pytestmark = pytest.mark.usefixtures("one_thread")


def write(path, **keys):
    path.write_text(yaml.safe_dump(keys))
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A model folder for the tiny model, whose parts stand in for the draft model's."""
    parts = SimpleNamespace(load_parts=lambda _: (tiny.BlockAutoencoder(), tiny.HashTextEncoder()))
    monkeypatch.setitem(sys.modules, "generator.draft", parts)
    (tmp_path / "parts").touch()
    save_file(tiny.denoiser().state_dict(), tmp_path / "denoiser.safetensors")
    write(tmp_path / "model.yaml", **tiny.model(window=4).config.model_dump(mode="json"))
    return tmp_path


def variant(folder, **keys):
    return write(folder / "mine.yaml", extends="model.yaml", **keys)


def test_settings_are_read_without_torch():
    code = (
        "import sys, generator.conditions, generator.coverage, generator.settings as settings;"
        "print(settings.find_model('ctsd35').size, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(448, 256) False\n"


def test_a_folder_loads_as_the_model_that_was_saved(folder):
    model, clip = generator.load(folder, "cpu"), tiny.conditions()
    assert (model.name, model.size, model.reason, model.shift) == ("tiny", (tiny.WIDTH, tiny.HEIGHT), None, 3)
    np.testing.assert_array_equal(model.generate(clip), tiny.model(window=4).generate(clip))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_weights_stored_in_half_precision(folder, dtype):
    torch.save(tiny.denoiser().half().state_dict(), folder / "half.pth")
    model, clip = generator.load(variant(folder, checkpoint="half.pth"), "cpu", dtype), tiny.conditions()
    assert {tensor.dtype for tensor in model.denoiser.state_dict().values()} == {dtype}
    assert np.abs(model.generate(clip).astype(int) - tiny.model(window=4).generate(clip)).max() <= 3


def test_extends_changes_only_what_it_names(tmp_path):
    config = find_model(write(tmp_path / "quick.yaml", extends="ctsd35", checkpoint="w.pth", sampling={"steps": 9}))
    shipped = find_model("CTSD35")
    sampling = shipped.sampling.model_copy(update={"steps": 9})
    assert config == shipped.model_copy(
        update={"name": "quick", "checkpoint": tmp_path / "w.pth", "sampling": sampling}
    )


def test_auto_says_what_it_chose(folder, monkeypatch, tmp_path_factory):
    weights = tmp_path_factory.mktemp("weights")
    (weights / "draft").symlink_to(folder)
    monkeypatch.setattr(settings, "WEIGHTS_FOLDER", weights)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model = generator.load()
    assert (model.name, model.reason) == ("tiny", "no CUDA GPU is in use")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (choose_model("auto").model, choose_model("auto", "cpu").model) == ("unimlvg", "draft")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sampling": {"step": 3}}, r"mine.yaml: sampling.step: unknown key"),
        ({"sampling": {"window": 3}}, r"carried_frames \(3\) must be less than window"),
        ({"base": "sd3"}, "exactly one of base and draft_parts"),
        ({"size": [30, 16]}, "size: width and height must be multiples of 16"),
        ({"checkpoint": "gone.pth"}, "gone.pth: does not exist"),
        ({"denoiser": {"layers": 3}}, r"denoiser.safetensors: .* \d+ missing \(first transformer_blocks.1"),
        ({"denoiser": {"temporal_layers": []}}, r"\d+ unexpected \(first t"),
        ({"denoiser": {"text_width": 7}}, r"context_embedder.weight: \[16, 6\] instead of \[16, 7\]"),
    ],
)
def test_bad_settings_are_refused(folder, keys, message):
    with pytest.raises(InputError, match=message):
        generator.load(variant(folder, **keys), "cpu")


def test_what_is_not_a_model_is_refused(folder):
    (folder / "empty").mkdir()
    for name, message in [
        ("unimlv", r"nor a model's name \(auto, draft, draft-shift, ctsd35, "),
        (folder / "empty", "holds no model.yaml"),
        (folder / "denoiser.safetensors", "is a checkpoint"),
        (write(folder / "loop.yaml", extends="loop.yaml"), "in a circle"),
        (write(folder / "orphan.yaml", extends="nobody"), "orphan.yaml: extends: 'nobody' is neither"),
    ]:
        with pytest.raises(InputError, match=message):
            find_model(name)
    with pytest.raises(InputError, match="device 'gpu' cannot be used"):
        generator.load(folder, "gpu")


def test_bad_checkpoints_are_refused(folder):
    state = tiny.denoiser().state_dict()
    torch.save(state, folder / "cut.pth")
    shutil.copy(folder / "denoiser.safetensors", folder / "cut.safetensors")
    for cut in folder.glob("cut.*"):
        cut.write_bytes(cut.read_bytes()[:5000])
    torch.save({"state_dict": state}, folder / "wrapped.pth")
    torch.save(argparse.Namespace(), folder / "object.pth")
    save_file(tiny.denoiser(latent_channels=4).state_dict(), folder / "other.safetensors")
    for name, message in [
        ("cut.pth", "cut.pth: .* damaged"),
        ("cut.safetensors", "cut.safetensors: .* damaged"),
        ("wrapped.pth", "not a flat mapping"),
        ("object.pth", "never loaded"),
    ]:
        with pytest.raises(InputError, match=message):
            generator.load(variant(folder, checkpoint=name), "cpu")
    with pytest.raises(InputError, match=r"latent_channels: is 4, but .* need 3"):
        generator.load(variant(folder, checkpoint="other.safetensors", denoiser={"latent_channels": 4}), "cpu")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (errors.GatedRepoError("403", response=Mock(headers={})), "gated: accept the licence at .* `hf auth login`"),
        (errors.RepositoryNotFoundError("401", response=Mock(headers={})), "not found on the hub.* `hf auth login`"),
        (errors.LocalEntryNotFoundError("offline"), "cannot be reached.* `hf auth login`"),
        (OSError("No space left on device"), "the download failed: No space"),
    ],
)
def test_a_refused_base_stops_before_the_checkpoint_is_fetched(monkeypatch, error, message):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(side_effect=error))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch_checkpoint := Mock())
    with pytest.raises(InputError, match=f"stabilityai/stable-diffusion-3-medium-diffusers: .*{message}"):
        generator.load("unimlvg", "cpu")
    fetch_checkpoint.assert_not_called()


def test_hub_weights_load_from_only_the_needed_files(samples, tmp_path, monkeypatch):
    reference = samples / "reference"
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot := Mock(return_value=reference / "sd3_base"))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(return_value=reference / "ctsd35" / "model.pth"))
    golden = goldens.write_golden_model(samples, "ctsd35", tmp_path)
    path = write(
        tmp_path / "a.yaml", extends=str(golden), base={"repo": "a/b"}, checkpoint={"repo": "a/c", "file": "w"}
    )
    assert generator.load(path, "cpu").denoiser.config == find_model(golden).denoiser

    needed = ["vae/config.json", "tokenizer_3/spiece.model", "text_encoder_3/model-00001-of-00002.safetensors"]
    others = ["transformer/config.json", "text_encoders/clip_g.safetensors", "text_encoder/model.fp16.safetensors"]
    patterns = {key: snapshot.call_args.kwargs[key] for key in ("allow_patterns", "ignore_patterns")}
    assert list(filter_repo_objects(needed + others, **patterns)) == needed


def test_the_precision_used_on_a_gpu_gives_nearly_the_same_video(samples, tmp_path):
    path, clip = goldens.write_golden_model(samples, "unimlvg", tmp_path), goldens.golden_clip(samples).window(0, 2)
    full, half = (generator.load(path, "cpu", dtype).generate(clip) for dtype in (torch.float32, torch.float16))
    assert 0 < np.abs(full.astype(int) - half).mean() < 1


def test_an_incomplete_base_folder_is_refused(samples, tmp_path):
    golden = goldens.write_golden_model(samples, "unimlvg", tmp_path)
    path, base = write(tmp_path / "a.yaml", extends=str(golden), base="base"), tmp_path / "base"
    for part in (samples / "reference" / "sd3_base").glob("*/*"):
        (base / part.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(part, base / part.parent.name / part.name)

    weights = base / "text_encoder" / "model.safetensors"
    kept = {key: value.clone() for key, value in load_file(weights).items() if key != "text_projection.weight"}
    save_file(kept, weights)
    with pytest.raises(InputError, match="text_encoder: its weights lack 1 tensors"):
        generator.load(path, "cpu")
    for name in ("vocab.json", "merges.txt"):
        (base / "tokenizer" / name).unlink()
    with pytest.raises(InputError, match="tokenizer: holds no vocabulary"):
        generator.load(path, "cpu")
    shutil.rmtree(base / "vae")
    with pytest.raises(InputError, match="has no vae/"):
        generator.load(path, "cpu")
