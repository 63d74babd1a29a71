"""Muon for hidden weight matrices and AdamW for the rest. A small model learns in far fewer steps this way."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_MIN_MATRIX_SIDE = 40


class Optimizer:
    """Both optimisers as one, with state that fits in a safetensors file."""

    def __init__(self, model: nn.Module, weight_decay: float, takes_muon: Callable[[str], bool]) -> None:
        """`takes_muon` may veto a large matrix by its name."""
        # torch's Muon takes only two axes, so it is given flat views that share each convolution's storage.
        self._matrices: list[tuple[nn.Parameter, Tensor]] = []
        rest = []
        for name, weight in model.named_parameters():
            if weight.ndim > 1 and min(weight.flatten(1).shape) >= _MIN_MATRIX_SIDE and takes_muon(name):
                self._matrices.append((weight, weight.detach().view(len(weight), -1)))
            else:
                rest.append(weight)
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True)
        ]
        if flat := [view for _, view in self._matrices]:
            self._parts.append(torch.optim.Muon(flat, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw"))

    def step(self, learning_rate: float) -> None:
        """Applies the gradients and clears them."""
        for weight, view in self._matrices:
            view.grad = None if weight.grad is None else weight.grad.reshape(view.shape)
            weight.grad = None
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()
            part.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{rank}.{index}.{name}": value
            for rank, part in enumerate(self._parts)
            for index, values in part.state_dict()["state"].items()
            for name, value in values.items()
        }

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        states = [part.state_dict() for part in self._parts]
        for key, value in tensors.items():
            rank, index, name = key.split(".")
            states[int(rank)]["state"].setdefault(int(index), {})[name] = value
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
