"""The video generator. Importing this package does not load torch."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

    from generator.sampling.video import Generator


def load(
    name_or_path: str | Path = "auto",
    device: "torch.device | str | None" = None,
    dtype: "torch.dtype | None" = None,
    *,
    preset: str = "exact",
    accelerate: Iterable[str] = (),
) -> "Generator":
    """A model by name, YAML file or folder. `auto` is `unimlvg` on a CUDA GPU and `draft` otherwise.

    `device` defaults to a CUDA GPU if there is one. `dtype`, the denoiser's, is float16 there and float32 elsewhere.
    `preset` is "exact" or "fast", and `accelerate` holds any of "compile", "graphs" and "fp8"; see docs/presets.md.
    """
    from generator.loading import load_generator

    return load_generator(name_or_path, device, dtype, preset, accelerate)
