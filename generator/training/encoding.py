"""Pictures and prompts through the frozen encoders, with an optional cache on disk."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from generator.checkpoints import weights_digest, write_weights
from generator.parts import Autoencoder, PromptCache, TextEncoder
from generator.sampling.pixels import encode_frames
from generator.training.data import Clip
from generator.training.networks import Networks

if TYPE_CHECKING:
    from generator.sd3 import SD3Autoencoder, SD3TextEncoder

Entry = dict[str, Tensor]


class DiskCache:
    """One float16 file for each name. Any number of processes and runs may share the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, names: Sequence[str], make: Callable[[list[int]], list[Entry]]) -> list[Entry]:
        """`make` is given the places of the names whose files are missing or damaged."""
        digests = [hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest() for name in names]
        paths = [self._folder / digest[:3] / f"{digest[3:32]}.safetensors" for digest in digests]
        entries = [_read(path) for path in paths]
        if missing := [place for place, entry in enumerate(entries) if not entry]:
            for place, entry in zip(missing, make(missing), strict=True):
                # Rounded now too, so that a run does not depend on what was in the cache.
                entries[place] = {key: value.to("cpu", torch.float16, copy=True) for key, value in entry.items()}
                paths[place].parent.mkdir(parents=True, exist_ok=True)
                write_weights(paths[place], entries[place])
        return entries


def _read(path: Path) -> Entry:
    try:
        return load(path.read_bytes())
    except (FileNotFoundError, SafetensorError):
        return {}


class _Posterior:
    """SD3's VAE, with the mean and then the standard deviation as its latents."""

    def __init__(self, vae: "SD3Autoencoder") -> None:
        self.encode, self.decode = vae.posterior, vae.decode


class _CachedText:
    def __init__(self, encoder: TextEncoder, cache: DiskCache) -> None:
        self._encoder, self._cache = encoder, cache

    def encode(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        def make(places: list[int]) -> list[Entry]:
            encoded = self._encoder.encode([prompts[place] for place in places])
            return [{"tokens": tokens, "pooled": pooled} for tokens, pooled in zip(*encoded, strict=True)]

        entries = self._cache.get(prompts, make)
        return torch.stack([entry["tokens"] for entry in entries]), torch.stack([entry["pooled"] for entry in entries])


class Encoders:
    """The draft model's encoders are quicker than a disk, so only SD3's use `cache`."""

    def __init__(self, networks: Networks, device: torch.device, size: tuple[int, int], cache: Path | None) -> None:
        self._autoencoder, self._text, self._device = networks.autoencoder, networks.text, device
        self._is_sd3 = networks.draft_parts is None
        self._in_use: WeakKeyDictionary[Clip, Tensor] = WeakKeyDictionary()
        self._cache = None
        if self._is_sd3:
            vae, text = cast("SD3Autoencoder", networks.autoencoder), cast("SD3TextEncoder", networks.text)
            self._autoencoder = cast(Autoencoder, _Posterior(vae))
            if cache:
                vae_name = weights_digest([*vae.parameters(), torch.tensor([vae.scale, vae.shift])])
                self._cache = DiskCache(cache / f"latents-{vae_name}-{size[0]}x{size[1]}")
                text_name = weights_digest(text.weights)
                self._text = _CachedText(text, DiskCache(cache / f"text-{text_name}"))

    def latents(self, clip: Clip, random: Callable[[], torch.Generator]) -> Tensor:
        """[T, V, C, 2h, 2w]. SD3's are drawn from its posterior. A clip is encoded once while its pool lasts."""
        if clip not in self._in_use:
            self._in_use[clip] = self._encode(clip)
        if not self._is_sd3:
            return self._in_use[clip]
        mean, deviation = self._in_use[clip].chunk(2, dim=2)
        return mean + deviation * torch.randn(mean.shape, generator=random()).to(self._device)

    def _encode(self, clip: Clip) -> Tensor:
        if self._cache is None or clip.picture_ids is None:
            return encode_frames(self._autoencoder, clip.images, self._device)

        def make(places: list[int]) -> list[Entry]:
            pictures = np.concatenate(clip.images)[None, places]
            return [{"posterior": x} for x in encode_frames(self._autoencoder, pictures, self._device)[0]]

        entries = self._cache.get([name for frame in clip.picture_ids for name in frame], make)
        posteriors = torch.stack([entry["posterior"] for entry in entries]).unflatten(0, clip.images.shape[:2])
        return posteriors.to(self._device, torch.float32)

    def text_for(self, clips: Sequence[Clip]) -> TextEncoder:
        """An encoder for those clips' prompts. SD3's has done all its work already, each prompt once."""
        if not self._is_sd3:
            return self._text
        prompts = list(dict.fromkeys(["", *(text for c in clips for frame in c.conditions.prompts for text in frame)]))
        known = PromptCache(self._text, len(prompts))
        known.encode(prompts)
        return known
