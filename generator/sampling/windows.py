"""How a clip of any length is cut into the windows that the model was trained on. NumPy only."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from generator.sampling.config import SamplingConfig


@dataclass(frozen=True)
class Span:
    """Frames `start` to `stop` of the clip, of which the first `held` exist already."""

    start: int
    stop: int
    held: int


def plan_windows(frames: int, references: int, config: SamplingConfig) -> list[Span]:
    """Windows that make each frame after the first `references` exactly once. The last may be short."""
    spans = []
    done, held = references, references
    while done < frames:
        start = done - held
        spans.append(Span(start, min(start + config.window, frames), held))
        done, held = spans[-1].stop, config.carried_frames
    return spans


def denoising_steps(frames: int, config: SamplingConfig) -> int:
    """How many steps a clip takes, from pure noise."""
    if config.sampler == "queue":
        return (frames + config.lag) * config.steps // config.window
    return len(plan_windows(frames, 0, config)) * config.steps


def padded_frames(frames: int, length: int) -> NDArray[np.intp]:
    """Indices that lengthen `frames` by repeating the last, since the released weights saw only full windows."""
    return np.minimum(np.arange(length), frames - 1)
