"""One scene's image-text features, squeezed to three numbers and back."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import normalize
from tqdm import trange

from generator.errors import InputError
from generator.files import atomic_file
from generator.gaussians.cloud import LANGUAGE_SIZE, read_tensors

_COMPONENTS, _HIDDEN, _BATCH, _RATE = 192, 256, 256, 4e-3
_JITTER = 0.01
"""Noise on the codes in training, so that a code that is fitted a little off still reads the same."""


class Autoencoder(nn.Module):
    """Two small networks between the code and the principal components of the scene's features."""

    mean: Tensor
    axes: Tensor
    spread: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        components = min(_COMPONENTS, features)
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("axes", torch.zeros(features, components))
        self.register_buffer("spread", torch.ones(()))
        self.encoder = nn.Sequential(*_layers(components, _HIDDEN, _HIDDEN // 2, LANGUAGE_SIZE), nn.Tanh())
        self.decoder = nn.Sequential(*_layers(LANGUAGE_SIZE * 7, _HIDDEN, _HIDDEN, components))

    @torch.no_grad()
    def encode(self, features: Tensor) -> Tensor:
        """[N, 3] from [N, D]."""
        return self.encoder(self._components(features))

    @torch.no_grad()
    def decode(self, codes: Tensor) -> Tensor:
        """[N, D] of length 1, from [N, 3]."""
        return normalize(self._decoded(codes) * self.spread @ self.axes.T + self.mean, dim=1)

    @classmethod
    def fitted(cls, features: Tensor, steps: int, seed: int = 0, progress: bool = False) -> "Autoencoder":
        """To features [N, D] of length 1."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = cls(features.shape[1])
            model.mean = features.mean(dim=0)
            centered = features - model.mean
            variances, axes = torch.linalg.eigh(centered.T @ centered / len(features))
            model.axes = axes[:, -model.axes.shape[1] :].contiguous()
            model.spread = variances[-model.axes.shape[1] :].mean().clamp(min=1e-12).sqrt()
            model._learn(model._components(features), steps, progress)
        return model

    def save(self, path: Path) -> None:
        with atomic_file(path) as staged:
            save_file(self.state_dict(), staged)

    @classmethod
    def load(cls, path: Path) -> "Autoencoder":
        tensors = read_tensors(path)
        try:
            model = cls(len(tensors["mean"]))
            model.load_state_dict(tensors)
        except (KeyError, TypeError, RuntimeError) as error:
            raise InputError("is not the autoencoder of a language field", path) from error
        return model

    def _components(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.axes / self.spread

    def _decoded(self, codes: Tensor) -> Tensor:
        angles = torch.cat([codes * 2, codes * 4, codes * 8], dim=1)
        return self.decoder(torch.cat([codes, angles.sin(), angles.cos()], dim=1))

    def _learn(self, components: Tensor, steps: int, progress: bool) -> None:
        optimizer = torch.optim.Adam(self.parameters(), _RATE, fused=True)
        missed = torch.ones(len(components))
        for step in trange(steps, desc="autoencoder", unit="step", disable=not progress):
            optimizer.param_groups[0]["lr"] = _RATE * min((step + 1) / 50, 1 - step / steps)
            # What is rare, such as a person, is what people ask for: the worse it is kept, the oftener it is drawn.
            rows = missed.multinomial(_BATCH, replacement=True)
            codes = self.encoder(components[rows])
            errors = (self._decoded(codes + _JITTER * torch.randn_like(codes)) - components[rows]).square().mean(dim=1)
            optimizer.zero_grad()
            errors.mean().backward()
            optimizer.step()
            missed[rows] = errors.detach() + 1e-9


def _layers(*sizes: int) -> Sequence[nn.Module]:
    return [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.SiLU())][:-1]
