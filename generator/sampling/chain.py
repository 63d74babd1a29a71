"""Window by window: each starts from the last clean frames of the one before."""

from collections.abc import Callable

import torch
from torch import Tensor

from generator.conditions import Conditions
from generator.model.features import Content
from generator.sampling.config import SamplingConfig
from generator.sampling.context import Context
from generator.sampling.flow import Flow
from generator.sampling.pixels import require_finite
from generator.sampling.schedule import Levels
from generator.sampling.windows import padded_frames


class WindowChain:
    """Latents here are [frames, V, C, 2h, 2w]. They and the conditions have their views in the trained order."""

    def __init__(
        self, context: Context, config: SamplingConfig, sigmas: Levels, held: Tensor, on_step: Callable[[], None]
    ) -> None:
        """`held` are the clean frames that start the first window."""
        self._context, self._config, self._sigmas, self._on_step = context, config, sigmas, on_step
        self._held = held
        self._known: list[Content] = []
        """What the last window was told about the frames that it carries over."""

    def denoise(self, conditions: Conditions, noisy: Tensor, is_last: bool) -> Tensor:
        """The next window. `noisy` is a whole one; `conditions` may be shorter."""
        config, held = self._config, self._held[None]
        content = self._describe(conditions)
        poses = conditions.world_from_ego[padded_frames(len(conditions), config.window)]
        branches = self._context.branches(content, poses, held)
        made = Flow(config).run(branches, noisy[None, held.shape[1] :], self._sigmas, self._on_step)
        latents, tail = torch.cat([held, made], dim=1)[0], slice(config.window - config.carried_frames, None)
        if not is_last:
            self._held = latents[tail]
            # Joining copies them, so that the rest of the window's features can be freed.
            self._known = [Content.join([content.frames(tail)])] if config.carried_frames else []
            if config.anchoring and self._known:
                alone = self._context.branches(self._known[0], poses[tail], held[:, :0])
                guess = Flow(config).run(alone, noisy[None, tail], self._sigmas[[0, -1]], lambda: None)
                self._held = self._held.lerp(guess[0], config.anchoring)
        require_finite(latents, "denoiser")
        return latents[: len(conditions)]

    def _describe(self, conditions: Conditions) -> Content:
        """A whole window, of which the adapter sees neither the carried frames again nor the padding."""
        start = self._config.carried_frames if self._known else 0
        new = self._context.describe(conditions.window(start, len(conditions)))
        padding = [new.frames(slice(-1, None))] * (self._config.window - len(conditions))
        return Content.join([*self._known, new, *padding])
