"""The VAE, text encoders and schedule of a Stable Diffusion 3 folder in diffusers' layout."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate import cpu_offload
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler
from torch import Tensor, nn
from transformers import AutoTokenizer, CLIPTextModelWithProjection, T5EncoderModel

from generator.errors import InputError

_ENCODERS = ("text_encoder", "text_encoder_2", "text_encoder_3")
_TOKENIZERS = ("tokenizer", "tokenizer_2", "tokenizer_3")
FOLDERS = ("scheduler", "vae", *_ENCODERS, *_TOKENIZERS)
TRANSFORMER = "transformer"
"""Needed only to train from SD3: a checkpoint holds the whole denoiser."""
# T5 gets 77 too, not the 256 that are usual for SD3.
_TOKENS = 77
_PROMPTS_AT_ONCE = 16
_PROMPTS_PER_VISIT = 256


class SD3Autoencoder(nn.Module):
    """The VAE in float32, with its latents shifted and scaled."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.vae = _read_network(AutoencoderKL, folder / "vae", torch_dtype=torch.float32)
        self.scale, self.shift = self.vae.config.scaling_factor, self.vae.config.shift_factor or 0.0

    def encode(self, images: Tensor) -> Tensor:
        """The posterior's mean."""
        return (self.vae.encode(images).latent_dist.mean - self.shift) * self.scale

    def posterior(self, images: Tensor) -> Tensor:
        """The channels of `encode`, then their standard deviations."""
        posterior = self.vae.encode(images).latent_dist
        return torch.cat([posterior.mean - self.shift, posterior.std], dim=1) * self.scale

    def decode(self, latents: Tensor) -> Tensor:
        return self.vae.decode(latents / self.scale + self.shift).sample


class SD3TextEncoder:
    """CLIP-L, CLIP-G and T5. Unless `resident`, they rest on the CPU, and `device` holds one layer at a time."""

    def __init__(
        self,
        folder: Path,
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float32,
        resident: bool = False,
    ) -> None:
        self.device = torch.device(device)
        self.tokenizers = [_read_tokenizer(folder / name) for name in _TOKENIZERS]
        kinds = (CLIPTextModelWithProjection, CLIPTextModelWithProjection, T5EncoderModel)
        self.encoders = [
            _read_network(kind, folder / name, dtype=dtype) for kind, name in zip(kinds, _ENCODERS, strict=True)
        ]
        *clips, t5 = (encoder.config for encoder in self.encoders)
        self.widths = t5.d_model, sum(clip.projection_dim for clip in clips)
        """Of the tokens and of the pooled vectors."""
        visiting = not resident and self.device.type != "cpu"
        self._at_once = _PROMPTS_PER_VISIT if visiting else _PROMPTS_AT_ONCE
        together = nn.ModuleList(self.encoders).to("cpu" if visiting else self.device)
        self.weights = [weight.detach() for weight in together.parameters()]
        """Wherever they rest."""
        if visiting:
            for encoder in self.encoders:
                cpu_offload(encoder, self.device)

    def tokenize(self, prompts: Sequence[str]) -> list[Tensor]:
        """[N, 77] for each encoder. Longer prompts are cut, as in training."""
        options = {"padding": "max_length", "max_length": _TOKENS, "truncation": True, "return_tensors": "pt"}
        return [tokenizer(list(prompts), **options).input_ids for tokenizer in self.tokenizers]

    @torch.no_grad()
    def encode(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Tokens [N, 154, C] and pooled vectors [N, P]."""
        batches = zip(*(ids.to(self.device).split(self._at_once) for ids in self.tokenize(prompts)), strict=True)
        tokens, pooled = zip(*(self._encode(*ids) for ids in batches), strict=True)
        return torch.cat(tokens), torch.cat(pooled)

    def _encode(self, *ids: Tensor) -> tuple[Tensor, Tensor]:
        """No attention mask is given: the denoiser was trained without one, and it would change T5's output."""
        clip_tokens, pooled = zip(*map(_run_clip, self.encoders[:2], ids), strict=True)
        t5_tokens, joined = self.encoders[2](ids[2]).last_hidden_state, torch.cat(clip_tokens, dim=-1)
        padded = nn.functional.pad(joined, (0, t5_tokens.shape[-1] - joined.shape[-1]))
        return torch.cat([padded, t5_tokens], dim=1), torch.cat(pooled, dim=-1)


def _run_clip(encoder: nn.Module, ids: Tensor) -> tuple[Tensor, Tensor]:
    output = encoder(ids, output_hidden_states=True)
    return output.hidden_states[-2], output.text_embeds


def read_shift(folder: Path) -> float:
    """The shift of the folder's noise schedule."""
    return float(_read(FlowMatchEulerDiscreteScheduler, folder / "scheduler").config.shift)


def _read(kind: Any, folder: Path, **options: Any) -> Any:
    if not folder.is_dir():
        raise InputError(f"has no {folder.name}/, so it is not an SD3 folder in diffusers' layout", folder.parent)
    try:
        return kind.from_pretrained(folder, local_files_only=True, **options)
    # The readers have no common error type for a damaged file.
    except Exception as error:
        raise InputError(f"cannot be loaded: {error}", folder) from error


def _read_network(kind: Any, folder: Path, **options: Any) -> Any:
    network, report = _read(kind, folder, use_safetensors=True, output_loading_info=True, **options)
    # The libraries would go on with random values in their place.
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"its weights lack {len(missing)} tensors (first {missing[0]})", folder)
    return network.eval().requires_grad_(False)


def _read_tokenizer(folder: Path) -> Any:
    tokenizer = _read(AutoTokenizer, folder)
    # Without its files a tokenizer still loads, and turns every word into the unknown token.
    if not any((folder / name).is_file() for name in ("tokenizer.json", "vocab.json", "spiece.model")):
        raise InputError("holds no vocabulary", folder)
    return tokenizer
