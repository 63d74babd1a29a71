"""What the denoiser is told about the frames of one video. Each frame's share is worked out once."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from generator.batching import batch_cameras
from generator.conditions import Conditions
from generator.model.blocks import sight_of
from generator.model.config import TOKEN_STRIDE
from generator.model.continuation import Continuation
from generator.model.denoiser import Denoiser
from generator.model.features import Content, Tokens
from generator.model.inputs import Text
from generator.parts import TextEncoder
from generator.sampling.config import SamplingConfig
from generator.sampling.flow import Branch
from generator.views import view_mask

_BOXES, _MAP = slice(0, 3), slice(3, 6)


class Context:
    """For one rig and picture size. Conditions have their views in the trained order."""

    def __init__(
        self,
        denoiser: Denoiser,
        text_encoder: TextEncoder,
        config: SamplingConfig,
        rig: Conditions,
        run: Callable[..., Tokens] | None = None,
    ) -> None:
        """`run` stands in for `denoiser.run`."""
        self._denoiser, self._text_encoder, self._config, self._run = denoiser, text_encoder, config, run
        self._rig = rig
        self._sight = sight_of(view_mask(rig)) if config.view_mask else None
        self._grid = rig.layout.shape[-2] // TOKEN_STRIDE, rig.layout.shape[-1] // TOKEN_STRIDE
        self._blank = None
        if config.guidance != 1:
            layout = torch.full((1, 1, 1, *rig.layout.shape[2:]), config.empty_layout, device=denoiser.device)
            self._blank = self._describe([[""]], layout)

    def describe(self, frames: Conditions) -> Content:
        layout = torch.from_numpy(np.ascontiguousarray(frames.layout)).to(self._denoiser.device)[None].float().div_(255)
        for present, channels in ((frames.has_boxes, _BOXES), (frames.has_map, _MAP)):
            if not present:
                layout[:, :, :, channels] = self._config.empty_layout
        return self._describe(frames.prompts, layout)

    def _describe(self, prompts: Sequence[Sequence[str]], layout: Tensor) -> Content:
        """Each distinct prompt is moved to the device and projected once."""
        device, rows = layout.device, dict[str, int]()
        index = torch.tensor([[[rows.setdefault(prompt, len(rows)) for prompt in views] for views in prompts]])
        text = Text(*(part.to(device) for part in self._text_encoder.encode(list(rows))))
        content, index = self._denoiser.describe(text, layout), index.to(device)
        return replace(content, text=content.text[index], pooled=content.pooled[index])

    def branches(self, content: Content, world_from_ego: NDArray[np.float64], references: Tensor) -> list[Branch]:
        """For a window that starts with `references`: with its text and layout, and for guidance without them."""
        # Only the cameras are read from this.
        drive = replace(self._rig, layout=np.empty(len(world_from_ego), np.uint8), world_from_ego=world_from_ego)
        cameras = batch_cameras([drive], self._denoiser.device)
        sides = [self._denoiser.arrange(content, cameras, self._sight, self._grid)]
        if (blank := self._blank) is not None:
            sides.append(replace(sides[0], text=blank.text, pooled=blank.pooled, layout=blank.layout))
        return [Continuation(self._denoiser, side, references, self._config.cached_depth, self._run) for side in sides]
