"""One process or many: what `accelerate launch` or `torchrun` has started, and how they share a model."""

import atexit
import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from torch import Tensor, distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

from generator.errors import InputError
from generator.settings import default_device
from generator.training.run_settings import RunSettings

_log = logging.getLogger("simreal")
_PATIENCE = timedelta(hours=2)
"""The others wait while the first process writes tens of gigabytes."""
_SETTLING_S = 0.5
_LAUNCHER_PRECISIONS = {"fp16": "float16", "bf16": "bfloat16"}


class Processes:
    """accelerate joins the processes and gives each its device. Its `Accelerator` is not used: that fixes one precision
    and one sharding for the life of a process, and has neither FSDP nor loss scaling on a CPU, where the tests run."""

    def __init__(self, recipe: RunSettings) -> None:
        if os.environ.get("ACCELERATE_USE_DEEPSPEED", "").lower() == "true":
            raise InputError("DeepSpeed is not supported; launch without it, and set `parallel: fsdp` to shard")
        cpu = default_device() == "cpu" or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true"
        joined, self._state = distributed.is_initialized(), PartialState(cpu=cpu, timeout=_PATIENCE)
        if distributed.is_initialized() and not joined:
            atexit.register(self._leave)
        self.device: torch.device = torch.device("cpu") if cpu else self._state.device
        self.count: int = self._state.num_processes
        self.rank: int = self._state.process_index
        self.is_first = self.rank == 0
        asked = recipe.parallel == "fsdp" or os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true"
        self.sharded = asked and self.count > 1
        launcher = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
        if self.is_first and launcher != "no" and _LAUNCHER_PRECISIONS.get(launcher) != recipe.precision:
            _log.warning("the recipe's precision, %s, is used, not the launcher's %s", recipe.precision, launcher)

    def _leave(self) -> None:
        self._state.destroy_process_group()
        # FSDP's mesh keeps gloo's threads alive, and one that frees its last tensors as Python ends aborts the process.
        time.sleep(_SETTLING_S)

    def __str__(self) -> str:
        if self.count == 1:
            return self.device.type
        return f"{self.count} {self.device.type} processes with {'FSDP' if self.sharded else 'DDP'}"

    def share(self, total: int) -> range:
        """This process's part of that many things."""
        return range(total * self.rank // self.count, total * (self.rank + 1) // self.count)

    def wait(self) -> None:
        self._state.wait_for_everyone()

    def gather(self, items: list[Any]) -> list[Any]:
        """The items of all processes, in each of them."""
        return gather_object(items)

    def sum(self, values: Sequence[float]) -> list[float]:
        return self._reduce(values, distributed.ReduceOp.SUM)

    def most(self, value: int) -> int:
        return int(self._reduce([value], distributed.ReduceOp.MAX)[0])

    def _reduce(self, values: Sequence[float], operation: Any) -> list[float]:
        if self.count == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(tensor, operation)
        return tensor.tolist()

    def spread(self, model: nn.Module, blocks: Iterable[nn.Module]) -> nn.Module:
        """Moves `model` to the device and gives what to call in its place. FSDP gathers one of `blocks` at a time."""
        if self.sharded:
            mesh = init_device_mesh(self.device.type, (self.count,))
            for module in (*blocks, model):
                fully_shard(module, mesh=mesh)
            return model
        model.to(self.device)
        if self.count == 1:
            return model
        return DistributedDataParallel(model, find_unused_parameters=True, gradient_as_bucket_view=True)


@contextmanager
def accumulating(model: nn.Module, more_to_come: bool) -> Iterator[None]:
    """DDP exchanges gradients only in a step's last pass. FSDP does in each, so that they stay sharded."""
    if more_to_come and isinstance(model, DistributedDataParallel):
        with model.no_sync():
            yield
    else:
        yield


def whole(tensor: Tensor) -> Tensor:
    """All of a tensor that may be sharded. Every process must ask for it."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def placed_like(tensor: Tensor, weight: Tensor) -> Tensor:
    """A copy on the weight's device, cut to this process's shard if the weight is sharded and it is not a scalar."""
    tensor = tensor.to(weight.device, copy=True)
    if isinstance(weight, DTensor) and tensor.ndim:
        return distribute_tensor(tensor, weight.device_mesh, weight.placements, src_data_rank=None)
    return tensor
