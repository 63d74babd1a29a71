"""Opening a model of transformers, and an image model as a backbone."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel
from transformers.utils import logging as transformers_logging

from generator.errors import InputError
from generator.evaluation.backbones import Backbone
from generator.evaluation.batches import batched
from generator.settings import default_device

_SIDE_PX = 224


def load_pretrained(name: str) -> Backbone:
    """Its pooled output, or else its first token, for the whole picture stretched to 224 by 224.

    The model's own processor would crop the sides of a wide picture away, so only its mean and deviation are used.
    """
    device = default_device()
    with opened_model(name, "backbone", "an image model") as folder:
        settings = json.loads((folder / "preprocessor_config.json").read_bytes())
        mean, std = (torch.tensor(settings[key], device=device).view(-1, 1, 1) for key in ("image_mean", "image_std"))
        network, loading = AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        # Whatever the file lacks is left random, as is the pooler of a model that was saved as a classifier.
        missing = sorted(loading["missing_keys"])
        if lacking := [key for key in missing if not key.startswith("pooler.")]:
            raise ValueError(f"it has no weights for {lacking[0]}")
        network.to(device).eval()

        def pooled(pictures: Tensor) -> Tensor:
            resized = functional.interpolate(pictures / 255, (_SIDE_PX, _SIDE_PX), mode="bilinear", antialias=True)
            output = network(pixel_values=(resized - mean) / std)
            has_pooler = not missing and output.get("pooler_output") is not None
            return output.pooler_output.flatten(1) if has_pooler else output.last_hidden_state[:, 0]

        backbone = Backbone(name, batched(pooled, device, 16))
        backbone.features(torch.zeros(1, 8, 8, 3, dtype=torch.uint8).numpy())
    return backbone


@contextmanager
def opened_model(name: str, role: str, kind: str) -> Iterator[Path]:
    """Yields the folder of a model on the hub or on disk, for a quiet block in which a failure is the model's fault."""
    folder = model_folder(name, role)
    verbosity, had_bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield folder
    except InputError:
        raise
    # Each architecture fails in its own way on input that is not meant for it.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"is not {kind} with safetensors weights: {cause}", f"{role} {name}") from error
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_bars:
            transformers_logging.enable_progress_bar()


def model_folder(name: str, role: str) -> Path:
    """That of a model on disk, or of one on the hub, which is downloaded if need be."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        return Path(snapshot_download(name, allow_patterns=["*config.json", "model*.safetensors*"]))
    # A broken transfer raises the errors of whichever HTTP library this version of the hub's client uses.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"is not a folder, and cannot be had from the hub: {cause}", f"{role} {name}") from error
