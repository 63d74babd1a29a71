"""AdamW, alone or with Muon for the hidden weight matrices. A small model learns in far fewer steps with Muon."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from generator.training.stage_config import OptimizerConfig

_MIN_MATRIX_SIDE = 40
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    """With updates as large as AdamW's. torch's own takes no convolutions and always multiplies in bfloat16, which
    is several times slower on a CPU without instructions for it."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:
                state["momentum"] = torch.zeros_like(weight)
            update = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            size = 0.2 * math.sqrt(max(update.shape))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(_orthogonal(update.to(self._dtype)).reshape(weight.shape), alpha=-group["lr"] * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    (a, b, c), x = _NEWTON_SCHULZ, matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def make_optimizers(
    weights: dict[str, nn.Parameter], config: OptimizerConfig, takes_muon: Callable[[str], bool], dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """`takes_muon` may veto a large matrix by its name. `dtype` is that of Muon's matrix products."""
    if config.kind == "adamw":
        return [torch.optim.AdamW(weights.values(), betas=config.betas, weight_decay=config.weight_decay, fused=True)]
    matrices = {
        name: weight
        for name, weight in weights.items()
        if weight.ndim > 1 and min(weight.flatten(1).shape) >= _MIN_MATRIX_SIDE and takes_muon(name)
    }
    rest = [weight for name, weight in weights.items() if name not in matrices]
    parts: list[torch.optim.Optimizer] = []
    if rest:
        parts.append(torch.optim.AdamW(rest, betas=config.betas, weight_decay=0, fused=True))
    if matrices:
        parts.append(Muon(matrices.values(), config.weight_decay, dtype))
    return parts
