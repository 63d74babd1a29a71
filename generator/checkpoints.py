"""Reads and writes networks' weights."""

import hashlib
import os
import pickle
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from generator.errors import InputError
from generator.files import atomic_file
from generator.model.config import DenoiserConfig
from generator.model.denoiser import Denoiser

_DIGEST_SAMPLES = 256


def load_denoiser(
    config: DenoiserConfig, path: Path, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32
) -> Denoiser:
    """From a `.safetensors` or `torch.save` file, which must hold exactly the tensors that `config` describes."""
    with torch.device("meta"):
        denoiser = Denoiser(config)
    tensors = read_weights(path, denoiser)
    denoiser.load_state_dict({key: tensor.to(device, dtype) for key, tensor in tensors.items()}, assign=True)
    return denoiser.eval()


def read_weights(path: Path, network: nn.Module) -> dict[str, Tensor]:
    """The tensors in a file, checked to have exactly the names and shapes of `network`'s."""
    tensors = _read_tensors(path)
    _check_match(tensors, network.state_dict(), path)
    return tensors


def read_folder_weights(folder: Path, expected: dict[str, Tensor]) -> dict[str, Tensor]:
    """A network that diffusers has saved in one file or several, checked to be exactly like `expected`."""
    files = [file for file in sorted(folder.glob("diffusion_pytorch_model*.safetensors")) if ".fp16" not in file.name]
    if not files:
        raise InputError(f"has no {folder.name}/diffusion_pytorch_model.safetensors", folder.parent)
    tensors = {key: tensor for file in files for key, tensor in _read_tensors(file).items()}
    _check_match(tensors, expected, folder)
    return tensors


def write_weights(
    path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None, durable: bool = False
) -> None:
    """A safetensors file that appears whole or not at all. A `durable` one is on the disk before it appears."""
    with atomic_file(path) as staged:
        # safetensors would leave the file readable by its owner alone.
        staged.touch()
        mode = staged.stat().st_mode
        try:
            save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, staged, metadata)
        except SafetensorError as error:
            raise OSError(f"{path} cannot be written: {error}") from error
        staged.chmod(mode)
        if durable:
            with staged.open("r+b") as file:
                os.fsync(file.fileno())


def weights_digest(tensors: Iterable[Tensor]) -> str:
    """A short name that tells trained networks apart, from a few hundred values of each tensor."""
    digest = hashlib.sha256()
    for tensor in tensors:
        sample = tensor.detach().flatten()[:: tensor.numel() // _DIGEST_SAMPLES + 1]
        digest.update(str(list(tensor.shape)).encode() + sample.float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise InputError("is damaged or holds objects other than tensors, which are never loaded", path) from error
    # The readers have no common error type for a damaged file.
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"cannot be read as a checkpoint; it may be damaged or incomplete ({cause})", path) from error
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise InputError("is not a flat mapping from names to tensors", path)
    return tensors


def _check_match(found: dict[str, Tensor], expected: dict[str, Tensor], path: Path) -> None:
    faults = {
        "missing": [key for key in expected if key not in found],
        "unexpected": [key for key in found if key not in expected],
        "of the wrong shape": [
            f"{key}: {list(found[key].shape)} instead of {list(tensor.shape)}"
            for key, tensor in expected.items()
            if key in found and found[key].shape != tensor.shape
        ],
    }
    if listed := [f"{len(keys)} {kind} (first {keys[0]})" for kind, keys in faults.items() if keys]:
        raise InputError(f"its tensors do not fit the model's settings: {'; '.join(listed)}", path)
