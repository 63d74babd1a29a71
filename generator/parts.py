"""What the generator needs of the networks around the denoiser. SD3's and the draft model's both fit."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from threading import Lock
from typing import Protocol

import torch
from torch import Tensor


class Autoencoder(Protocol):
    """Between images and latents an eighth of their size."""

    def encode(self, images: Tensor) -> Tensor:
        """[N, 3, H, W] in -1..1 to [N, C, H / 8, W / 8], scaled as the denoiser takes them."""
        ...

    def decode(self, latents: Tensor) -> Tensor:
        """The reverse of `encode`; the result may stray outside -1..1."""
        ...


class TextEncoder(Protocol):
    def encode(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Tokens [N, L, C] and pooled vectors [N, P]. L does not depend on the prompts."""
        ...


class PromptCache:
    """A frozen text encoder that remembers, on the CPU, the `capacity` prompts that it was last asked for."""

    def __init__(self, encoder: TextEncoder, capacity: int = 256) -> None:
        self._encoder, self._capacity = encoder, capacity
        self._known: OrderedDict[str, tuple[Tensor, Tensor]] = OrderedDict()
        self._lock = Lock()
        self._expected: Iterator[str] = iter(())

    def clear(self) -> None:
        self._known.clear()
        self._expected = iter(())

    def expect(self, prompts: Iterable[str]) -> None:
        """Those that will be asked for, in that order. The encoder's next run takes all that there is room for."""
        self._expected = iter(dict.fromkeys(prompts))

    @torch.no_grad()
    def encode(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        with self._lock:
            found = self._look_up(prompts)
        return torch.stack([tokens for tokens, _ in found]), torch.stack([pooled for _, pooled in found])

    def _look_up(self, prompts: Sequence[str]) -> list[tuple[Tensor, Tensor]]:
        wanted = dict.fromkeys(prompts)
        if any(prompt not in self._known for prompt in wanted):
            later = (prompt for prompt in self._expected if prompt not in wanted)
            wanted |= dict.fromkeys(islice(later, max(0, self._capacity - len(wanted))))
            new = [prompt for prompt in wanted if prompt not in self._known]
            for prompt, tokens, pooled in zip(new, *self._encoder.encode(new), strict=True):
                # A view would keep its whole batch alive.
                self._known[prompt] = tokens.to("cpu", copy=True), pooled.to("cpu", copy=True)
        for prompt in wanted:
            self._known.move_to_end(prompt)
        found = [self._known[prompt] for prompt in prompts]
        while len(self._known) > self._capacity:
            self._known.popitem(last=False)
        return found
