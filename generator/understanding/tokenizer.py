"""From a table of Gaussians and a question to tokens that a language model can read."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from generator.understanding.config import HEAD_WIDTH, AssistantConfig
from generator.understanding.tables import WIDTH, columns, covariances

_USUAL_M = 16.0
_OCTAVES = 4
_PLAIN, _WAVED = 21, 6
_LEAST_SCALE_M = 0.01


class GaussianTokenizer(nn.Module):
    """Each token reads the question, attends to the Gaussians, and is projected to the size of a word's embedding."""

    def __init__(self, config: AssistantConfig, word_width: int, word_norm: float) -> None:
        super().__init__()
        width, self._word_norm = config.width, word_norm
        self.gaussian = _perceptron(_PLAIN + 2 * _OCTAVES * _WAVED + config.language_width, width, width)
        self.nothing = nn.Parameter(torch.zeros(1, 1, width))
        self.word = nn.Sequential(nn.LayerNorm(word_width), nn.Linear(word_width, width))
        self.slots = nn.Parameter(torch.randn(config.tokens, width))
        self.overview = nn.Linear(width, width)
        self.blocks = nn.ModuleList(_block(width) for _ in range(config.layers + 1))
        self.projector = nn.Sequential(nn.LayerNorm(width), _perceptron(width, 2 * width, word_width))

    def forward(self, tables: Tensor, is_gaussian: Tensor, words: Tensor, is_word: Tensor) -> Tensor:
        """[B, tokens, C] from padded tables [B, N, columns] and embedded questions [B, L, C], each with its mask."""
        described = _description(tables.flatten(0, 1)).unflatten(0, tables.shape[:2])
        # One entry is always there, so that a view without Gaussians has something to attend to.
        gaussians = torch.cat([self.nothing.expand(len(tables), -1, -1), self.gaussian(described)], dim=1)
        absent = nn.functional.pad(~is_gaussian, (1, 0))
        overview = self.overview(gaussians.masked_fill(absent[..., None], -math.inf).amax(dim=1, keepdim=True))
        question = self.word(words)
        question = question + _places(question.shape[1], question.shape[2], question.device)
        tokens = self.blocks[0](self.slots + overview, question, memory_key_padding_mask=~is_word)
        gaussians = nn.functional.layer_norm(gaussians, gaussians.shape[-1:])
        for block in self.blocks[1:]:
            tokens = block(tokens, gaussians, memory_key_padding_mask=absent)
        return self._word_norm * normalize(self.projector(tokens), dim=-1)


def _description(table: Tensor) -> Tensor:
    """What is known of each Gaussian, in numbers of about unit size that do not depend on the order of its axes."""
    named, shape = columns(table), covariances(table[:, :WIDTH])
    means, pixels = named["means"], 2 * named["pixels"] - 1
    distance = means[:, :2].norm(dim=1, keepdim=True).clamp(min=1)
    log_distance, variance = (distance / _USUAL_M).log(), shape.diagonal().sum(dim=1) + _LEAST_SCALE_M**2
    saturation = named["colors"].amax(dim=1, keepdim=True) - named["colors"].amin(dim=1, keepdim=True)
    rows, across = torch.triu_indices(3, 3, device=table.device)
    plain = [means[:, :2] / _USUAL_M, means[:, 2:] / 2, means[:, :2] / distance, 2 * log_distance, pixels]
    plain += [3 * (shape[rows, across] / variance).T, variance.log()[:, None] / 2, named["opacities"]]
    plain += [(named["colors"] + 0.05).log() + 1, distance / _USUAL_M - 1, 4 * saturation]
    waved = torch.cat([means[:, :2] / 32, means[:, 2:] / 8, log_distance / 2, pixels / 2], dim=1)
    angles = (waved[..., None] * math.pi * 2 ** torch.arange(_OCTAVES, device=table.device)).flatten(1)
    features = normalize(named["features"], dim=1) * math.sqrt(_PLAIN)
    return torch.cat([*plain, angles.sin(), angles.cos(), features], dim=1)


def _places(length: int, width: int, device: torch.device) -> Tensor:
    angles = torch.arange(length, device=device)[:, None] * torch.logspace(0, -2, width // 2, device=device)
    return torch.cat([angles.sin(), angles.cos()], dim=1) / 2


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def _block(width: int) -> nn.Module:
    return nn.TransformerDecoderLayer(
        width, width // HEAD_WIDTH, 2 * width, 0, "gelu", batch_first=True, norm_first=True
    )
