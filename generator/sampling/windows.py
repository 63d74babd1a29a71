"""How a clip of any length is cut into the windows that the model was trained on. NumPy only."""

from dataclasses import dataclass, replace

import numpy as np

from generator.conditions import Conditions
from generator.settings import SamplingConfig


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
    """How many Euler steps a clip takes, from pure noise."""
    if config.sampler == "queue":
        return (frames + config.lag) * config.steps // config.window
    return len(plan_windows(frames, 0, config)) * config.steps


def padded(conditions: Conditions, frames: int) -> Conditions:
    """Lengthened to `frames` by repeating the last frame, since the released weights saw only full windows."""
    index = np.minimum(np.arange(frames), len(conditions) - 1)
    return replace(
        conditions,
        layout=conditions.layout[index],
        world_from_ego=conditions.world_from_ego[index],
        prompts=tuple(conditions.prompts[frame] for frame in index),
    )
