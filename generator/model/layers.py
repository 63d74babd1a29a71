"""How the blocks run their layers when no gradient is needed: fused, in place, and a few tokens at a time."""

import math
from collections.abc import Callable, Sequence

import torch
from diffusers.models.activations import GEGLU
from diffusers.models.attention import FeedForward
from torch import Tensor, nn
from torch.nn import functional

_CPU_TOKENS = 1800
"""Enough for matrix products at full speed, and few enough that their results stay in the processor's cache."""
_CPU_TILE = 768
"""Of a feed-forward layer's inner width."""
_GPU_TOKENS = 32768
_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)


def chunks(count: int, tokens_each: int, device: torch.device) -> list[slice]:
    """Cuts `count` items into even runs. Training keeps every activation anyway, so there they stay whole."""
    limit = _CPU_TOKENS if device.type == "cpu" else _GPU_TOKENS
    runs = 1 if torch.is_grad_enabled() else math.ceil(count / max(1, limit // tokens_each))
    return [slice(count * run // runs, count * (run + 1) // runs) for run in range(runs)]


def cut(values: Tensor, axis: int, part: slice) -> Tensor:
    """That part of an axis, unless the axis has length 1 and so stands for all."""
    return values if values.shape[axis] == 1 else values[(*[slice(None)] * axis, part)]


def joined(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    """`torch.cat` that does not copy a single part."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), dim=axis)


def by_token(layer: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """A function of each token of `x` [..., d] alone, in chunks. A compiler plans its own memory."""
    if torch.is_grad_enabled() or torch.compiler.is_compiling():
        return layer(x)
    tokens = x.flatten(0, -2)
    return joined([layer(tokens[part]) for part in chunks(len(tokens), 1, x.device)]).view(x.shape)


def feed_forward(layer: FeedForward, x: Tensor) -> Tensor:
    """What `layer(x)` gives. A CPU takes a tile of the inner width at a time, which stays in its cache."""
    activation, _, output = layer.net
    by_hand = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (by_hand and _are_plain([activation.proj, output])):
        return layer(x)
    tokens, inner = x.flatten(0, -2), output.in_features
    result = output.bias.expand(len(tokens), -1).clone()

    def units(start: int, stop: int) -> Tensor:
        return functional.linear(tokens, activation.proj.weight[start:stop], activation.proj.bias[start:stop])

    for start in range(0, inner, _CPU_TILE):
        stop = min(start + _CPU_TILE, inner)
        if isinstance(activation, GEGLU):
            tile = functional.gelu(units(inner + start, inner + stop)).mul_(units(start, stop))
        else:
            tile = _tanh_gelu(units(start, stop))
        # Unlike `addmm_`, this form is seen by torch's operation counter.
        torch.addmm(result, tile, output.weight[:, start:stop].T, out=result)
    return result.view(x.shape)


def _tanh_gelu(x: Tensor) -> Tensor:
    """Through a sigmoid, which a CPU works out in half the time of a tanh."""
    share = torch.addcmul(x.new_full((), _GELU_SLOPE), x, x, value=0.044715 * _GELU_SLOPE)
    return share.mul_(x).sigmoid_().mul_(x)


def _are_plain(layers: Sequence[nn.Module]) -> bool:
    """Whether their weights may be used directly: not with LoRA, 8-bit floats, gradients or a compiler."""
    eager = not (torch.is_grad_enabled() or torch.compiler.is_compiling())
    return eager and all(type(layer) is nn.Linear for layer in layers)


def pack(layers: Sequence[nn.Linear]) -> None:
    """Moves the layers' weights next to each other in memory, so that `project` can take them as one matrix."""
    for name in ("weight", "bias"):
        parameters = [getattr(layer, name) for layer in layers]
        if parameters[0] is not None:
            packed = torch.cat([parameter.detach() for parameter in parameters]).chunk(len(layers))
            for parameter, part in zip(parameters, packed, strict=True):
                parameter.data = part


def project(layers: Sequence[nn.Module], x: Tensor) -> Sequence[Tensor]:
    """Each layer's output: from one matrix product if they are plain linear layers that are still packed."""
    if _are_plain(layers):
        weight, bias = (_as_one([getattr(layer, name) for layer in layers]) for name in ("weight", "bias"))
        if weight is not None and (bias is not None or layers[0].bias is None):
            return functional.linear(x, weight, bias).chunk(len(layers), dim=-1)
    return [layer(x) for layer in layers]


def _as_one(parts: Sequence[Tensor]) -> Tensor | None:
    """The tensor of which these are the consecutive parts, if there is one. Absent biases give None."""
    if (first := parts[0]) is None:
        return None
    for index, part in enumerate(parts):
        follows = part.storage_offset() == first.storage_offset() + index * first.numel()
        if not (follows and part.is_contiguous() and part.untyped_storage() is first.untyped_storage()):
            return None
    return first.as_strided((len(parts) * len(first), *first.shape[1:]), first.stride())


def by_head(x: Tensor, heads: int, norm: nn.Module | None = None) -> Tensor:
    """[..., d] to [..., heads, d / heads], through the RMS `norm` if there is one."""
    x = x.unflatten(-1, (heads, -1))
    if norm is None or torch.is_grad_enabled() or x.dtype != norm.weight.dtype:
        return x if norm is None else norm(x)
    return functional.rms_norm(x, x.shape[-1:], norm.weight, norm.eps)  # type: ignore[arg-type]


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """[N, S, heads, d / heads] each, to [N, S, d]. With no mask, torch is free to pick its fastest kernel."""
    queries, keys, values = (x.transpose(1, 2) for x in (queries, keys, values))
    return functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
