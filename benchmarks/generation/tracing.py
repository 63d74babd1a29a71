"""Runs unchanged code on the meta device, whose fake tensors have shapes and no values, as if that were a GPU."""

import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from operator import attrgetter
from typing import Any, Self
from unittest.mock import patch

import torch
from accelerate.utils import set_module_tensor_to_device
from torch import Tensor, nn
from torch.nn.modules import module
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

aten = torch.ops.aten
_PHASES = {
    "CLIPTextModelWithProjection": "text",
    "T5EncoderModel": "text",
    "Encoder": "encoding",
    "Decoder": "decoding",
}
"""By the class of the network that is running. All else is "denoising"."""
_BLOCK_BYTES = 512
"""What CUDA's allocator rounds up to."""


class _FusedAttention(TorchFunctionMode):
    """The meta device would spell attention out, with a matrix of scores that a GPU's kernels never store."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.scaled_dot_product_attention:
            return self._attend(*args, **kwargs or {})
        return func(*args, **kwargs or {})

    @staticmethod
    def _attend(query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any) -> Tensor:
        return aten._scaled_dot_product_efficient_attention(query, key, value, None, False)[0]


class Trace(TorchDispatchMode):
    """Counts operations by the formulas of torch's counter, and the bytes that live tensors hold on the meta device.

    A value that is read from that device is True or 0. Kernels' workspaces and the allocator's gaps are not seen.
    """

    def __init__(self) -> None:
        super().__init__()
        self.peak_bytes: Counter[str] = Counter()
        """By phase, and as "weights" what was held at `loaded`."""
        self._operations: Counter[str] = Counter()
        self._phase, self._live_bytes, self._sizes = "denoising", 0, dict[int, int]()
        self._outcomes: dict[Any, tuple[Callable[..., Tensor], int]] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(_FusedAttention())
        self._stack.enter_context(module.register_module_forward_pre_hook(self._begin))
        self._stack.enter_context(module.register_module_forward_hook(self._end))
        self._stack.enter_context(patch("accelerate.hooks.set_module_tensor_to_device", self._offload))
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        self._stack.close()

    def loaded(self) -> None:
        """Forgets the peaks so far, since loaders build their empty networks on the meta device too."""
        self.peak_bytes = Counter(weights=self._live_bytes)

    def lap(self) -> dict[str, int]:
        """Operations by phase since the last call."""
        operations, self._operations = self._operations, Counter()
        return operations

    def _begin(self, network: nn.Module, *_: Any) -> None:
        self._phase = _PHASES.get(type(network).__name__, self._phase)

    def _end(self, network: nn.Module, *_: Any) -> None:
        if type(network).__name__ in _PHASES:
            self._phase = "denoising"

    def _offload(self, owner: nn.Module, name: str, device: Any, *args: Any, **kwargs: Any) -> None:
        """accelerate frees a weight by sending it to "meta", and brings it back by the GPU's `torch.device`."""
        set_module_tensor_to_device(owner, name, device, *args, **kwargs)
        if device == "meta":
            self._release(id(attrgetter(name)(owner).untyped_storage()))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _is_composite(func):
            super().__enter__()
            try:
                return func.decompose(*args, **kwargs)
            finally:
                super().__exit__(None, None, None)
        if func.is_view or func is aten._unsafe_view.default:
            return func(*args, **kwargs)
        # Shapes are worked out in slow Python, and the same ones at every step, so outcomes are remembered.
        key = func, _signature(args), _signature(tuple(kwargs.items()))
        if outcome := self._outcomes.get(key):
            result, operations = outcome[0](*args, **kwargs), outcome[1]
        elif (read := _read(func, args, kwargs)) is not None:
            return read
        else:
            result, operations = self._first_run(key, func, args, kwargs)
        self._operations[self._phase] += operations
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, Tensor) and tensor.is_meta:
                self._hold(tensor.untyped_storage())
        return result

    def _first_run(self, key: Any, func: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, int]:
        result = func(*args, **kwargs)
        first = result[0] if isinstance(result, tuple | list) else result
        if not (isinstance(first, Tensor) and first.is_meta):
            return result, 0
        # The counter would take a product that is added in place as free.
        formula = flop_registry.get(getattr(aten, func.overloadpacket.__name__.removesuffix("_"), None))
        operations = formula(*args, **kwargs, out_val=result) if formula else 0
        if args and result is args[0] and torch.Tag.inplace_view not in func.tags:
            self._outcomes[key] = lambda tensor, *_, **__: tensor, operations
        elif not func._schema.is_mutable:
            self._outcomes[key] = _maker(result), operations
        return result, operations

    def _hold(self, storage: torch.UntypedStorage) -> None:
        if id(storage) not in self._sizes:
            self._sizes[id(storage)] = size = -(-storage.nbytes() // _BLOCK_BYTES) * _BLOCK_BYTES
            self._live_bytes += size
            self.peak_bytes[self._phase] = max(self.peak_bytes[self._phase], self._live_bytes)
            weakref.finalize(storage, self._release, id(storage))

    def _release(self, key: int) -> None:
        self._live_bytes -= self._sizes.pop(key, 0)


@cache
def _is_composite(func: Any) -> bool:
    """Inference mode hands over operations that are made of others whole, and those have no formula."""
    composite = func.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd)
    return composite and func.overloadpacket not in flop_registry


def _signature(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype, value.is_meta
    return tuple(map(_signature, value)) if isinstance(value, list | tuple) else (type(value), value)


def _maker(result: Any) -> Callable[..., Any]:
    """Makes new tensors like those of `result`, without keeping them alive."""
    if isinstance(result, tuple | list):
        kind, makers = type(result), list(map(_maker, result))
        return lambda *_, **__: kind(make() for make in makers)
    shape, stride, dtype, device = result.shape, result.stride(), result.dtype, result.device
    return lambda *_, **__: torch.empty_strided(shape, stride, dtype=dtype, device=device)


def _read(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """A stand-in for a result that would need a fake tensor's values, or None."""
    if func is aten.copy_.default and args[1].is_meta and not args[0].is_meta:
        return args[0]
    if not (args and isinstance(tensor := args[0], Tensor) and tensor.is_meta):
        return None
    if func is aten._local_scalar_dense.default:
        return torch.tensor(tensor.dtype == torch.bool, dtype=tensor.dtype).item()
    if func is aten.nonzero.default:
        return tensor.new_empty(1, tensor.ndim, dtype=torch.long)
    if func is aten._to_copy.default and kwargs.get("device", tensor.device).type != "meta":
        return torch.zeros_like(tensor, device="cpu", dtype=kwargs.get("dtype"))
    return None
