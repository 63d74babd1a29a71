"""From a source's clips to the batch of a training step."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from generator.model.inputs import Cameras, Text
from generator.parts import TextEncoder
from generator.training.data import Clip
from generator.training.step import Batch, blank_layout, make_batch


def clip_batch(
    clips: Sequence[Clip], latents: Sequence[Tensor], text: TextEncoder, empty_layout: float, adapter: bool
) -> Batch:
    """With whatever a clip lacks given as a dropped condition, and no layout unless the `adapter` is used."""
    batch = make_batch([clip.conditions for clip in clips], latents, text)
    flags = torch.tensor([(clip.has_boxes, clip.has_map) for clip in clips])
    boxes, map = flags.to(batch.clean.device).T
    layout = batch.inputs.layout if adapter else None
    if layout is not None and not flags.all():
        layout = blank_layout(layout, boxes, map, torch.ones_like(map), empty_layout)
    return replace(batch, inputs=replace(batch.inputs, layout=layout))


def as_views(batch: Batch, views: int) -> Batch:
    """Each run of `views` one-view clips as one clip, whose cameras are unknown and whose views see only themselves."""

    def folded(x: Tensor) -> Tensor:
        return x.squeeze(2).unflatten(0, (-1, views)).transpose(1, 2)

    inputs, clean = batch.inputs, folded(batch.clean)
    cameras = inputs.cameras.known_only(torch.zeros(len(batch.clean), dtype=torch.bool, device=clean.device))
    inputs = replace(
        inputs,
        text=Text(folded(inputs.text.tokens), folded(inputs.text.pooled)),
        layout=None if inputs.layout is None else folded(inputs.layout),
        cameras=Cameras(folded(cameras.intrinsics), folded(cameras.reference_from_camera), folded(cameras.scalars)),
        view_mask=torch.eye(views, dtype=torch.bool, device=clean.device).expand(len(clean), -1, -1),
    )
    return replace(batch, clean=clean, inputs=inputs)
