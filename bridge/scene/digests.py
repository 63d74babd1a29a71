"""Short names for content."""

import hashlib

import numpy as np


def digest(*parts: object) -> str:
    """32 hexadecimal digits, the same in every process. A part is an array, or plain data that `ascii` shows whole."""
    shown = tuple(hashlib.sha256(part.tobytes()).digest() if isinstance(part, np.ndarray) else part for part in parts)
    return hashlib.sha256(ascii(shown).encode()).hexdigest()[:32]
