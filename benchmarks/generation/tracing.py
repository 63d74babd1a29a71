"""Runs unchanged code on the meta device, whose fake tensors have shapes and no values, as if that were a GPU."""

import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules import module
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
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
        """By phase, and as "moving" while tensors arrive from the CPU."""
        self._operations: Counter[str] = Counter()
        self._phase, self._live_bytes, self._known = "denoising", 0, set[int]()
        self._results: dict[Any, tuple[Any, ...]] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(_FusedAttention())
        self._stack.enter_context(module.register_module_forward_pre_hook(self._begin))
        self._stack.enter_context(module.register_module_forward_hook(self._end))
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        self._stack.close()

    def lap(self) -> dict[str, int]:
        """Operations by phase since the last call."""
        operations, self._operations = self._operations, Counter()
        return operations

    def _begin(self, network: nn.Module, *_: Any) -> None:
        self._phase = _PHASES.get(type(network).__name__, self._phase)

    def _end(self, network: nn.Module, *_: Any) -> None:
        if type(network).__name__ in _PHASES:
            self._phase = "denoising"

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # Inference mode hands over composite operations whole, and those have no formula.
        with_parts = func.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd)
        if with_parts and func.overloadpacket not in flop_registry:
            super().__enter__()
            try:
                return func.decompose(*args, **kwargs)
            finally:
                super().__exit__(None, None, None)
        from_meta = bool(args) and isinstance(args[0], Tensor) and args[0].is_meta
        if from_meta and (read := _read(func, args[0], kwargs)) is not None:
            return read
        if func is aten.copy_.default and args[1].is_meta and not from_meta:
            return args[0]
        result = self._run(func, args, kwargs)
        made = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor) and leaf.is_meta]
        if made and (formula := flop_registry.get(func.overloadpacket)):
            self._operations[self._phase] += formula(*args, **kwargs, out_val=result)
        for tensor in made:
            self._hold(tensor.untyped_storage(), self._phase if from_meta else "moving")
        return result

    def _run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Shapes are worked out in slow Python, and the same ones at every step, so they are remembered."""
        if func.is_view or func is aten._unsafe_view.default or func._schema.is_mutable:
            return func(*args, **kwargs)
        key = func, _signature(args), _signature(tuple(kwargs.items()))
        if known := self._results.get(key):
            return torch.empty_strided(known[0], known[1], dtype=known[2], device="meta")
        result = func(*args, **kwargs)
        if isinstance(result, Tensor) and result.is_meta:
            self._results[key] = result.shape, result.stride(), result.dtype
        return result

    def _hold(self, storage: torch.UntypedStorage, phase: str) -> None:
        if id(storage) not in self._known:
            size = -(-storage.nbytes() // _BLOCK_BYTES) * _BLOCK_BYTES
            self._known.add(id(storage))
            self._live_bytes += size
            self.peak_bytes[phase] = max(self.peak_bytes[phase], self._live_bytes)
            weakref.finalize(storage, self._release, id(storage), size)

    def _release(self, key: int, size: int) -> None:
        self._known.remove(key)
        self._live_bytes -= size


def _signature(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype, value.device
    return tuple(map(_signature, value)) if isinstance(value, list | tuple) else (type(value), value)


def _read(func: Any, tensor: Tensor, kwargs: dict[str, Any]) -> Any:
    """A stand-in for a result that would need the tensor's values, or None."""
    if func is aten._local_scalar_dense.default:
        return torch.tensor(tensor.dtype == torch.bool, dtype=tensor.dtype).item()
    if func is aten.nonzero.default:
        return tensor.new_empty(1, tensor.ndim, dtype=torch.long)
    if func is aten._to_copy.default and kwargs.get("device", tensor.device).type != "meta":
        # Memory that is never written costs nothing, which lets 11 GB of text encoders rest on the CPU.
        return torch.empty_like(tensor, device="cpu", dtype=kwargs.get("dtype"))
    return None
