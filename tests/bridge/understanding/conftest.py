import pytest
import torch
import yaml

import bridge
from bridge.cli import main
from tests.generator.understanding import support


@pytest.fixture(scope="package", autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def preview(tmp_path_factory):
    """4.6 s of one camera at two frames a second, with depth."""
    folder = tmp_path_factory.mktemp("asked") / "a preview"
    bridge.convert("cut_in", folder, to="preview", rig="front", seconds=4.6, fps=2)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The run of a tiny assistant through all of `ask-draft`, with its models beside the recipe."""
    folder = tmp_path_factory.mktemp("assistant")
    support.write_language_model(folder / "language")
    (folder / "drawing").mkdir()
    support.write_generator(folder / "drawing")
    brief = {"batch": 2, "schedule": {"steps": 1}}
    joint = {"generator": "drawing", "batch": 1, "schedule": {"steps": 3, "learning_rate": 0.01}}
    recipe = {
        "extends": "ask-draft",
        "assistant": {"language_model": "language", **support.SETTINGS},
        "data": {"previews": {"scenes": 2, "rig": "front"}},
        "stages": {"alignment": brief, "lora": brief, "joint": joint},
    }
    (folder / "tiny.yaml").write_text(yaml.safe_dump(recipe))
    assert main(["train", str(folder / "tiny.yaml"), "-o", str(folder / "run")]) == 0
    return folder / "run"
