"""A text encoder that knows a few dozen words and nothing of their order."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from generator.draft.config import TextConfig


class DraftTextEncoder(nn.Module):
    """Satisfies `generator.parts.TextEncoder`. It is trained together with the denoiser."""

    def __init__(self, config: TextConfig) -> None:
        super().__init__()
        self.config = config
        self._patterns = [re.compile(rf"\b{re.escape(stem)}", re.IGNORECASE) for stem in config.stems]
        self.words = nn.Embedding(len(config.stems), config.width)
        self.outputs = nn.Sequential(nn.SiLU(), nn.Linear(config.width, config.tokens * config.width))

    def known_words(self, prompt: str) -> list[bool]:
        """Which of the stems the prompt has."""
        return [pattern.search(prompt) is not None for pattern in self._patterns]

    def encode(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        present = torch.tensor([self.known_words(prompt) for prompt in prompts]).to(self.words.weight)
        pooled = present @ self.words.weight / 2
        return self.outputs(pooled).unflatten(-1, (self.config.tokens, -1)), pooled
