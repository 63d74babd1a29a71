"""Rectified-flow sampling with classifier-free guidance."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from generator.model.config import TIMESTEPS
from generator.model.continuation import Continuation
from generator.model.denoiser import Denoiser
from generator.model.inputs import DenoiserInputs, Text, per_clip
from generator.sampling.config import SamplingConfig
from generator.sampling.schedule import Levels, sampling_sigmas

Branch = Callable[[Tensor, Tensor, bool], Tensor]
"""The denoiser bound to a window's conditions, called as a `Continuation` is."""

_MOST_LEAD = 1.0
"""In steps: a trend is not continued further than this. The leap to almost no noise ends a schedule with more."""


class Flow:
    """Takes latents [B, T, V, C, 2h, 2w] down a schedule, and remembers what the solver needs of the last step.

    A step moves the latents part of the way to the clean ones that the denoiser expects, which is Euler's method. The
    multistep solver (DPM-Solver++ 2M) first continues the trend of those to the middle of the step.
    """

    def __init__(self, config: SamplingConfig) -> None:
        self._config = config
        self._gain = np.full(1, np.inf)
        """By how much the last step raised the logarithm of signal over noise, for each frame or for all."""
        self._terms: list[Tensor] = []
        """Its clean latents under the conditions and, if it was guided, how they differed from those without."""

    def run(self, branches: Sequence[Branch], latents: Tensor, levels: Levels, on_step: Callable[[], None]) -> Tensor:
        """`levels` is [steps + 1], or [steps + 1, T]. `branches` are the conditional one and, for guidance, the other.

        The two run in turn, to save memory. No step waits for the device.
        """
        config, (low, high) = self._config, self._config.guided_levels
        levels = levels.reshape(len(levels), -1)
        for step, numbers in enumerate(self._plan(levels, latents.device)):
            sigma, share, lead = (per_clip(values[None], latents) for values in numbers)
            arguments = latents, TIMESTEPS * numbers[:1, :, None], step % config.cache_interval > 0
            velocity = branches[0](*arguments)
            terms = [latents - sigma * velocity]
            if len(branches) > 1 and low <= levels[step].max() <= high:
                terms.append(sigma * (branches[1](*arguments) - velocity))
            clean, *pull = self._continued(terms, lead)
            latents = latents.lerp(clean.add(pull[0], alpha=config.guidance - 1) if pull else clean, share)
            on_step()
        return latents

    def move_up(self) -> None:
        """The first frame leaves, and one that has taken no step joins at the end."""
        self._gain = np.append(self._gain[1:], np.inf)
        self._terms = [term.roll(-1, dims=1) for term in self._terms]

    def _plan(self, levels: Levels, device: torch.device) -> Tensor:
        """[steps, 3, T]: the level, the share of the way to go, and how far to continue the last step's trend."""
        exact = levels.astype(np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares, gains = 1 - exact[1:] / exact[:-1], np.diff(np.log(1 / exact - 1), axis=0)
            leads = gains / 2 / np.vstack([np.broadcast_to(self._gain, gains[0].shape), gains[:-1]])
            # Steps from pure noise or to none gain infinitely much, and waiting frames nothing: those have no trend.
            plan = np.stack([exact[:-1], np.nan_to_num(shares), np.where(leads <= _MOST_LEAD, leads, 0)], axis=1)
        self._gain = gains[-1]
        return torch.from_numpy(plan.astype(np.float32)).to(device)

    def _continued(self, terms: list[Tensor], lead: Tensor) -> list[Tensor]:
        """The terms are kept apart, so that the jump where guidance starts or ends is not mistaken for a trend."""
        before, self._terms = self._terms, terms
        if self._config.solver == "euler":
            return terms
        return [*(now.lerp(last, -lead) for now, last in zip(terms, before, strict=False)), *terms[len(before) :]]


def denoise_batch(
    denoiser: Denoiser, inputs: DenoiserInputs, empty_text: Text, config: SamplingConfig, noise: Tensor, shift: float
) -> Tensor:
    """A training batch's clips from `noise`, with no reference frames."""
    sides = [inputs if config.view_mask else replace(inputs, view_mask=None)]
    if config.guidance != 1:
        blank = None if inputs.layout is None else torch.full_like(inputs.layout[:, :1, :1], config.empty_layout)
        sides.append(replace(sides[0], text=empty_text, layout=blank))
    branches = [Continuation(denoiser, denoiser.prepare(side), noise[:, :0], config.cached_depth) for side in sides]
    return Flow(config).run(branches, noise, sampling_sigmas(shift, config.steps), lambda: None)
