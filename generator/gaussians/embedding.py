"""Features of a picture's regions and of texts, in one space, from a SigLIP model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.functional import interpolate, normalize
from transformers import AutoConfig, AutoTokenizer, SiglipTextModel, SiglipVisionModel
from transformers.utils import logging

from generator.errors import InputError

_TILES_AT_ONCE = 4


class RegionEmbedder:
    """A picture goes through the model in tiles, once, and each region pools the patches that it covers.

    Cropping every region would take hundreds of passes a picture.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        self._model = _load(SiglipVisionModel, name).to(device)
        self._side, self._device = self._model.config.image_size, device

    def picture_size(self, across: int, aspect: float) -> tuple[int, int]:
        """The width and height of so many tiles across a picture's longer side. `aspect` is its width over height."""
        fewer = max(round(across * min(aspect, 1 / aspect)), 1)
        columns, rows = (across, fewer) if aspect >= 1 else (fewer, across)
        return columns * self._side, rows * self._side

    @torch.no_grad()
    def embed(self, picture: NDArray[np.uint8], regions: Tensor, sizes: Sequence[tuple[int, int]]) -> Tensor:
        """[R, D] of length 1, for `regions` [h, w] numbered from 0. The picture is looked at in each of `sizes`."""
        pooled = []
        for size in sizes:
            patches = self._patches(np.array(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC)))
            numbers = torch.arange(patches.shape[0] * patches.shape[1]).view(1, 1, *patches.shape[:2])
            patch = interpolate(numbers.float(), regions.shape, mode="nearest-exact").long().flatten()
            shares = torch.zeros(int(regions.max()) + 1, numbers.numel())
            shares.index_put_((regions.flatten(), patch), torch.ones(()), accumulate=True)
            pooled.append(normalize(shares, p=1).to(self._device) @ patches.flatten(0, 1))
        return normalize(self._model.head(torch.stack(pooled).mean(dim=0)[:, None])).cpu()

    def _patches(self, picture: NDArray[np.uint8]) -> Tensor:
        """[rows, columns, D] for a picture that is a whole number of tiles."""
        side, rows, columns = self._side, picture.shape[0] // self._side, picture.shape[1] // self._side
        pixels = torch.from_numpy(picture).to(self._device) / 127.5 - 1
        tiles = pixels.view(rows, side, columns, side, 3).permute(0, 2, 4, 1, 3).flatten(0, 1)
        states = torch.cat([self._model(pixel_values=some).last_hidden_state for some in tiles.split(_TILES_AT_ONCE)])
        each = side // self._model.config.patch_size
        return states.view(rows, columns, each, each, -1).transpose(1, 2).flatten(2, 3).flatten(0, 1)


class TextEmbedder:
    def __init__(self, name: str) -> None:
        self._model = _load(SiglipTextModel, name)
        with _loading(name):
            self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> Tensor:
        """[N, D] of length 1."""
        # The model was trained on lower case, padded to its full length.
        length = self._model.config.max_position_embeddings
        tokens = self._tokenizer([text.lower() for text in texts], padding="max_length", max_length=length)["input_ids"]
        if (longest := max(map(len, tokens))) > length:
            raise InputError(f"has {longest} tokens, but the model reads {length}", place="text")
        return normalize(self._model(input_ids=torch.tensor(tokens)).pooler_output)


def _load(tower: type[SiglipVisionModel | SiglipTextModel], name: str) -> SiglipVisionModel | SiglipTextModel:
    with _loading(name):
        if (kind := AutoConfig.from_pretrained(name, trust_remote_code=False).model_type) != "siglip":
            raise ValueError(f"it is of the type {kind!r}")
        model, report = tower.from_pretrained(name, dtype=torch.float32, use_safetensors=True, output_loading_info=True)
        if report["missing_keys"]:
            raise ValueError(f"it lacks {min(report['missing_keys'])}")
    return model.eval()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    # Loading one tower would list all the other's weights as unexpected.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot be loaded as a SigLIP model: {cause}", name) from error
    finally:
        logging.set_verbosity(verbosity)
