"""From a model's name to a `Generator`."""

from collections.abc import Iterable
from pathlib import Path

import torch

from generator import hub
from generator.acceleration import check_accelerations
from generator.checkpoints import load_denoiser
from generator.errors import InputError
from generator.model.config import TOKEN_STRIDE
from generator.model.depth import for_denoiser
from generator.parts import Autoencoder, TextEncoder
from generator.sampling.schedule import DEFAULT_SHIFT
from generator.sampling.video import Generator
from generator.settings import ModelConfig, choose_model, default_device, find_model, read_accelerations, read_preset


def load_generator(
    name_or_path: str | Path,
    device: torch.device | str | None,
    dtype: torch.dtype | None,
    preset: str,
    wanted: Iterable[str],
) -> Generator:
    """See `generator.load`."""
    device = _usable(device or default_device())
    dtype = dtype or (torch.float16 if device.type == "cuda" else torch.float32)
    choice, preset, chosen = choose_model(name_or_path, device.type), read_preset(preset), read_accelerations(wanted)
    config = find_model(choice.model).with_preset(preset)
    check_accelerations(chosen, config, device, dtype)
    for path in (config.checkpoint, config.base, config.draft_parts):
        if isinstance(path, Path) and not path.exists():
            raise InputError(f"does not exist, but model {config.name!r} needs it", path)

    # The base comes first: it is the gated part, and a refusal should not follow a long download.
    autoencoder, text_encoder, shift = _load_parts(config, device, dtype)
    autoencoder = for_denoiser(autoencoder, config.denoiser)
    denoiser = load_denoiser(config.denoiser, hub.local_file(config.checkpoint), device, dtype).requires_grad_(False)
    check_parts_fit(config, autoencoder, text_encoder, device)
    return Generator(
        config, denoiser, autoencoder, text_encoder, shift=shift, reason=choice.reason, preset=preset, accelerate=chosen
    )


def _usable(name: torch.device | str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"device {str(name)!r} cannot be used: {cause}") from error


def _load_parts(
    config: ModelConfig, device: torch.device, dtype: torch.dtype
) -> tuple[Autoencoder, TextEncoder, float]:
    """Each kind is imported only when asked for, which spares the draft model the import of transformers' models."""
    autoencoder: Autoencoder
    if config.draft_parts is not None:
        from generator.draft import load_parts

        autoencoder, text_encoder = load_parts(config.draft_parts)
        for part, place in ((autoencoder, device), (text_encoder, "cpu")):
            assert isinstance(part, torch.nn.Module)
            part.to(place).eval()
        return autoencoder, text_encoder, DEFAULT_SHIFT

    from generator import sd3

    assert config.base is not None
    folder = hub.local_folder(config.base, sd3.FOLDERS)
    autoencoder = sd3.SD3Autoencoder(folder).to(device)
    return autoencoder, sd3.SD3TextEncoder(folder, device, dtype, config.resident_text), sd3.read_shift(folder)


@torch.no_grad()
def check_parts_fit(
    config: ModelConfig, autoencoder: Autoencoder, text_encoder: TextEncoder, device: torch.device
) -> None:
    """Refuses encoders whose outputs the denoiser cannot take."""
    # An encoder that knows its widths is spared a visit to the GPU.
    text, pooled = getattr(text_encoder, "widths", None) or (part.shape[-1] for part in text_encoder.encode([""]))
    image = torch.zeros(1, 3, 4 * TOKEN_STRIDE, 4 * TOKEN_STRIDE, device=device)
    channels = autoencoder.encode(image).shape[1]
    found = {"text_width": text, "pooled_width": pooled, "latent_channels": channels}
    for key, value in found.items():
        if (expected := getattr(config.denoiser, key)) != value:
            cause = f"is {expected}, but the model's text encoder and autoencoder need {value}"
            raise InputError(cause, f"model {config.name!r}", f"denoiser.{key}")
