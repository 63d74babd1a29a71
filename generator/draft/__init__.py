"""The draft model's own autoencoder and text encoder. Its denoiser is the ordinary `Denoiser` at a small size."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from generator.draft.autoencoder import DraftAutoencoder
    from generator.draft.text import DraftTextEncoder


def load_parts(path: Path) -> "tuple[DraftAutoencoder, DraftTextEncoder]":
    """From a safetensors file, with its sizes in the YAML file of the same stem."""
    from generator.draft.parts import read_parts

    parts = read_parts(path)
    return parts.autoencoder, parts.text
