"""CUDA graphs: a run of blocks is recorded once, and then launched as a whole."""

from collections.abc import Callable, Hashable, Sequence
from threading import Lock
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from generator.model.denoiser import Block, Denoiser
from generator.model.features import Memory, Prepared, Tokens

Replay = Callable[[], Tokens]
"""Does the recorded work again, on the same memory, and gives the same tensors each time."""


def record(work: Callable[[], Tokens]) -> Replay:
    """`work` first runs once on a side stream, so that libraries and compilers set themselves up beforehand."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
        result = work()

    def replay() -> Tokens:
        graph.replay()
        return result

    return replay


class GraphedRun:
    """Stands in for `Denoiser.run`, with a graph for each run of blocks and set of shapes."""

    def __init__(self, denoiser: Denoiser) -> None:
        self._denoiser, self._lock = denoiser, Lock()
        self._graphs: dict[Hashable, tuple[list[Any], Replay]] = {}

    def __call__(self, blocks: Sequence[Block], tokens: Tokens, given: Prepared, memory: Memory | None) -> Tokens:
        values, structure = tree_flatten((tokens, vars(given), memory))
        key = tuple(blocks), given.sight, tuple(x.shape if isinstance(x, Tensor) else x for x in values)
        with self._lock, torch.accelerator.device_index(self._denoiser.device.index):
            if key not in self._graphs:
                kept = [x.clone() if isinstance(x, Tensor) else x for x in values]
                first, fields, others = tree_unflatten(kept, structure)
                replay = record(lambda: self._denoiser.run(blocks, first, Prepared(**fields), memory=others))
                self._graphs[key] = kept, replay
            kept, replay = self._graphs[key]
            for place, value in zip(kept, values, strict=True):
                if isinstance(value, Tensor):
                    place.copy_(value)
            return Tokens(*(x.clone() for x in replay()))
