"""Models of the released architectures with random weights, stored as both simreal and OpenDWM read them."""

import json
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import Tensor, nn
from transformers import CLIPTextConfig, CLIPTextModelWithProjection, T5Config, T5EncoderModel

from generator.model.denoiser import Denoiser
from generator.settings import ModelConfig, find_model


@dataclass(frozen=True)
class Base:
    """The sizes of an SD3 folder. Each text encoder is given by its width, heads, inner width and layers."""

    clip_l: tuple[int, int, int, int]
    clip_g: tuple[int, int, int, int]
    t5: tuple[int, int, int, int]
    vae_widths: tuple[int, ...]
    vae_layers: int
    clip_words: int = 1024
    t5_words: int = 1024

    def networks(self) -> dict[str, nn.Module]:
        """By the names of their folders, on the meta device."""
        width, heads, inner, layers = self.t5
        t5 = T5Config(
            vocab_size=self.t5_words,
            d_model=width,
            num_heads=heads,
            d_ff=inner,
            num_layers=layers,
            feed_forward_proj="gated-gelu",
        )
        with torch.device("meta"):
            return {
                "text_encoder": self._clip(*self.clip_l, "quick_gelu"),
                "text_encoder_2": self._clip(*self.clip_g, "gelu"),
                "text_encoder_3": T5EncoderModel(t5),
                "vae": self._vae(),
            }

    def _clip(self, width: int, heads: int, inner: int, layers: int, activation: str) -> nn.Module:
        config = CLIPTextConfig(
            vocab_size=self.clip_words,
            hidden_size=width,
            projection_dim=width,
            num_attention_heads=heads,
            intermediate_size=inner,
            num_hidden_layers=layers,
            hidden_act=activation,
            bos_token_id=0,
            eos_token_id=2,
        )
        return CLIPTextModelWithProjection(config)

    def _vae(self) -> nn.Module:
        return AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            block_out_channels=self.vae_widths,
            layers_per_block=self.vae_layers,
            norm_num_groups=self.vae_widths[0] // 4,
            latent_channels=16,
            scaling_factor=1.5305,
            shift_factor=0.0609,
            use_quant_conv=False,
            use_post_quant_conv=False,
        )


FULL = Base((768, 12, 3072, 12), (1280, 20, 5120, 32), (4096, 64, 10240, 24), (128, 256, 512, 512), 2, 49408, 32128)
SHALLOW = Base((768, 1, 8, 1), (1280, 1, 8, 1), (4096, 1, 8, 1), (8, 8, 8, 8), 1)
"""Gives tensors of the full size for next to no work."""
TINY = Base((8, 1, 8, 2), (8, 1, 8, 2), (16, 1, 8, 1), (8, 8, 8, 8), 1)

_GAINS = {"SelfAttention.q.weight": 1 / 8, "in_conv.weight": 4}
"""T5 leaves it to its weights to scale attention's scores, and layouts are mostly black."""


def shortened(name: str, layers: int, window: int) -> ModelConfig:
    """A released model's first `layers` blocks, with the same share of the adapter, and a window of fewer frames."""
    model = find_model(name).model_dump()
    denoiser, sampling = model["denoiser"], model["sampling"]
    denoiser["adapter"]["stages"] = denoiser["adapter"]["stages"] * layers // denoiser["layers"]
    denoiser["layers"] = layers
    for key in ("dual_attention_layers", "temporal_layers", "crossview_layers"):
        denoiser[key] = [layer for layer in denoiser[key] if layer < layers]
    sampling |= {"window": window, "carried_frames": min(sampling["carried_frames"], window // 2)}
    return ModelConfig.model_validate(model)


def tiny(name: str) -> ModelConfig:
    """A released model in little, to go with `TINY`."""
    model = shortened(name, layers=4, window=3).model_dump()
    model["denoiser"] |= {"heads": 2, "head_width": 8, "text_width": 16, "pooled_width": 16, "position_grid": 8}
    model["sampling"]["steps"] = 6
    return ModelConfig.model_validate(model | {"size": (48, 32)})


def write_base(folder: Path, base: Base, device: str, dtype: torch.dtype) -> Path:
    """An SD3 folder whose tokenizers spell letter by letter. The work is the same, since prompts are padded."""
    for name, network in base.networks().items():
        (folder / name).mkdir(parents=True)
        if isinstance(network, AutoencoderKL):
            network.save_config(folder / name)
            file, stored = "diffusion_pytorch_model.safetensors", torch.float32
        else:
            network.config.save_pretrained(folder / name)
            file, stored = "model.safetensors", dtype
        _write_random(folder / name / file, dict(network.named_parameters()), device, stored)
    FlowMatchEulerDiscreteScheduler(shift=3.0).save_config(folder / "scheduler")
    _write_clip_tokenizer(folder / "tokenizer")
    _write_clip_tokenizer(folder / "tokenizer_2")
    _write_t5_tokenizer(folder / "tokenizer_3")
    return folder


def write_model(folder: Path, config: ModelConfig, base: Path, device: str, dtype: torch.dtype) -> Path:
    """A model's folder. Its model.yaml is written as JSON, which is YAML too."""
    checkpoint = folder / "denoiser.safetensors"
    with torch.device("meta"):
        shapes = Denoiser(config.denoiser).state_dict()
    settings = config.model_dump(mode="json") | {"checkpoint": str(checkpoint), "base": str(base)}
    _write_json(folder / "model.yaml", settings)
    _write_random(checkpoint, shapes, device, dtype)
    return folder


def _write_random(path: Path, shapes: dict[str, Tensor], device: str, dtype: torch.dtype) -> None:
    """Each layer keeps the size of its input, so that all matter to the output and half precision holds."""
    if device == "meta":
        _write_hollow(path, shapes, dtype)
        return
    random, tensors = torch.Generator(device).manual_seed(0), {}
    for key, like in shapes.items():
        values = torch.randn(like.shape, generator=random, device=device)
        if like.ndim == 1:
            values = 0.02 * values + key.endswith("weight")
        else:
            values *= like[0].numel() ** -0.5 * next((gain for end, gain in _GAINS.items() if key.endswith(end)), 1)
        tensors[key] = values.to(dtype).cpu()
    save_file(tensors, path, {"format": "pt"})


def _write_hollow(path: Path, shapes: dict[str, Tensor], dtype: torch.dtype) -> None:
    """A safetensors file of zeros that are never written, so that it takes no time and no room on the disk."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for key, like in shapes.items():
        # transformers keeps these in float32, and would fill 4 GB by converting them.
        width = 4 if key.endswith("DenseReluDense.wo.weight") else dtype.itemsize
        start, end = end, end + width * like.numel()
        header[key] = {"dtype": f"F{8 * width}", "shape": list(like.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)


def _write_clip_tokenizer(folder: Path) -> None:
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    _write_json(folder / "vocab.json", {word: index for index, word in enumerate(words)})
    _write_json(folder / "tokenizer_config.json", {"tokenizer_class": "CLIPTokenizer"})
    (folder / "merges.txt").write_text("#version: 0.2\n")


def _write_t5_tokenizer(folder: Path) -> None:
    pieces = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *string.digits, *string.punctuation]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    _write_json(folder / "tokenizer_config.json", {"tokenizer_class": "T5Tokenizer", "extra_ids": 0})
    tokenizer.save(str(folder / "tokenizer.json"))


def _write_json(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
