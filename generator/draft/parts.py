"""The draft model's autoencoder and text encoder as one stored file."""

from pathlib import Path

from torch import nn

from generator.checkpoints import read_weights
from generator.draft.autoencoder import DraftAutoencoder
from generator.draft.config import PartsConfig, read_parts_config
from generator.draft.text import DraftTextEncoder


class DraftParts(nn.Module):
    def __init__(self, config: PartsConfig) -> None:
        super().__init__()
        self.config = config
        self.autoencoder = DraftAutoencoder(config.autoencoder)
        self.text = DraftTextEncoder(config.text)


def read_parts(path: Path) -> DraftParts:
    parts = DraftParts(read_parts_config(path))
    parts.load_state_dict(read_weights(path, parts))
    return parts.eval()
