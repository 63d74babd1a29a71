"""A tiny random language model and generator, and Gaussians made up by hand."""

import torch
import yaml
from safetensors.torch import save_file

from generator.draft.config import PartsConfig
from generator.draft.parts import DraftParts
from generator.model.config import AdapterConfig
from generator.understanding.assistant import Assistant
from generator.understanding.config import AssistantConfig
from tests.generator import tiny
from tests.generator.training.support import PARTS

SETTINGS = {"tokens": 6, "width": 32, "layers": 1, "lora_rank": 4, "sampling": {"top_k": 12, "uniform": 6, "cell_m": 1}}


def write_language_model(folder, seed=0):
    """Its words are bytes."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    vocabulary = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    words = Tokenizer(models.BPE({word: number for number, word in enumerate(vocabulary)}, []))
    words.pre_tokenizer, words.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<s>", eos_token="</s>").save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(vocabulary), max_position_embeddings=700, initializer_range=0.2, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def write_generator(folder):
    """It takes points and makes depth."""
    adapter = AdapterConfig(**tiny.DENOISER.adapter.model_dump() | {"points": {"width": 4, "channels": 3}})
    denoiser = tiny.denoiser(pooled_width=6, latent_channels=7, depth_channels=4, adapter=adapter)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        parts = DraftParts(PartsConfig(**PARTS))
    for module, name in ((denoiser, "denoiser"), (parts, "parts")):
        save_file({key: x.half() for key, x in module.state_dict().items()}, folder / f"{name}.safetensors")
    files = {"checkpoint": "denoiser.safetensors", "draft_parts": "parts.safetensors"}
    model = {"denoiser": denoiser.config.model_dump(mode="json"), "size": [tiny.WIDTH, tiny.HEIGHT], **files}
    (folder / "model.yaml").write_text(
        yaml.safe_dump(model | {"sampling": {"steps": 1, "window": 3, "carried_frames": 1}})
    )
    (folder / "parts.yaml").write_text(yaml.safe_dump(PARTS))
    return folder


def assistant(language_model, **changes):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = AssistantConfig(language_model=str(language_model), **SETTINGS | changes)
        return Assistant(config, torch.device("cpu"))


def table(means, scales=(0.2, 0.2, 0.2), color=(0.5, 0.5, 0.5)):
    means = torch.as_tensor(means, dtype=torch.float32).reshape(-1, 3)
    return torch.cat([means, torch.tensor([*scales, 1, 0, 0, 0, 1, *color, 0.5, 0.5]).expand(len(means), -1)], dim=1)
