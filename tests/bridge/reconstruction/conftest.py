import pytest
import torch

import bridge
from bridge.cli import main


@pytest.fixture(scope="session")
def preview(tmp_path_factory):
    """Five frames of one camera, with depth."""
    folder = tmp_path_factory.mktemp("reconstruction") / "a preview"
    bridge.convert("cut_in", folder, to="preview", rig="front", seconds=1, fps=5)
    return folder


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    """A tiny one with random weights."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    folder = tmp_path_factory.mktemp("language") / "tiny"
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = tower | {"vocab_size": 8, "max_position_embeddings": 6, "bos_token_id": 0, "eos_token_id": 0}
    torch.manual_seed(0)
    config = SiglipConfig(text_config=text, vision_config=tower | {"image_size": 32, "patch_size": 8})
    SiglipModel(config).save_pretrained(folder)
    words = Tokenizer(models.WordLevel({"?": 0, "_": 1, "car": 2, "road": 3, "sky": 4}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token="_").save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def built(preview, siglip):
    config, folder = siglip.parent / "language.yaml", preview.parent / "the Gaussians"
    config.write_text("model: tiny\nautoencoder_steps: 10\nregions: 8\nframes: 2\n")
    arguments = ["--size", "112x64", "--steps", "60", "--language-config", str(config)]
    assert main(["reconstruct", str(preview), "-o", str(folder), *arguments]) == 0
    return folder
