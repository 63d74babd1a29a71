"""Large arrays whose memory is used again. Fresh memory for a clip can take longer to get than to fill."""

import math
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

_spare: deque[NDArray[np.uint8]] = deque(maxlen=4)


def recycled(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Like `np.empty`. The memory is handed out again only when this array and every view of it are gone."""
    memory = _take(math.prod(shape))
    # Through a memoryview, so that views keep `flat` alive and not just `memory`.
    flat = np.frombuffer(memory.data, np.uint8)
    weakref.finalize(flat, _spare.append, memory)
    return flat.reshape(shape)


def _take(size: int) -> NDArray[np.uint8]:
    for _ in range(len(_spare)):
        if len(memory := _spare.popleft()) == size:
            return memory
        _spare.append(memory)
    return np.empty(size, np.uint8)
