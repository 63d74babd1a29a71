"""Running a torch network over any number of pictures or videos."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from generator.evaluation.backbones import Features, Pictures


def batched(network: Callable[[Tensor], Tensor], device: str, size: int) -> Callable[[Pictures], Features]:
    """`network` gets at most `size` items at a time, as bytes on `device`, with their channels second."""

    @torch.inference_mode()
    def features(items: Pictures) -> Features:
        batches = (torch.from_numpy(np.array(items[start : start + size])) for start in range(0, len(items), size))
        return torch.cat([network(batch.to(device).movedim(-1, 1)).float().cpu() for batch in batches]).numpy()

    return features
