"""From `Conditions` to the denoiser's tensors, for sampling and training alike."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from generator.conditions import Conditions
from generator.model.config import TOKEN_STRIDE
from generator.model.inputs import Cameras, DenoiserInputs, Text
from generator.parts import TextEncoder
from generator.views import take_views, view_mask, view_order

Device = torch.device | str


def batch_inputs(clips: Sequence[Conditions], text_encoder: TextEncoder, device: Device = "cpu") -> DenoiserInputs:
    """Clips of one shape as a batch. Each clip's views are put in its `view_order`, as its latents must be."""
    clips = [take_views(clip, view_order(clip)) for clip in clips]
    layout = torch.from_numpy(np.stack([clip.layout for clip in clips])).to(device)
    prompts = [prompt for clip in clips for frame in clip.prompts for prompt in frame]
    return DenoiserInputs(
        text=_encode(prompts, layout.shape[:3], text_encoder, device),
        layout=layout.float().div_(255),
        cameras=batch_cameras(clips, device),
        view_mask=torch.from_numpy(np.stack([view_mask(clip) for clip in clips])).to(device),
        grid=(layout.shape[-2] // TOKEN_STRIDE, layout.shape[-1] // TOKEN_STRIDE),
    )


def empty_text(text_encoder: TextEncoder, device: Device = "cpu") -> Text:
    """The encoded empty prompt, which stands for "no text", with batch, frame and view axes of length 1."""
    return _encode([""], (1, 1, 1), text_encoder, device)


def batch_cameras(clips: Sequence[Conditions], device: Device = "cpu") -> Cameras:
    """The cameras of clips of one shape, with the views in the order given."""
    frames = len(clips[0])

    def stacked(arrays: list[NDArray[np.float64]]) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(device, torch.float32)

    cameras = Cameras(
        intrinsics=stacked([np.tile(clip.intrinsics, (frames, 1, 1, 1)) for clip in clips]),
        reference_from_camera=stacked([_reference_from_camera(clip) for clip in clips]),
        scalars=stacked([np.tile(_scalars(clip), (frames, 1, 1)) for clip in clips]),
    )
    known = [clip.cameras_known for clip in clips]
    return cameras if all(known) else cameras.known_only(torch.tensor(known, device=device))


def _encode(prompts: list[str], shape: tuple[int, ...], text_encoder: TextEncoder, device: Device) -> Text:
    rows = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
    tokens, pooled = text_encoder.encode(list(rows))
    index = torch.tensor([rows[prompt] for prompt in prompts], device=device).reshape(shape)
    return Text(tokens.to(device)[index], pooled.to(device)[index])


def _reference_from_camera(clip: Conditions) -> NDArray[np.float64]:
    # In float64: the ray encoding multiplies metres by up to 402, and the world's origin may be kilometres away.
    world_from_ego = np.asarray(clip.world_from_ego, np.float64)
    return np.linalg.inv(world_from_ego[0, 0]) @ world_from_ego @ clip.ego_from_camera


def _scalars(clip: Conditions) -> NDArray[np.float64]:
    """[V, 11]. The released weights were trained with fx divided by the height."""
    k, (width, height) = clip.intrinsics, clip.image_sizes.T
    lens = [np.full(len(k), clip.fps), k[:, 0, 0] * width / height, k[:, 1, 1], k[:, 0, 2], k[:, 1, 2]]
    return np.column_stack([*lens, clip.ego_from_camera[:, :3, 2], clip.ego_from_camera[:, :3, 3]])
