"""From gradients to changed weights: loss scaling, clipping and the optimisers."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from generator.training.optimizer import make_optimizers
from generator.training.processes import whole
from generator.training.stage_config import OptimizerConfig
from generator.training.trainable import Weights

_LEAST_SCALE = 2.0**-4


class Update:
    def __init__(
        self, weights: Weights, config: OptimizerConfig, takes_muon: Callable[[str], bool], precision: torch.dtype
    ) -> None:
        self._weights, self._max_norm = list(weights.values()), config.max_gradient_norm
        muon_dtype = torch.bfloat16 if precision == torch.bfloat16 else torch.float32
        self._optimizers = make_optimizers(weights, config, takes_muon, muon_dtype)
        self._owners = {weight: part for part in self._optimizers for weight in part.param_groups[0]["params"]}
        self.scaler = torch.amp.GradScaler(self._weights[0].device.type, enabled=precision == torch.float16)

    def state_of(self, weight: Tensor) -> dict[str, Any]:
        """What its optimiser remembers of a weight."""
        return self._owners[weight].state[weight]

    def apply(self, learning_rate: float) -> float:
        """Uses the gradients and clears them; gives their norm. If that is not finite, the weights stay."""
        for optimizer in self._optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.get_total_norm([weight.grad for weight in self._weights if weight.grad is not None])
        size = whole(norm).item()
        if math.isfinite(size):
            if self._max_norm:
                nn.utils.clip_grads_with_norm_(self._weights, self._max_norm, norm)
            for optimizer in self._optimizers:
                optimizer.param_groups[0]["lr"] = learning_rate
                optimizer.step()
        self.scaler.update()
        for optimizer in self._optimizers:
            optimizer.zero_grad()
        return size

    def may_overflow(self) -> bool:
        """Whether a step that is not finite is the loss scaling's own doing, and is simply skipped."""
        return self.scaler.is_enabled() and self.scaler.get_scale() >= _LEAST_SCALE
