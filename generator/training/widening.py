"""From a trained denoiser that knows layouts and colour to one that also takes points and makes depth."""

from torch.nn import functional

from generator.draft.autoencoder import DraftAutoencoder
from generator.errors import InputError
from generator.model.config import PATCH, DenoiserConfig
from generator.model.denoiser import Denoiser


def widened(narrow: Denoiser, config: DenoiserConfig) -> Denoiser:
    """Its last layer gives the same colours as that of `narrow` until it is trained."""
    weights, more = dict(narrow.state_dict()), config.depth_channels
    weights["pos_embed.proj.weight"] = functional.pad(weights["pos_embed.proj.weight"], (0, 0, 0, 0, 0, more))
    for name in ("proj_out.weight", "proj_out.bias"):
        # The last layer gives all the channels of one latent cell, then those of the next.
        cells = weights[name].unflatten(0, (PATCH * PATCH, -1))
        weights[name] = functional.pad(cells, (0, 0) * (cells.ndim - 2) + (0, more)).flatten(0, 1)
    wide = Denoiser(config)
    wide.load_state_dict(weights, strict=False)
    return wide


def share_encoder(denoiser: Denoiser, autoencoder: DraftAutoencoder) -> None:
    """Starts the points' encoder as the autoencoder's, if they are of one size: it then gives their latents."""
    if branch := denoiser.condition_image_adapter.points:
        weights = autoencoder.encoder.state_dict()
        if all(weights[name].shape == weight.shape for name, weight in branch.encoder.state_dict().items()):
            branch.encoder.load_state_dict(weights)
        elif branch.gate:
            raise InputError("must be the autoencoder's, for `blend`", place="model.denoiser.adapter.points.width")
