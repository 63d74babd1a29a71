"""Sizes of the draft model's autoencoder and text encoder."""

from pathlib import Path

from pydantic import Field, PositiveInt

from generator.config import Config, read_config


class AutoencoderConfig(Config):
    latent_channels: PositiveInt
    width: int = Field(ge=2, multiple_of=2)
    """Channels at the latents' resolution; the decoder's finer stage has half as many."""
    blocks: PositiveInt
    """Residual blocks in each of the decoder's two stages."""


class TextConfig(Config):
    stems: tuple[str, ...] = Field(min_length=1)
    """All that the encoder reads: whether a prompt has a word that starts with each of these."""
    tokens: PositiveInt
    width: PositiveInt


class PartsConfig(Config):
    autoencoder: AutoencoderConfig
    text: TextConfig


def parts_config_file(weights: Path) -> Path:
    """Where the sizes that belong to a safetensors file are."""
    return weights.with_suffix(".yaml")


def read_parts_config(weights: Path) -> PartsConfig:
    return read_config(PartsConfig, parts_config_file(weights))
